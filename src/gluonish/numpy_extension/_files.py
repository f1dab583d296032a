"""Saving and loading arrays."""

from __future__ import annotations

from typing import Any

from gluonish._arrays import saving
from gluonish._core.base.dialect import is_legacy, np_semantics
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.tracing.array import Array
from gluonish.numpy import ndarray


def save(file: PathLike, arr: Any) -> None:
    """Write one array as a ``.npy`` file; or, as 1.9 does always, in MXNet's binary format.

    A list or dict of arrays, which only 1.9 took, is written in the binary format.

    Args:
        file: a path.
        arr: the array.

    Examples:
        >>> npx.save("x.npy", np.array([1, 2]))
        >>> print(npx.load("x.npy"))
        [1. 2.]
    """
    if isinstance(arr, Array) and not is_legacy():
        saving.save_npy(file, arr)
    else:
        saving.save_list(file, arr, np_shape=np_semantics().shape)


def savez(file: PathLike, *args: Any, **kwds: Any) -> None:
    """Write an ``.npz`` file, in which the unnamed arrays are ``arr_0``, ``arr_1`` and so on.

    Args:
        file: a path.
        *args, **kwds: the unnamed arrays, and the named ones.

    Examples:
        >>> npx.savez("x.npz", np.ones(1), bias=np.zeros(2))
        >>> sorted(npx.load("x.npz"))
        ['arr_0', 'bias']
    """
    unnamed = {f"arr_{i}": array for i, array in enumerate(args)}
    if clashes := unnamed.keys() & kwds.keys():
        raise MXNetValueError("a keyword repeats the name of an unnamed array.", got=min(clashes))
    saving.save_npz(file, {**unnamed, **kwds})


def load(file: PathLike) -> Any:
    """The arrays in a file of any format: a dict if they have names.

    Unnamed ones come as a list, except that 2.0 gives a single array bare.

    Args:
        file: a path.

    Examples:
        >>> npx.savez("x.npz", bias=np.array([1, 2]))
        >>> print(npx.load("x.npz")["bias"])
        [1. 2.]
    """
    loaded = saving.load(file, ndarray)
    if isinstance(loaded, dict):
        return loaded
    arrays = loaded if isinstance(loaded, list) else [loaded]
    return arrays[0] if len(arrays) == 1 and not is_legacy() else arrays
