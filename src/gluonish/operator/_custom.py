"""Operators written in Python, which ``nd.Custom`` and ``sym.Custom`` call by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gluonish._arrays.custom_operator import REGISTERED
from gluonish._core.base.errors import MXNetTypeError, UnsupportedError, check_choice
from gluonish._core.base.pickling import versioned
from gluonish._core.runtime.device import Device

__all__ = ["CustomOp", "CustomOpProp", "register"]

_Prop = TypeVar("_Prop", bound="type[CustomOpProp]")


@versioned
class CustomOp:
    """The computation. Its methods get lists of arrays, and deliver their results by ``assign``."""

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        """Compute ``out_data``, which starts as zeros, from ``in_data``; ``aux`` may be updated."""

    def backward(
        self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
    ) -> None:
        """Compute ``in_grad``, which starts as zeros, from ``out_grad``."""

    def assign(self, dst: Any, req: str, src: Any) -> None:
        """Write ``src`` to ``dst``, add it, or do nothing, as ``req`` asks."""
        if check_choice("req", req, ("null", "write", "inplace", "add")) == "null":
            return
        whole = slice(None) if dst.ndim else ()
        if req == "add":
            addend = dst.copy()
            addend[whole] = src  # which may be NumPy data
            src = dst + addend
        dst[whole] = src


@versioned
class CustomOpProp:
    """An operator's names, shapes and types. A subclass's constructor gets its settings as text.

    Args:
        need_top_grad: False for a loss, whose ``backward`` does not read ``out_grad``.
    """

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        """The names of the inputs."""
        return ["data"]

    def list_outputs(self) -> list[str]:
        """The names of the outputs."""
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        """The names of the further inputs that the operator updates, and that have no gradient."""
        return []

    def infer_shape(self, in_shape: Sequence[Any]) -> Any:
        """The shapes of the inputs, outputs and states; by default, outputs are as the first input."""
        return in_shape, (in_shape[0],) * len(self.list_outputs()), ()

    def infer_type(self, in_type: Sequence[Any]) -> Any:
        """The dtypes of the inputs, outputs and states; by default, that of the first input."""
        first = [in_type[0]]
        return in_type, first * len(self.list_outputs()), first * len(self.list_auxiliary_states())

    def infer_storage_type(self, in_stype: Sequence[str]) -> Any:
        """The storage types of the inputs, outputs and states; by default, all must be dense."""
        if any(stype != "default" for stype in in_stype):
            raise UnsupportedError(
                f"{type(self).__name__} takes dense arrays only.",
                got=list(in_stype),
                fix="override infer_storage_type, or convert with tostype('default')",
            )
        outputs, states = self.list_outputs(), self.list_auxiliary_states()
        return in_stype, ["default"] * len(outputs), ["default"] * len(states)

    def infer_storage_type_backward(
        self,
        ograd_stype: Sequence[str],
        in_stype: Sequence[str],
        out_stype: Sequence[str],
        igrad_stype: Sequence[str],
        aux_stype: Sequence[str],
    ) -> Any:
        """These five lists, with the storage types of ``in_grad`` chosen; by default they are dense."""
        return ograd_stype, in_stype, out_stype, ["default"] * len(igrad_stype), aux_stype

    def declare_backward_dependency(
        self, out_grad: Sequence[int], in_data: Sequence[int], out_data: Sequence[int]
    ) -> list[int]:
        """The arrays that ``backward`` reads. This is a hint: it is given them all."""
        return [*(out_grad if self.need_top_grad_ else ()), *in_data, *out_data]

    def create_operator(
        self, ctx: Device, in_shapes: Sequence[Any], in_dtypes: Sequence[Any]
    ) -> CustomOp:
        """The ``CustomOp`` for one forward pass and its backward pass."""
        return CustomOp()


def register(reg_name: str) -> Callable[[_Prop], _Prop]:
    """A decorator that makes a subclass of ``CustomOpProp`` known as ``op_type=reg_name``."""
    if not isinstance(reg_name, str):
        raise MXNetTypeError("register takes a name.", fix='write @operator.register("my_op")')

    def add(prop_cls: _Prop) -> _Prop:
        if not (isinstance(prop_cls, type) and issubclass(prop_cls, CustomOpProp)):
            raise MXNetTypeError("only a subclass of CustomOpProp can be registered.", got=prop_cls)
        REGISTERED[reg_name] = prop_cls
        return prop_cls

    return add
