"""The roles of a module's variables, their shapes, and the axes that divide them among devices."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish import gluon, io
from gluonish import symbol as sym
from gluonish._compat.module import batches
from gluonish._compat.module.loops import BaseModule
from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.graph import Port
from gluonish.symbol._nodes import node_of
from gluonish.symbol._operators import Operator

_PARAMETER_ROLES = ("weight", "bias", "gamma", "beta")


class ShapedModule(BaseModule):
    """Sorts a Symbol's variables into inputs and parameters, and infers their shapes."""

    def __init__(
        self,
        symbol: sym.Symbol,
        data_names: Sequence[str] | None,
        label_names: Sequence[str] | None,
        logger: Any,
        devices: list[Any],
        fixed_param_names: Sequence[str] | None,
        state_names: Sequence[str] | None,
    ) -> None:
        super().__init__(logger)
        self._symbol, self._devices = symbol, devices
        arguments = symbol.list_arguments()
        self.data_names, self.label_names = list(data_names or ()), list(label_names or ())
        self._state_names, self._fixed = list(state_names or ()), list(fixed_param_names or ())
        for name in (*self.data_names, *self._state_names, *self._fixed):
            if name not in arguments:
                likely = [x for x in arguments if not x.endswith(_PARAMETER_ROLES)]
                raise MXNetValueError(f"the Symbol has no argument {name!r}.", expected=likely)
        given = [*self.data_names, *self._state_names]
        unlisted = {x for x in arguments if x.endswith("_label")} - _weights_of(symbol)
        labels = [x for x in arguments if x in self.label_names or x in unlisted]
        self._input_names = list(dict.fromkeys([*given, *labels]))
        self._param_names = [name for name in arguments if name not in self._input_names]
        self._aux_names, self.output_names = symbol.list_auxiliary_states(), symbol.list_outputs()
        self._block = gluon.SymbolBlock(symbol, [sym.var(name) for name in self._input_names])
        self._loaded: Any = None  # the parameters of a checkpoint, until there are shapes to check
        self._types: dict[Any, dict[str, Any]] = {}

    @property
    def _parameters(self) -> dict[str, gluon.Parameter]:
        return self._block._parameters()

    def reshape(
        self, data_shapes: Sequence[Any], label_shapes: Sequence[Any] | None = None
    ) -> None:
        """Note the shapes of the batches to come, which ``forward`` also does by itself."""
        described = batches.descriptions(data_shapes)
        if sorted(x.name for x in described) != sorted(self.data_names):
            raise MXNetValueError(
                "the data are not those that the module was made for.",
                expected=self.data_names,
                got=[x.name for x in described],
                fix="pass data_names= to Module",
            )
        self.data_shapes, self.label_shapes = described, batches.descriptions(label_shapes) or None
        vars(self).pop("_axes", None)

    def _inferred(self, inputs: Sequence[io.DataDesc]) -> dict[str, Any]:
        """The shape and dtype of each variable and output, given those of some inputs."""
        key = tuple((x.name, tuple(x.shape), np.dtype(x.dtype)) for x in inputs)
        if key not in self._types:
            symbol = self._symbol
            given = symbol._by_port((), {x.name: x for x in inputs if x.name in self._input_names})
            loaded = {**self._loaded[0], **self._loaded[1]} if self._loaded else {}
            known = {k: loaded.get(k, p._data and p._data[0]) for k, p in self._parameters.items()}
            given |= symbol._by_port((), known)
            inference = symbol._infer(
                {port: x.shape for port, x in given.items()},
                {port: x.dtype for port, x in given.items()},
            )
            ports = self._named_ports()
            if unknown := inference.unresolved(
                [x for x in ports.values() if node_of(x).is_variable]
            ):
                raise MXNetError("these shapes do not follow from the data's.", got=unknown)
            self._types[key] = {
                k: (inference.shape(p), inference.dtype(p)) for k, p in ports.items()
            }
        return self._types[key]

    @functools.cached_property
    def _axes(self) -> dict[str, int]:
        """Where each input and output counts its samples, or -1 if every device has all of it.

        Without a layout, that is the axis that is shorter for one device's share of the batch.
        """
        if len(self._devices) == 1:
            return collections.defaultdict(int)
        given, ports = [*self.data_shapes, *(self.label_shapes or ())], self._named_ports()
        axes = {x.name: io.DataDesc.get_batch_axis(x.layout) for x in given}
        shares = [batches.first_share(x, axes[x.name], len(self._devices)) for x in given]
        whole, part = self._inferred(given), self._inferred(shares)
        for name in {*self._input_names, *self.output_names} - axes.keys():
            sizes = zip(whole[name][0], part[name][0], strict=False)
            shorter = [axis for axis, (a, b) in enumerate(sizes) if a != b]
            layout = node_of(ports[name]).user_attrs.get("__layout__")
            axes[name] = io.DataDesc.get_batch_axis(layout) if layout else next(iter(shorter), 0)
        return collections.defaultdict(int, axes)

    def _named_ports(self) -> dict[str, Port]:
        variables = {node.name: Port(node) for node in self._symbol._nodes() if node.is_variable}
        return variables | dict(zip(self.output_names, self._symbol._ports, strict=True))

    def _split(self, name: str, x: Any) -> list[Any]:
        """Each device's share of an input, or of an output's gradient."""
        if self._axes[name] < 0:
            return [x.copyto(device) for device in self._devices]
        return gluon.utils.split_and_load(x, self._devices, self._axes[name], False)

    @property
    def output_shapes(self) -> list[tuple[str, Any]]:
        """The name and shape of each output."""
        self._require(parameters=False)
        types = self._inferred([*self.data_shapes, *(self.label_shapes or ())])
        return [(name, types[name][0]) for name in self.output_names]


def _weights_of(symbol: sym.Symbol) -> set[str]:
    """The variables that have an initializer, or that a layer takes as one of its parameters."""
    found = {node.name for node in symbol._nodes() if "__init__" in node.user_attrs}
    for node in symbol._nodes():
        if isinstance(node.op, Operator) and not node.op.is_variadic:
            pairs = zip(node.op.input_names(node.attrs), node.inputs, strict=False)
            found.update(node_of(x).name for role, x in pairs if role in _PARAMETER_ROLES)
    return found
