"""What every Symbol is: some outputs of a graph, with their traced arrays if they have any."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.graph import Port, Symbolic
from gluonish.symbol import _tracing
from gluonish.symbol._nodes import SymbolNode, in_order, node_of


class SymbolBase(Symbolic):
    """The part of ``Symbol`` that the functions which make, read and write Symbols rely on."""

    __slots__ = ("__weakref__", "_has_several", "_ports")

    _kinds: ClassVar[dict[bool, type[Any]]] = {}
    _ports: tuple[Port, ...]
    _has_several: bool  # whether it is straight from an operator that can have several outputs

    def __init_subclass__(cls, is_np: bool | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if is_np is not None:
            SymbolBase._kinds[is_np] = cls

    @classmethod
    def _of(cls, ports: Sequence[Port], has_several: bool = False) -> Self:
        symbol = object.__new__(cls)
        symbol._ports, symbol._has_several = tuple(ports), has_several or len(ports) != 1
        return symbol

    @property
    def _is_traced(self) -> bool:
        return any(node_of(port).is_traced for port in self._ports)

    def _nodes(self) -> list[SymbolNode]:
        return in_order(self._ports)

    def _arrays(self) -> Any:
        """Its traced array, or a list of them if it has several outputs."""
        if not _tracing.settle(self._ports):
            raise MXNetError(
                "the operators do not tell the shapes of some parameters or states.",
                got=", ".join(_tracing.blockers(self._ports)),
                fix="give their whole shapes, or set them in infer_shape(self, *inputs)",
            )
        arrays = [self._conformed(_tracing.array_at(port)) for port in self._ports]
        return arrays[0] if len(arrays) == 1 else arrays

    def _conformed(self, array: Any) -> Any:
        raise NotImplementedError


def kind_of(is_np: bool) -> type[Any]:
    """The class of classic Symbols, or of those with NumPy's interface."""
    return SymbolBase._kinds[is_np]
