"""The error classes, and the small helpers that MXNet code imports from here."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as _np

from gluonish._core.base.errors import MXNetError, UnsupportedError
from gluonish._core.base.files import data_dir as _data_dir
from gluonish._core.base.pickling import rebuild, tagged

__all__ = [
    "MXNetError",
    "NotImplementedForSymbol",
    "NotSupportedForSparseNDArray",
    "build_param_doc",
    "classproperty",
    "data_dir",
    "data_dir_default",
    "error_types",
    "integer_types",
    "mx_real_t",
    "numeric_types",
    "py_slice",
    "py_str",
    "rebuild",
    "register_error",
    "string_types",
    "with_metaclass",
]

string_types = (str,)
integer_types = (int, _np.int32, _np.int64)
numeric_types = (float, int, _np.generic)
mx_real_t = _np.float32
py_slice = slice  # for modules in which `slice` is the operator


class _NullType:
    """The type of ``_Null``, which stands for an argument that was not given."""

    def __repr__(self) -> str:
        return "_Null"

    def __reduce__(self) -> str:
        return "_Null"


_Null = _NullType()


@tagged("gluonish.base:only for arrays")
class _OnlyForNDArray(UnsupportedError):
    _verdict = ""

    def __init__(
        self,
        problem: Any = "",
        alias: str | None = None,
        *args: Any,
        expected: object = None,
        got: object = None,
        fix: str = "",
    ) -> None:
        if callable(problem):
            self.function, self.alias = problem.__name__, alias
            words = [f"Function {self.function}"]
            if alias:
                words.append(f'(namely operator "{alias}")')
            if args:
                words.append(f"with arguments ({', '.join(str(type(x)) for x in args)})")
            problem = " ".join([*words, f"is {self._verdict} and only available in NDArray."])
        super().__init__(problem, expected=expected, got=got, fix=fix)


class NotImplementedForSymbol(_OnlyForNDArray):
    """A method of arrays was called on a Symbol.

    Args:
        problem: the method, or a message.
        alias: the operator that it stands for, such as ``"+="``, or None.
        args: the arguments that it got.
    """

    _verdict = "not implemented for Symbol"


class NotSupportedForSparseNDArray(_OnlyForNDArray):
    """A method of dense arrays was called on a sparse one. See ``NotImplementedForSymbol``."""

    _verdict = "not supported for SparseNDArray"


error_types: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        NotImplementedForSymbol,
        AttributeError,
        FloatingPointError,
        IndexError,
        NotImplementedError,
        RuntimeError,
        TypeError,
        ValueError,
    )
}


def register_error(func_name: Any = None, cls: type | None = None) -> Any:
    """Enter an exception class in ``error_types``, by which MXNet's C library names its errors.

    Args:
        func_name: the name; or the class, which then keeps its own.
        cls: the class.

    Returns:
        The class; or a decorator, if none was given.
    """
    if callable(func_name):
        func_name, cls = None, func_name

    def register(kind: type) -> type:
        error_types[func_name or kind.__name__] = kind
        return kind

    return register if cls is None else register(cls)


class _MXClassPropertyDescriptor:
    def __init__(self, fget: Any, fset: Any = None) -> None:
        self.fget, self.fset = fget, fset

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self.fget.__get__(instance, owner)()

    def __set__(self, instance: object, value: Any) -> None:
        if self.fset is None:
            raise MXNetError(f"the class property {self.fget.__name__} has no setter.")
        self.fset.__get__(None, instance if isinstance(instance, type) else type(instance))(value)

    def setter(self, func: Any) -> _MXClassPropertyDescriptor:
        self.fset = _of_the_class(func)
        return self


class _MXClassPropertyMetaClass(type):
    """Lets an assignment to the class reach the setter of its ``classproperty``."""

    def __setattr__(cls, name: str, value: Any) -> None:
        if isinstance(present := vars(cls).get(name), _MXClassPropertyDescriptor):
            present.__set__(cls, value)
        else:
            super().__setattr__(name, value)


def _of_the_class(func: Any) -> Any:
    return func if isinstance(func, classmethod | staticmethod) else classmethod(func)


def classproperty(func: Callable[..., Any]) -> Any:
    """A decorator like ``property``, whose function is given the class."""
    return _MXClassPropertyDescriptor(_of_the_class(func))


def with_metaclass(meta: type, *bases: type) -> Any:
    """A base that gives a class the metaclass ``meta`` and ``bases``, as Python 2 needed."""

    class Maker(type):
        def __new__(cls, name: str, _: tuple[type, ...], namespace: dict[str, Any]) -> Any:
            return meta(name, bases, namespace)

    return type.__new__(Maker, "Base", (), {})


def build_param_doc(
    arg_names: Sequence[str],
    arg_types: Sequence[str],
    arg_descs: Sequence[str],
    remove_dup: bool = True,
) -> str:
    """A docstring's section of parameters, in NumPy's style; ``remove_dup`` lists a name once."""
    rows = [
        f"{name} : {kind}" + (f"\n    {text}" if text else "")
        for i, (name, kind, text) in enumerate(zip(arg_names, arg_types, arg_descs, strict=False))
        if not (remove_dup and name in arg_names[:i])
    ]
    return "Parameters\n----------\n" + "\n".join(rows) + "\n"


def data_dir_default() -> str:
    """The folder for datasets and models when ``MXNET_HOME`` is not set."""
    return os.path.expanduser("~/.mxnet")


def data_dir() -> str:
    """The folder for datasets and models: ``MXNET_HOME``, by default ``~/.mxnet``."""
    return str(_data_dir())


def py_str(x: bytes) -> str:
    """UTF-8 bytes as text."""
    return x.decode("utf-8")


def _as_list(obj: Any) -> Any:
    return obj if isinstance(obj, list | tuple) else [obj]
