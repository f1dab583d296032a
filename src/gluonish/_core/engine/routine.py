"""How the first tier runs one call: a function of NumPy's arrays, with what it costs."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Container, Sequence
from typing import Any

from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import Kind


@dataclasses.dataclass(slots=True)
class Routine:
    """A call on the host, with no XLA.

    Attributes:
        run: gives the call's outputs from its inputs. Those are arrays with any strides, Python
            numbers and None. An output may be a view, also of an input.
        cost: roughly how many microseconds that takes.
        fused_cost: and how many the call would take within a fused program.
        saving: like ``run``, with one more result: the residuals, which may be any object.
        pullback: the routine for the gradients of the inputs at ``wrt``, from cotangents of the
            outputs at ``seeded``. That one's ``run`` takes the residuals (None without ``saving``),
            the inputs and the cotangents. Where there is none, the operator is differentiated.
        reads: for a pullback, the inputs that it reads, if not all. It may get None for the others.
        overwrites: the inputs that ``run`` changes. It gets contiguous arrays that nothing else sees.
        ready_for: where the rest depends on ``wrt``, which may be empty, gives the routine for that.
        lone_calls: the calls that ``run`` may have XLA compile.
    """

    run: Callable[..., Sequence[Any]]
    cost: float
    fused_cost: float
    saving: Callable[..., Sequence[Any]] | None = None
    pullback: Callable[[Positions, Positions], Routine | None] | None = None
    reads: Container[int] | None = None
    overwrites: Positions = ()
    ready_for: Callable[[Positions], Routine] | None = None
    lone_calls: tuple[Call, ...] = ()

    def on_copies(self) -> Routine:
        """The same for a caller whose arrays must not change."""

        def run(*inputs: Any) -> Sequence[Any]:
            return self.run(*[x.copy() if i in changed else x for i, x in enumerate(inputs)])

        changed = self.overwrites
        return dataclasses.replace(self, run=run, overwrites=()) if changed else self


Maker = Callable[[Call], Routine | None]

# Routines that beat an operator's primitives in NumPy, by the operator or else by its kind. A maker
# runs for each new shape, and gives None where it has nothing better. ``gluonish._routines`` fills this.
MAKERS: dict[Op | Kind, Maker] = {}


def maker(*keys: Op | Kind) -> Callable[[Maker], Maker]:
    """Register the decorated function as the maker of routines for these operators."""

    def register(function: Maker) -> Maker:
        MAKERS.update(dict.fromkeys(keys, function))
        return function

    return register
