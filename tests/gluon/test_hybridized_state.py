"""What a hybridized block sees of Python's state, and of arrays that share memory."""

import dataclasses
import gc
import random
import types
import weakref

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish.gluon import nn

FACTOR = 1


class Function(gluon.HybridBlock):
    def __init__(self, function, **attributes):
        super().__init__()
        self.function = function
        for name, value in attributes.items():
            setattr(self, name, value)
        self.hybridize()

    def forward(self, *args):
        return self.function(self, *args)


@dataclasses.dataclass(slots=True)
class Schedule:
    step: int = 1

    def value(self):
        return self.step


def factor_at(net, size):
    return net(np.ones(size))[0].item()


def closing_over():
    factor = 1

    def change(net, value):
        nonlocal factor
        factor = value

    return {}, lambda net: factor, change


def of_a_class():
    class Settings:
        factor = 1

    return {}, lambda net: Settings().factor, lambda net, v: setattr(Settings, "factor", v)


PLACES = {  # the block's attributes, how it reads a factor of 1, and how that is changed
    "attribute": lambda: ({"a": 1}, lambda net: net.a, lambda net, v: setattr(net, "a", v)),
    "new attribute": lambda: ({}, lambda n: getattr(n, "a", 1), lambda n, v: setattr(n, "a", v)),
    "list": lambda: ({"a": [1]}, lambda net: net.a[-1], lambda net, v: net.a.append(v)),
    "dict": lambda: ({"a": ({},)}, lambda n: n.a[0].get("k", 1), lambda n, v: n.a[0].update(k=v)),
    "set": lambda: ({"a": {1}}, lambda net: max(net.a), lambda net, v: net.a.add(v)),
    "numpy": lambda: ({"a": onp.ones(1)}, lambda n: float(n.a[0]), lambda n, v: n.a.fill(v)),
    "array": lambda: ({"a": np.ones(1)}, lambda n: n.a, lambda n, v: setattr(n, "a", v * n.a)),
    "namespace": lambda: (
        {"a": types.SimpleNamespace(b=1)},
        lambda net: net.a.b,
        lambda net, v: setattr(net.a, "b", v),
    ),
    "method": lambda: (
        {"a": Schedule()},
        lambda net: net.a.value(),
        lambda net, v: setattr(net.a, "step", v),
    ),
    "built-in child": lambda: (
        {"a": nn.LeakyReLU(1)},
        lambda net: -net.a(-np.ones(1)),
        lambda net, v: setattr(net.a, "_alpha", v),
    ),
    "global": lambda: ({}, lambda net: FACTOR, lambda net, v: globals().update(FACTOR=v)),
    "closure": closing_over,
    "class": of_a_class,
}


@pytest.mark.parametrize("place", PLACES.values(), ids=list(PLACES))
def test_the_first_call_freezes_state_for_every_size_and_mode(place, monkeypatch):
    monkeypatch.setitem(globals(), "FACTOR", 1)
    attributes, read, change = place()
    net = Function(lambda net, x: x * read(net), **attributes)
    assert factor_at(net, 2) == 1
    change(net, 3)
    with autograd.record():
        assert factor_at(net, 2) == 1
    assert (factor_at(net, 1), factor_at(net, 2)) == (1, 1)
    net.hybridize()
    assert factor_at(net, 2) == 3


@pytest.mark.parametrize(
    "draw",
    [lambda net: random.random(), lambda net: onp.random.rand(), lambda net: net.source.random()],
    ids=["random", "numpy.random", "generator"],
)
def test_a_draw_in_python_is_frozen_and_its_generator_goes_on(draw):
    net = Function(lambda net, x: x * draw(net), source=onp.random.default_rng(0))
    first, drawn = factor_at(net, 2), [draw(net)]
    assert factor_at(net, 1) == first
    assert len({onp.float32(x) for x in (first, *drawn, draw(net))}) == 3


def test_an_object_among_the_arguments_is_frozen_too():
    class Settings:
        factor = 1

    net, settings = Function(lambda net, x, settings: x * settings.factor), Settings()
    net(np.ones(2), settings)
    settings.factor = 3
    assert net(np.ones(1), settings).item() == 1


def test_a_counter_in_forward_counts_once_and_a_log_goes_on():
    def function(net, x):
        net.steps += 1
        net.log.append(len(x))
        return x * net.steps

    net = Function(function, steps=0, log=[])
    assert [factor_at(net, size) for size in (2, 1, 3)] == [1, 1, 1]
    assert (net.steps, net.log) == (1, [2, 1, 3])


def test_what_is_built_at_the_first_call_is_built_once():
    class Lazy(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.scale = gluon.Parameter(shape=(-1,), init="ones", allow_deferred_init=True)

        def infer_shape(self, x):
            self.width = x.shape[-1]
            self.scale.shape = (self.width,)

        def forward(self, x):
            return x * self.scale.data() * self.width

    def building(net, x):
        if not net.is_built:
            net.dense, net.is_built = nn.Dense(1), True
            net.dense.initialize()
        return net.dense(x)

    for net in (Lazy(), Function(building, is_built=False)):
        net.initialize()
        net.hybridize()
        first = net(np.ones((1, 3))).asnumpy()
        onp.testing.assert_allclose(net(np.ones((2, 3))).asnumpy(), [first[0]] * 2, rtol=1e-6)


def test_a_failed_first_call_freezes_nothing_and_a_later_failure_says_why():
    net = Function(lambda net, x: x.reshape(net.size), size=5)
    with pytest.raises(mx.MXNetError):
        net(np.ones(2))
    net.size = 2
    assert net(np.ones(2)).shape == (2,)
    net.size = 3
    with pytest.raises(mx.MXNetError, match=r"call hybridize\(\) again"):
        net(np.ones(3))
    assert net.size == 3


def test_an_export_and_a_pure_function_compute_what_the_block_does():
    net = Function(lambda net, x: x * net.factor, factor=2)
    net(np.ones(2))
    net.factor = 3
    symbol, _ = net.export(None)
    assert factor_at(gluon.SymbolBlock(symbol, mx.sym.var("data")), 1) == 2
    apply, params, state = net.functional()
    assert apply(params, state, onp.ones(1, "float32"))[0].tolist() == [2]


def test_the_frozen_state_does_not_keep_its_block_alive():
    net = Function(lambda net, x: net.dense(x), dense=nn.Dense(1))
    net.initialize()
    net(np.ones((1, 2))).wait_to_read()
    gone = weakref.ref(net)
    gc.disable()
    try:
        del net
        assert gone() is None
    finally:
        gc.enable()


def test_in_1_9_a_forward_of_ones_own_runs_at_each_call_around_traced_children(counted):
    mx.set_dialect("1.9")
    stack = nn.HybridSequential()
    stack.add(nn.Activation("relu"), nn.Flatten())
    net = Function(lambda net, x, data: net.stack(x) * float(x.sum().asscalar() + data[0]))
    net.stack = stack
    net.hybridize()
    for step in range(3):
        assert net(mx.nd.ones(2), onp.array([step]))[0].asscalar() == 2 + step
    assert counted("traces") == 1


def writing_then_reading(net, written, read):
    written += 1
    return read * 1


OVERLAPS = {  # a function, and its arguments; `net.kept` is [0, 1, 2, 3], and `net.tail` its view
    "one array twice": (writing_then_reading, lambda net, x: (x, x)),
    "two views": (writing_then_reading, lambda net, x: (x[:3], x[1:])),
    "views apart": (writing_then_reading, lambda net, x: (x[:2], x[2:])),
    "detached": (writing_then_reading, lambda net, x: (x.detach(), x)),
    "both written": (lambda net, a, b: [a.__iadd__(1), b.__imul__(2)][0], lambda net, x: (x, x)),
    "written argument is kept": (
        lambda net, x: writing_then_reading(net, x, net.kept),
        lambda net, x: (net.kept[1:],),
    ),
    "argument is a written parameter": (
        lambda net, x: writing_then_reading(net, net.weight.data(), x),
        lambda net, x: (net.weight.data(),),
    ),
    "kept array and kept view": (
        lambda net, x: writing_then_reading(net, net.kept, net.tail),
        lambda net, x: (x,),
    ),
}


@pytest.mark.parametrize(("function", "arguments"), OVERLAPS.values(), ids=list(OVERLAPS))
def test_arrays_that_share_memory_see_each_others_writes(function, arguments):
    def outcome(net, x, read):
        results = [function(net, *arguments(net, x)) if net is plain else net(*arguments(net, x))]
        return [read(y).tolist() for y in (*results, x, net.kept, net.weight.data())]

    weight, kept = onp.ones(2), onp.arange(4.0)
    plain = types.SimpleNamespace(kept=kept, tail=kept[2:])
    plain.weight = types.SimpleNamespace(data=lambda: weight)
    net = Function(function, kept=np.arange(4.0), weight=gluon.Parameter(shape=2, init="ones"))
    net.tail = net.kept[2:]
    net.initialize()
    ours, numpys = np.arange(4.0), onp.arange(4.0).view(Detachable)
    net(*(x.copy() for x in arguments(net, ours)))  # the trace is first made for separate arrays
    function(plain, *(x.copy() for x in arguments(plain, numpys)))
    assert outcome(net, ours, np.ndarray.asnumpy) == outcome(plain, numpys, onp.asarray)


class Detachable(onp.ndarray):
    detach = onp.ndarray.view


def test_a_recomputed_block_inside_a_trace_sees_writes_through_a_view():
    inner = Function(writing_then_reading).checkpoint_activations()
    net = Function(lambda net, x: net.inner(x, x[1:]), inner=inner)
    with autograd.record():
        assert net(np.zeros(3)).tolist() == [1, 1]
