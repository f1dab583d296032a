"""A fingerprint is the same in every process, and differs whenever the computation does."""

import functools
from unittest import mock

import jax.numpy as jnp
import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, interop, np, npx
from gluonish._core.engine import queue
from gluonish._core.engine.program import Program
from gluonish._core.ir.fingerprint import fingerprint
from gluonish._core.ir.lowering import lower
from gluonish.gluon import nn, rnn
from tests.support import python


def graph_of(function, *arguments):
    """The last graph that the engine runs for ``function``."""
    mx.engine.clear_cache()
    with mock.patch.object(queue, "Program", wraps=Program) as made:
        result = function(*arguments)
        mx.waitall()
    del result
    return made.call_args.args[0].graph()


def ones(*shape, dtype="float32"):
    return np.array(onp.ones(shape, dtype), dtype=dtype)


def training_step():
    net = nn.HybridSequential()
    net.add(nn.Conv1D(2, 2), nn.BatchNorm(), nn.Dropout(0.5), rnn.GRU(2), nn.Dense(1, "relu"))
    net.initialize()
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam")
    with autograd.record():
        loss = net(ones(2, 1, 3))
    loss.backward()
    trainer.step(2)


def loop():
    return npx.foreach(lambda x, total: (x * total, total + x), ones(3, 2), ones(2))


def of_programs():
    graphs = [graph_of(training_step), graph_of(loop)]
    return [fingerprint(x) for graph in graphs for x in (graph, lower(graph, "cpu"))]


def test_another_process_finds_the_same():
    here = of_programs()
    assert None not in here
    assert len(set(here)) >= 3
    script = f"from {__name__} import of_programs; print(of_programs())"
    done = python(script, PYTHONHASHSEED="12345")
    assert done.stdout.strip() == str(here), done.stderr


def hybridized(function):
    block = nn.HybridLambda(function)
    block.hybridize()
    return lambda: block(ones(2, 2))


def recorded():
    x = ones(2, 2)
    x.attach_grad()
    with autograd.record():
        return x - ones(2, 2)


DISTINCT = [
    lambda: ones(2, 2) - ones(2, 2),
    lambda: ones(2, 2) + ones(2, 2),
    lambda: ones(2, 2) - ones(2, 1),
    lambda: ones(2, 1) - ones(2, 2),
    lambda: ones(2, 2, dtype="float64") - ones(2, 2, dtype="float64"),
    lambda: (x := ones(2, 2)) - x,
    recorded,
    lambda: ones(2, 2) - 1,
    lambda: ones(2, 2) - 1.0,
    lambda: ones(2, 2).sum(0),
    lambda: ones(2, 2).sum(1),
    lambda: (x := ones(2, 2)) - np.exp(x),
    lambda: np.exp(x := ones(2, 2)) - x,
    lambda: (x := np.exp(ones(2, 2)), x - x),
    lambda: (x := np.exp(ones(2, 2))) - x,
    hybridized(lambda x: x * 2),
    hybridized(lambda x: x * 3),
    hybridized(lambda x: x * 0.0),
    hybridized(lambda x: x * -0.0),
    loop,
    lambda: npx.foreach(lambda x, total: (x * total, total - x), ones(3, 2), ones(2)),
]


def test_any_difference_shows():
    found = [fingerprint(graph_of(function)) for function in DISTINCT]
    assert None not in found
    assert len(set(found)) == len(DISTINCT)


def test_values_and_identities_do_not_count():
    assert fingerprint(graph_of(lambda: ones(3) * 2.0)) == fingerprint(
        graph_of(lambda: np.array([4.0, 5, 6]) * 7.0)
    )
    first, second = (graph_of(hybridized(lambda x: x * 2)) for _ in range(2))
    assert first.nodes[0].call is not second.nodes[0].call
    assert fingerprint(first) == fingerprint(second)


@pytest.mark.parametrize("name", [lambda f: f, functools.wraps(jnp.tanh)], ids=["own", "borrowed"])
def test_a_users_function_has_none(name):
    function = interop.as_operator(name(lambda x: x + 1))
    assert fingerprint(graph_of(function, ones(2))) is None
