"""The tape: what ``autograd.record()`` remembers of each operator. It knows no operator by name."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from gluonish._core.engine.value import Value
from gluonish._core.ir.call import Call

_clock = itertools.count()
tick = _clock.__next__
passes = SimpleNamespace(last=-1)  # when the latest backward pass was

# From one cotangent array for each output (None if it has none) to one gradient for each input.
Pullback = Callable[[list[Any]], Sequence[Any]]


class TapeNode:
    """One recorded operator. Its outputs point to it and it to its inputs, so there is no cycle.

    Attributes:
        rule: the call to differentiate, or a pullback written in Python.
        inputs: the values that it read; None once a backward pass has released them.
        time: when it was recorded, or else when it was released.
        saved: the residuals of a costly call that ran before its backward pass was asked for,
            and the inputs that they serve.
    """

    __slots__ = ("__weakref__", "inputs", "outputs", "rule", "saved", "time")

    def __init__(
        self, rule: Call | Pullback, inputs: Sequence[Value], outputs: Sequence[Value]
    ) -> None:
        self.rule: Any = rule
        self.inputs: Any = inputs
        self.outputs = len(outputs)
        self.time = tick()
        self.saved: tuple[Value, tuple[int, ...]] | None = None
        position = 0
        for value in outputs:
            value.node = self
            value.position = position
            position += 1  # noqa: SIM113  (enumerate is measurably slower on this path)

    def differentiable_inputs(self) -> tuple[int, ...]:
        """The positions of the inputs that a gradient can flow to."""
        return tuple([i for i, x in enumerate(self.inputs) if x.type.is_float and x.is_tracked])


def release(nodes: Iterable[TapeNode]) -> None:
    """Let go of everything that only a backward pass needs."""
    now = tick()
    for node in nodes:
        node.inputs = node.rule = node.saved = None
        node.time = now


class Variable:
    """The gradient buffer that ``attach_grad`` gives an array.

    ``is_fresh`` holds from the backward pass that wrote the gradient until an update uses it.
    """

    __slots__ = ("grad", "grad_req", "is_fresh", "time")

    def __init__(self, grad: Any, grad_req: str) -> None:
        self.grad, self.grad_req, self.is_fresh = grad, grad_req, False
        self.time = tick()

    @property
    def is_dropped(self) -> bool:
        """Whether its gradient is None, as that of ``"null"`` is after a backward pass in MXNet."""
        return self.grad_req == "null" and self.time < passes.last
