"""A module's parameters as its user sees them: one array of each, whatever the devices hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gluonish import initializer as initializers, ndarray as nd
from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.pickling import tagged
from gluonish._core.base.state import scope
from gluonish._core.runtime.device import CPU
from gluonish._module.group import DataParallelExecutorGroup, mean_of


@tagged("gluonish.module:parameters")
class Parameters:
    """The parameters of a module, and of all that share them.

    Attributes:
        arguments, states: by name. They are replaced and never written, as users may keep them.
        is_stale: whether the devices have later values.
        names: those of the arguments, in the order in which an optimizer numbers them.
        copies: the arrays of each argument and state, by device.
    """

    def __init__(self) -> None:
        self.arguments: Any = None
        self.states: Any = None
        self.is_stale = False
        self.names: list[str] = []
        self.copies: dict[str, list[Any]] = {}
        self._in_store: dict[str, Any] = {}  # the store of each sparse weight that devices lack
        self._in_part: set[str] = set()  # those of which they have the rows for the next batch

    def lie_in(self, group: DataParallelExecutorGroup) -> bool:
        """Whether the arrays of ``group`` are among theirs."""
        pairs = group._copies().items()
        return all(name in self.copies and self.copies[name][0] is x[0] for name, x in pairs)

    def moved_to(self, group: DataParallelExecutorGroup) -> Parameters:
        """Parameters that live in the arrays of ``group``, which are not filled yet."""
        moved = Parameters()
        moved.arguments, moved.states = self.arguments, self.states
        moved.names, moved.copies = group.param_names, group._copies()
        return moved

    def fetch(self) -> None:
        """Take the values from the devices, and from the store."""
        self._in_part.clear()
        self.pull_absent()
        with scope(recording=False):
            means = {name: mean_of(x).copyto(CPU) for name, x in self.copies.items()}
        self.arguments = {name: means.pop(name) for name in self.names}
        self.states, self.is_stale = means, False

    def positions(self, names: list[str]) -> list[int] | None:
        """The numbers of some arguments, or None if they are all, in order."""
        return None if names == self.names else list(map(self.names.index, names))

    def leave_in(self, store: Any, names: list[str]) -> None:
        """Note that ``store`` has updated these, and has sent only the dense ones back."""
        self._in_store |= {x: store for x in names if self.copies[x][0].stype != "default"}
        self._in_part.clear()

    def pull_rows(self, name: str, store: Any, rows: Any) -> None:
        """Give the devices only these rows of a sparse weight. They have all of a dense one."""
        if name not in self.names:
            raise MXNetValueError(f"there is no parameter {name!r}.", expected=self.names)
        if self.copies[name][0].stype == "row_sparse":
            store.row_sparse_pull(name, self.copies[name], row_ids=rows)
            self._in_store[name] = store
            self._in_part.add(name)

    def pull_absent(self) -> None:
        """Give the devices every row of the sparse weights for which no rows were chosen."""
        for name in self._in_store.keys() - self._in_part:
            self._in_store.pop(name).pull(name, self.copies[name], ignore_sparse=False)
        self._in_part.clear()

    def assign(self, given: Mapping[str, Any]) -> None:
        """Copy those of these arrays that are parameters to the devices: all, or else none."""
        given = {name: x for name, x in given.items() if name in self.copies}
        shapes = {name: self.copies[name][0].shape for name in given}
        if wrong := [name for name, x in given.items() if tuple(x.shape) != shapes[name]]:
            raise MXNetValueError(
                "some parameters have the wrong shape.",
                expected={name: shapes[name] for name in wrong},
                got={name: given[name].shape for name in wrong},
            )
        with scope(recording=False):
            for name, x in given.items():
                self._in_store.pop(name, None)
                source = x if hasattr(x, "copyto") else nd.array(x, dtype=x.dtype)
                for copy in self.copies[name]:
                    if copy is not source:
                        source.copyto(copy)
        self.is_stale = True

    def initialize(
        self,
        initializer: Any,
        attributes: Mapping[str, Any],
        arguments: Mapping[str, Any] | None,
        states: Mapping[str, Any] | None,
        allow_missing: bool,
    ) -> None:
        """Take the given arrays, and let ``initializer``, unless it is None, fill the others."""
        given = {**(arguments or {}), **(states or {})}
        absent = sorted(self.copies.keys() - given, key=lambda x: (x not in self.names, x))
        missing = [x for x in absent if (arguments if x in self.names else states) is not None]
        if missing and not allow_missing:
            raise MXNetError(
                "some parameters are not given.", got=missing, fix="pass allow_missing=True"
            )
        for name in absent if initializer is not None else ():
            first = self.copies[name][0]
            given[name] = nd.zeros(first.shape, CPU, first.dtype, stype=first.stype)
            with scope(on_host=True):
                initializer(initializers.InitDesc(name, attributes.get(name)), given[name])
        self.assign(given)
        self.fetch()
