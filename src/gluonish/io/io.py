"""Everything of ``mx.io``, under the module path that libraries import."""

from gluonish.io._base import DataBatch, DataDesc, DataIter
from gluonish.io._image_records import ImageRecordInt8Iter, ImageRecordIter, ImageRecordUInt8Iter
from gluonish.io._tables import CSVIter, LibSVMIter, MNISTIter, NDArrayIter
from gluonish.io._wrappers import PrefetchingIter, ResizeIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageRecordInt8Iter",
    "ImageRecordIter",
    "ImageRecordUInt8Iter",
    "LibSVMIter",
    "MNISTIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]
