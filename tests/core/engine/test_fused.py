"""A fused program is planned without compiling, and compiled without the engine."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as onp

from gluonish import np
from gluonish._core.engine.fused.compilation import as_function
from gluonish._core.engine.fused.launch import Fused
from gluonish._core.engine.fused.plan import Plan, make_plan
from gluonish._core.engine.value import Value
from gluonish._core.ir.lowering import lower
from gluonish._core.runtime.compiler import compile_for
from gluonish._core.runtime.device import CPU, physical
from gluonish._core.tracing.capture import Trace


def test_a_stored_plan_launches_what_another_thread_compiled(counted):
    given = np.array([0.0, 0.0])._type
    trace = Trace(lambda x, unread, y: [(x * y).sum(), x - y], [(np.ndarray, given)] * 3)
    graph = lower(trace.captured.graph, "cpu")

    plan = make_plan(graph, updates={2: 1})
    assert (plan.arrays, plan.donated, plan.order, plan.awaited) == ((2, 0), (2,), (1, 0), 1)
    assert counted("compiles") == 0

    with ThreadPoolExecutor(1) as other:
        device = physical(CPU).jax_device
        executable = other.submit(compile_for, device, *as_function(graph, plan), 1).result()
    leaves = [Value(given, onp.array(x, "float32")) for x in ([5, 7], [0, 0], [1, 2])]
    launch = []
    assert Fused(Plan(*json.loads(json.dumps(plan))), executable, physical(CPU)).run(leaves, launch)
    assert {i: x.tolist() for i, x in zip(*launch, strict=True)} == {0: 19, 1: [4, 5]}
