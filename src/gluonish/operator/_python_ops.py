"""The Python operators of MXNet's first versions. Each object registers itself as a custom one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._core.base.errors import UnsupportedError
from gluonish._core.base.pickling import versioned
from gluonish.name import current as current_names
from gluonish.operator._custom import CustomOp, CustomOpProp, register
from gluonish.symbol import Custom, Symbol

__all__ = ["NDArrayOp", "NumpyOp", "PythonOp"]


@versioned
class PythonOp:
    """An operator whose one object names, infers and computes. Calling it gives a Symbol.

    Args:
        need_top_grad: False for a loss, whose ``backward`` does not read ``out_grad``.
    """

    def __init__(self, need_top_grad: bool = True) -> None:
        self.info_, self.need_top_grad_ = None, need_top_grad

    def __call__(self, *args: Any, **kwargs: Any) -> Symbol:
        return self.get_symbol(*args, **kwargs)

    def get_symbol(self, *args: Any, **kwargs: Any) -> Symbol:
        """A node of this operator, on Symbols given by position or name."""
        raise UnsupportedError("PythonOp is only a base.", fix="derive from NumpyOp or NDArrayOp")

    def forward(self, in_data: Any, out_data: Any) -> None:
        """Write into the arrays of ``out_data``; by default, the first input."""
        out_data[0][:] = in_data[0]

    def backward(self, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any) -> None:
        """Write into the arrays of ``in_grad``; by default, ones."""
        in_grad[0][:] = 1.0

    def infer_shape(self, in_shape: Sequence[Any]) -> Any:
        """The shapes of the inputs and of the outputs; by default, one output as the first input."""
        return in_shape, [in_shape[0]]

    def list_arguments(self) -> list[str]:
        """The names of the inputs."""
        return ["data"]

    def list_outputs(self) -> list[str]:
        """The names of the outputs."""
        return ["output"]

    def need_top_grad(self) -> bool:
        """Whether ``backward`` reads ``out_grad``."""
        return self.need_top_grad_


class NumpyOp(PythonOp):
    """A ``PythonOp`` that computes on NumPy's arrays."""

    def get_symbol(self, *args: Any, **kwargs: Any) -> Symbol:
        """A node of this operator, on Symbols given by position or name."""
        return _node(self, _InNumpy, "_native", args, kwargs)


class NDArrayOp(PythonOp):
    """A ``PythonOp`` that computes on classic arrays."""

    def get_symbol(self, *args: Any, **kwargs: Any) -> Symbol:
        """A node of this operator, on Symbols given by position or name."""
        return _node(self, _OnArrays, "_ndarray", args, kwargs)

    def declare_backward_dependency(
        self, out_grad: Sequence[int], in_data: Sequence[int], out_data: Sequence[int]
    ) -> list[int]:
        """The arrays that ``backward`` reads. This is a hint: it is given them all."""
        prop = CustomOpProp(self.need_top_grad())
        return prop.declare_backward_dependency(out_grad, in_data, out_data)


class _OnArrays(CustomOp):
    def __init__(self, op: PythonOp) -> None:
        self._op = op

    def _call(self, method: Any, written: str, **arrays: Any) -> None:
        method(**arrays)

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        self._call(self._op.forward, "out_data", in_data=in_data, out_data=out_data)

    def backward(
        self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
    ) -> None:
        out_grad = out_grad if self._op.need_top_grad() else []
        arrays = {"out_grad": out_grad, "in_data": in_data, "out_data": out_data}
        self._call(self._op.backward, "in_grad", **arrays, in_grad=in_grad)


class _InNumpy(_OnArrays):
    def _call(self, method: Any, written: str, **arrays: Any) -> None:
        copies = {name: [x.asnumpy() for x in group] for name, group in arrays.items()}
        method(**{name: list(group) for name, group in copies.items()})
        for array, copy in zip(arrays[written], copies[written], strict=True):
            self.assign(array, "write", copy)


def _node(op: PythonOp, runner: type[_OnArrays], hint: str, args: Any, kwargs: Any) -> Symbol:
    class Prop(CustomOpProp):
        list_arguments, list_outputs = op.list_arguments, op.list_outputs
        infer_shape = op.infer_shape

        def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> CustomOp:
            return runner(op)

    op_type = f"{type(op).__name__}_{id(op):x}"  # the registry keeps it alive, so its id is its own
    register(op_type)(Prop)
    name = current_names().get(kwargs.pop("name", None), hint)
    return Custom(*args, op_type=op_type, name=name, **kwargs)
