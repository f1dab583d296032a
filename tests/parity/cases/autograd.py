"""Recording, ``grad``, ``Function``, control flow and the ``set_np`` scopes."""

import functools
import operator

import mxnet as mx
import numpy as onp
from mxnet import autograd, nd, np, npx, util

from tests.parity.kit import BOTH, Cases, normal, uniform

cases = Cases(dialects=BOTH, frontend="nd")
MODERN = ("2.0",)


def script(*inputs, **options):
    def register(function):
        cases.script(
            function.__name__, lambda _, *xs: function(*xs), *inputs, hybrid=False, **options
        )

    return register


def flags():
    return autograd.is_recording(), autograd.is_training()


@script()
def modes():
    seen = [flags()]
    with autograd.record():
        seen.append(flags())
        for scope in (
            autograd.pause(),
            autograd.pause(True),
            autograd.predict_mode(),
            autograd.record(False),
        ):
            with scope:
                seen.append(flags())
    with autograd.train_mode():
        seen.append(flags())
    return (
        seen,
        autograd.set_recording(True),
        autograd.set_recording(False),
        autograd.set_training(False),
    )


@script(normal(3), normal(3), normal(3))
def requests(a, b, c):
    absent = a.grad is None
    for x, request in ((a, "write"), (b, "add"), (c, "null")):
        x.attach_grad(request)
    unused = c.grad
    for scale in (1, 2):
        with autograd.record():
            heads = [a * b * c * scale, a * a]
        autograd.backward(heads, [nd.arange(3), nd.ones(3)])
    with autograd.record():
        only_b = b * 5
    only_b.backward()
    return absent, a.grad, b.grad, unused


@script(normal(3))
def intermediate(x):
    x.attach_grad()
    with autograd.record():
        y = x * 2
        y.attach_grad()
        z = y * y + x
    z.backward()
    return x.grad, y.grad


@script(normal(2, 3))
def through_views_and_fresh_arrays(x):
    x.attach_grad()
    with autograd.record():
        fresh, target = nd.zeros((2, 3)), nd.zeros((3,))
        fresh[:] = x * x
        nd.exp(x[1], out=target)
        y = fresh.reshape(3, 2)[1].sum() + target.sum() + (x.detach() * x).sum()
        for row in x:
            y = y + row.max()
        y **= 2
    y.backward()
    return x.grad


@script(normal(3), frontend="np")
def across_classes(x):
    x.attach_grad()
    with autograd.record():
        y = nd.square(x.as_nd_ndarray()).as_np_ndarray() * x
    y.backward()
    return x.grad, x.as_nd_ndarray().grad


@script(normal(3), frontend="np")
def the_other_frontend_is_the_same_variable(x):
    x.attach_grad()
    classic, gradients = x.as_nd_ndarray(), []
    for change in (0, 1, 0):
        with autograd.record():
            y = (classic * classic).as_np_ndarray() + x
        y.backward()
        gradients.append(x.grad.copy())
        if change:
            x += 1
    return gradients


@script(normal(3), normal(3))
def grad(a, b):
    a.attach_grad()
    b.attach_grad()
    with autograd.record():
        y = a * b * b
    return (
        autograd.grad(y, a, retain_graph=True),
        autograd.grad([y], [b, a], [nd.arange(3)]),
        a.grad,
    )


@script(uniform(0.5, 2, 3))
def higher_orders(x):
    x.attach_grad()
    with autograd.record():
        y = nd.sin(x)
        (first,) = autograd.grad(y, [x], create_graph=True)
    first.backward()
    with autograd.record():
        y = nd.sigmoid(x)
    (outside,) = autograd.grad(y, x, create_graph=True)
    return first, x.grad.copy(), autograd.grad(outside, x)


@script(normal(3), normal(3))
def mark_variables(a, b):
    buffers = [nd.ones(3), nd.ones(3)]
    autograd.mark_variables([a, b], buffers, ["add", "write"])
    with autograd.record():
        y = a * b
    y.backward()
    return buffers, a.grad


@script(normal(3), dialects=MODERN)
def drop_grad(x):
    x.attach_grad()
    x.drop_grad()
    return str(x.grad)


class Odd(autograd.Function):
    """Its gradient is not its derivative, so that a test can tell which was used."""

    def forward(self, a, b):
        self.save_for_backward(a, b)
        self.product = a * b
        return self.product, a + b

    def backward(self, first, second):
        a, b = self.saved_tensors
        return first * self.product + second, first * a - second * b


class Reverse(autograd.Function):
    def forward(self, x):
        return x * 1

    def backward(self, dy):
        return -2 * dy


def function(hybridize, a, b):
    a.attach_grad()
    b.attach_grad()
    with autograd.record():
        product, total = Odd()(a * 2, b)
        unused, _ = Odd()(a, Reverse()(b))
        y = product * total + unused
    y.backward()
    return y, a.grad, b.grad, Odd()(a, b)


# MXNet hands backward its own default class of array, whatever forward got.
cases.script(
    "np/function", function, normal(3), normal(3), frontend="np", dialects=MODERN, hybrid=False
)
cases.script("nd/function", function, normal(3), normal(3), dialects=("1.9",), hybrid=False)


@script(normal(2), frontend="np", dialects=MODERN)
def function_modes(x):
    seen = []

    class Spy(autograd.Function):
        def forward(self, x):
            seen.append(flags())
            return np.array(x.asnumpy() * 2)

        def backward(self, dy):
            seen.append(flags())
            return np.array(dy.asnumpy() * 3)

    x.attach_grad()
    for training in (True, False):
        with autograd.record(training):
            y = Spy()(x * x)
        y.backward(train_mode=training)
        x.grad.wait_to_read()
    return seen, x.grad


def recorded(function):
    def mistake(x):
        x.attach_grad()
        with autograd.record():
            return function(x, x * 2)

    return mistake


def unreached(x, y):
    other = nd.ones(3)
    other.attach_grad()
    return autograd.grad(y, other)


def reused(x, y):
    function = Reverse()
    return function(x), function(y)


MISTAKES = {
    "second backward": lambda x, y: (y.backward(), y.backward()),
    "unrecorded head": lambda x, y: nd.ones(3).backward(),
    "detached head": lambda x, y: (x.detach() * 2).backward(),
    "writing a variable": lambda x, y: operator.iadd(x, 1),
    "writing a result": lambda x, y: operator.setitem(y, 0, 5),
    "adding to a fresh array": lambda x, y: operator.iadd(nd.ones(3), x),
    "unattached variable": lambda x, y: autograd.grad(y * 2, y),
    "unreached variable": unreached,
    "no variables": lambda x, y: autograd.grad(y, []),
    "unrecorded gradient": lambda x, y: autograd.grad(y, x)[0].backward(),
    "too few head gradients": lambda x, y: autograd.backward([y, y], [x]),
    "function called twice": reused,
    "no max_iterations": lambda x, y: nd.contrib.while_loop(lambda i: 1, lambda i: (i, i), x),
    "condition of several": lambda x, y: nd.contrib.cond(x, lambda: x, lambda: y),
}
for name, mistake in MISTAKES.items():
    cases.error(name, recorded(mistake), normal(3))


def scans(namespace):
    def run(x, w, h):
        def step(rows, states):
            new = (rows[0] * w + states[0]) * rows[1]
            return [new, new.sum(0, keepdims=True)], [new, states[1] + rows[0]]

        return (
            namespace.foreach(step, [x, x * 0.5], [h, h * 2]),
            namespace.foreach(lambda row, state: (row + state, row * state), x, h),
            namespace.foreach(lambda row, _: (row * 2, []), h, []),
        )

    return run


def loops(namespace):
    def run(x, w):
        def step(count, value):
            return value * w, [count + 1, value * value + w]

        start = [x[:1] * 0, x]
        rows, final = namespace.while_loop(lambda count, _: count < 2, step, start, 4)
        cut_short = namespace.while_loop(lambda count, _: count < 9, step, start, 2)
        return rows[:2], final[1], cut_short[0], cut_short[1][1]  # MXNet leaves spare rows unset

    return run


def classic_branches(x, w):
    return [
        nd.contrib.cond(x.abs().sum() > bound, lambda: [x * w, x * 1], lambda: [x - w, w * w])
        for bound in (0, 99)
    ]


def branches(x, w):
    return [
        npx.cond(
            lambda a, b, bound=bound: np.abs(a).sum() > bound,
            lambda a, b: a * b,
            lambda a, b: a - b,
            [x, w],
        )
        for bound in (0, 99)
    ]


def np_scan(x, h):
    return npx.foreach(lambda row, state: (row + state, row * state), x, h), npx.foreach(
        lambda row, states: ([row * 2], [states[0] + row]), h, [h[:1] * 1]
    )


def np_loop(x):
    rows, final = npx.while_loop(
        lambda i, v: i < 2, lambda i, v: (v * 2, [i + 1, v * v]), [np.zeros(1), x], 3
    )
    return rows[:2], final[1]


cases.function("nd/foreach", scans(nd.contrib), normal(4, 3), normal(3), normal(3), grad=True)
cases.function("nd/while_loop", loops(nd.contrib), normal(3), normal(3), grad=True)
cases.function("nd/cond", classic_branches, normal(3), normal(3), grad=True)
# 2.0's own gradient of foreach disagrees with finite differences, and that of while_loop raises.
NP = {"frontend": "np", "dialects": MODERN, "grad": True}
cases.function("np/foreach", np_scan, normal(4, 3), normal(3), oracle_grad=False, **NP)
cases.function("np/while_loop", np_loop, normal(3), oracle_grad=False, **NP)
cases.function("np/cond", branches, normal(3), normal(3), **NP)


@script()
def loop_edges():
    one = nd.ones(1)
    return (
        str(nd.contrib.while_loop(lambda i: i < 0, lambda i: (i, [i]), [one], 3)[0]),
        nd.contrib.while_loop(lambda i: i < 3, lambda i: (None, i + 1), one, nd.array([9])),
        nd.contrib.foreach(
            lambda row, state: (row, nd.concat(state, state, dim=0)), nd.ones((2, 1)), one
        ),
        nd.contrib.cond(False, lambda: one, lambda: [one * 2]),
    )


def semantics():
    return util.is_np_shape(), util.is_np_array()


@script()
def scopes():
    class Base:
        def inherited(self):
            return semantics()

    @util.use_np
    class Decorated(Base):
        def __init__(self):
            self.made = semantics()

        @property
        def read(self):
            return semantics()

    npx.reset_np()
    thing = Decorated()
    seen = [thing.made, thing.read, thing.inherited(), Base().inherited()]
    seen += [
        decorator(semantics)() for decorator in (util.use_np, util.use_np_shape, util.use_np_array)
    ]
    with util.np_shape():
        seen.append((semantics(), nd.ones(2)[0].shape))
        with util.np_shape(False):
            seen.append((semantics(), nd.ones(2)[0].shape))
    return seen, semantics(), util.set_np_shape(True), util.set_np_shape(False)


@script(frontend="np", dialects=MODERN)
def default_dtype():
    with util.np_default_dtype():
        inside = np.ones(1)
    return (
        inside,
        np.ones(1),
        util.use_np_default_dtype(lambda: np.zeros(1))(),
        util.default_array([1, 2]),
        npx.is_np_default_dtype(),
    )


@script(frontend="np")
def test_utils():
    helpers, ones = mx.test_utils, onp.ones((2, 3), "float32")
    half = ones.astype("float16")
    return (
        helpers.get_tols(ones, half, None, None),
        helpers.get_tols(ones, ones, 0.5, None),
        helpers.get_atol(),
        helpers.get_rtol(),
        [bool(helpers.almost_equal(ones, ones + gap)) for gap in (5e-6, 2e-5)],
        helpers.np_reduce(ones, (0, 1), True, onp.sum),
        helpers.collapse_sum_like(ones, (1, 3)),
        helpers.gen_buckets_probs_with_ppf(lambda p: 2 * p, 2),
        helpers.assign_each(ones, lambda v: v + 1),
        helpers.default_numeric_eps()[ones.dtype],
        mx.runtime.Features().is_enabled("tensorrt"),
    )


cases.error("np arrays without np shapes", lambda: util.set_np_shape(False), frontend="np")
cases.error("decorating a number", lambda: util.use_np(3))


def as_int(x):
    return x.astype("int32")


def as_float(x):
    return x.astype("float32")


# Functions of a float vector and an integer one, each with a gradient attached.
WITH_INTEGERS = {
    "arithmetic": lambda x, i: (i * i * 2 + 1)[1:].sum(),
    "truncated": lambda x, i: as_float(i) * x,
    "through": lambda x, i: as_float(as_int(x) * as_int(x)) * 2.5 + x,
    "head": lambda x, i: as_int(x),
    "positions": lambda x, i: x.take(i - 1) * x.take(as_int(x) - 1),
    "no_slope": lambda x, i: (
        x * as_float(as_int(np.floor(x)) + as_int(x.argmax(0)) + as_int(i > 1))
    ),
}


def integer_gradients(function, hybridize, x, i):
    class Block(mx.gluon.HybridBlock):
        def forward(self, x, i):
            return function(x, i)

    block = Block()
    block.hybridize(hybridize and not mx.__version__.startswith("1."))
    for given in (x, i):
        given.attach_grad()
    with autograd.record():
        y = block(x, i)
    y.backward()
    return x.grad, i.grad


for _name, _function in WITH_INTEGERS.items():
    cases.script(
        f"integers/{_name}",
        functools.partial(integer_gradients, _function),
        onp.array([1.5, 2.5, 3.5], "float32"),
        onp.array([1, 2, 3], "int32"),
        frontend="np",
    )
