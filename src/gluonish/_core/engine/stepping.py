"""Running a pending graph one call at a time, so that a failure spoils only what depends on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gluonish._core.engine.value import Failure
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import SAVING
from gluonish._core.ir.graph import Node
from gluonish._core.ir.schedule import Schedule


class Stepper:
    """One run of a schedule, in which a result whose computation failed is a ``Failure``.

    What a failed call would have updated keeps its value. If any call fails, no optimizer's update
    is made and no running statistic moves, since a step is taken whole or not at all.

    Attributes:
        results: the graph's outputs.
        failure: the latest one, if any.
        withholds: whether any array was left as it was for that reason.
    """

    def __init__(
        self,
        schedule: Schedule,
        inputs: Sequence[Any],
        run_call: Callable[[Call, list[Any]], Sequence[Any]],
    ) -> None:
        self._run_call = run_call
        self.failure: Failure | None = None
        self.withholds = self._has_learnt = False
        self.results = schedule.run(inputs, self._execute)
        if self.failure is not None and self._has_learnt:
            self.results = schedule.run(inputs, self._execute)

    def _execute(self, node: Node, arguments: list[Any]) -> Sequence[Any]:
        call, failure = node.call, self.failure
        forward = call.attrs["call"] if call.op is SAVING else call
        if failure is not None and call.results:
            failure = next((x for x in arguments if type(x) is Failure), None)
        if failure is None:
            try:
                outputs = list(self._run_call(call, arguments))
            except Exception as error:
                failure = self.failure = Failure(error)
        if failure is not None:
            outputs = [failure] * len(call.outputs)
        for position, source in enumerate(forward.writes, forward.results):
            is_learning = not call.results or source in forward.states
            if failure is not None or (is_learning and self.failure is not None):
                outputs[position] = arguments[source]
                self.withholds = True
            self._has_learnt |= is_learning and self.failure is None
        return outputs
