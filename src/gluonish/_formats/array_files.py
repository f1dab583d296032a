"""Reading a file of arrays in whichever format it is."""

from __future__ import annotations

from typing import BinaryIO

from gluonish._formats import array_list, numpy_files, opening, safetensors
from gluonish._formats.stored import Contents, Stored, size_of

FORMATS = (opening.ARRAY_LIST, opening.NPZ, opening.NPY, opening.SAFETENSORS)


def read(file: BinaryIO) -> Contents | Stored:
    """The array of a ``.npy`` file, or the list or dict of any other."""
    match opening.identify(file, FORMATS, "it is not a .params, .npz, .npy or .safetensors file"):
        case opening.ARRAY_LIST:
            return array_list.read(file)
        case opening.NPZ:
            return numpy_files.read_npz(file)
        case opening.NPY:
            return numpy_files.read_npy(file, size_of(file))
    return safetensors.read(file)
