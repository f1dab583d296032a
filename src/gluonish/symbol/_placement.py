"""Spreading a graph over devices, by its nodes' ``ctx_group`` attributes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.state import scope
from gluonish._core.runtime.device import Device, resolve
from gluonish.symbol._nodes import SymbolNode, node_of


class Placement:
    """The device of each node, and a runner for ``evaluate`` that runs it there.

    A node without a group follows its first input that has a device, or else a node that reads it.
    """

    def __init__(
        self, nodes: Sequence[SymbolNode], default: Device, group2ctx: Mapping[str, Device] | None
    ) -> None:
        self._default = resolve(default)
        self._devices: dict[SymbolNode, Device] = {}
        if group2ctx:
            self._place(nodes, group2ctx)
        self.is_spread = any(device != self._default for device in self._devices.values())

    def _place(self, nodes: Sequence[SymbolNode], group2ctx: Mapping[str, Device]) -> None:
        devices = self._devices
        for node in nodes:
            group = node.user_attrs.get("__ctx_group__")
            if group is not None and group in group2ctx:
                devices[node] = resolve(group2ctx[group])
            elif group is not None:
                problem = f"group2ctx has no device for the group of {node.name}."
                raise MXNetError(problem, expected=group, got=", ".join(group2ctx))
            elif placed := [x for x in map(node_of, node.inputs) if x in devices]:
                devices[node] = devices[placed[0]]
        for node in reversed(nodes):
            for port in node.inputs if node in devices else ():
                devices.setdefault(node_of(port), devices[node])

    def device_of(self, node: SymbolNode) -> Device:
        """Where an operator runs, or a variable's array belongs."""
        return self._devices.get(node, self._default)

    def __call__(self, node: SymbolNode, arrays: Sequence[Any], **overrides: Any) -> list[Any]:
        device = self.device_of(node)
        moved = [x.to_device(device) for x in arrays]
        with device:
            results = node.run(moved, **overrides)
        with scope(recording=False):
            for i in node.op.state_positions(node.attrs):  # type: ignore[attr-defined]
                if moved[i] is not arrays[i]:
                    moved[i].copyto(arrays[i])
        return results
