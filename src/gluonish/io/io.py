"""Everything of ``mx.io``, under the module path that libraries import."""

from gluonish.io._arrays import NDArrayIter
from gluonish.io._base import DataBatch, DataDesc, DataIter, MXDataIter
from gluonish.io._detection_records import ImageDetRecordIter
from gluonish.io._image_records import ImageRecordInt8Iter, ImageRecordIter, ImageRecordUInt8Iter
from gluonish.io._tables import CSVIter, LibSVMIter, MNISTIter
from gluonish.io._wrappers import PrefetchingIter, ResizeIter

ImageRecordIter_v1, ImageRecordUInt8Iter_v1 = ImageRecordIter, ImageRecordUInt8Iter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageDetRecordIter",
    "ImageRecordInt8Iter",
    "ImageRecordIter",
    "ImageRecordIter_v1",
    "ImageRecordUInt8Iter",
    "ImageRecordUInt8Iter_v1",
    "LibSVMIter",
    "MNISTIter",
    "MXDataIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]
