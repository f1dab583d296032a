"""The calls that the cases make of each operator, and their pullbacks."""

import collections
import contextlib
import functools
from unittest import mock

import gluonish
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import PULLBACK, differentiable_outputs
from gluonish._core.tracing import dispatch
from tests.parity import kit


@functools.cache
def calls_by_operator():
    """The distinct calls of each operator in the cases, with the values that each got."""
    found = collections.defaultdict(dict)
    submit, packed = dispatch.submit, dispatch.packed

    def watch(state, call, inputs, recorded):
        if state.capture is None:
            found[call.op].setdefault(call, list(inputs))
        return submit(state, call, inputs, recorded)

    def watch_packing(call, inputs):
        found[call.op].setdefault(call, [dispatch.NONE if x is None else x for x in inputs])
        return packed(call, inputs)

    with mock.patch.multiple(dispatch, submit=watch, packed=watch_packing):
        for topic in kit.topics():
            for case in kit.load(topic).values():
                gluonish.set_dialect(case.dialects[0])
                with contextlib.suppress(Exception):  # test_cases reports those that fail
                    case.run(case.dialects[0], with_grad=False)
    return found


def pullbacks_of(call):
    """Its pullback in a list, if it has one."""
    wrt = tuple(i for i, x in enumerate(call.inputs) if x.is_float)
    if not wrt or not (seeded := differentiable_outputs(call)):
        return []
    types = [*call.inputs, *(call.outputs[i] for i in seeded)]
    pullback = Call(PULLBACK, {"call": call, "wrt": wrt, "seeded": seeded}, types, call.device)
    with contextlib.suppress(Exception):  # it may have no derivative
        pullback.trace()
        return [pullback]
    return []
