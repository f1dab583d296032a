"""Rolled loops, against the same code run call by call."""

import random

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np, npx
from gluonish._core.engine import fused
from gluonish._core.engine.policy import Tier
from gluonish._core.ir import lowering
from gluonish._core.ir.periods import FEWEST_STEPS, left_after_rolling
from gluonish.gluon import nn, rnn
from tests.passes.support import SEEDS
from tests.support import in_tier

STEPS, ROWS, WIDTH = FEWEST_STEPS + 2, 3, 4


def scans(graph):
    return [x.call.origin.attrs["step"] for x in graph.nodes if _is_scan(x.call)]


def _is_scan(call):
    return call.origin.op.name == "_scan" and call.op.name != "_resuming"


class Arrays:
    """Seeded arrays, with a gradient each."""

    def __init__(self, seed=0, dtype="float32"):
        self.numbers, self.dtype, self.made = onp.random.default_rng(seed), dtype, []
        mx.random.seed(seed)

    def __call__(self, *shape):
        self.made.append(np.array(self.numbers.normal(0, 0.5, shape), self.dtype))
        self.made[-1].attach_grad()
        return self.made[-1]


class Function(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def trained(function, steps=STEPS, hybridize=False, dtype="float32"):
    """The results of `function(x, h, w, b)`, and the gradients of the first one's squares."""
    new, block = Arrays(dtype=dtype), Function(function)
    block.hybridize(hybridize)
    inputs = new(steps, ROWS, WIDTH), new(ROWS, WIDTH), new(WIDTH, WIDTH), new(WIDTH)
    with autograd.record():
        results = block(*inputs)
        results = results if isinstance(results, tuple | list) else [results]
        loss = np.square(results[0]).sum()
    loss.backward()
    return [x.asnumpy() for x in (*results, *(x.grad for x in inputs))]


def dense(x, w, b):
    return npx.fully_connected(x, w, b, num_hidden=WIDTH, no_bias=False)


def recurrence(x, h, w, b):
    for step in x:
        h = np.tanh(dense(step, w, b) + h @ w.T)
    return h


def attending(x, h, w, b):
    memory, outputs = x.swapaxes(0, 1), []
    for step in np.split(x, len(x)):
        weights = npx.softmax(npx.batch_dot(memory, np.expand_dims(h, 2)), axis=1)
        h = np.tanh(dense((weights * memory).sum(1) + step[0], w, b))
        outputs.append(h @ w)
    return np.concatenate(outputs, axis=1), h


def both_ways(x, h, w, b):
    halves = []
    for steps in (range(len(x)), reversed(range(len(x)))):
        states = [h]
        for t in steps:
            states.append(np.tanh(states[-1] @ w + x[t]))
        halves.append(states[1:])
    return np.stack([a * c for a, c in zip(halves[0], halves[1][::-1], strict=True)], axis=-1)


def with_numbers(x, h, w, b):
    for t in range(len(x)):
        h = (h * (0.5 + 1 / (t + 2)) + t % 3) * 0.5 + b
    return h


def dropping(x, h, w, b):
    for step in x:
        h = npx.dropout(np.tanh(h @ w + step), p=0.25) + np.random.normal(size=h.shape)
    return h


def looking_back(x, h, w, b):
    states = [h, x[0], x[1]]
    for _ in x:
        states.append(np.tanh(states[-3] @ w - states[-1]))
    return mx.nd.add_n(*(state.as_nd_ndarray() for state in states)).as_np_ndarray()


def forecasting(x, h, w, b):
    past = x[:5]
    for _ in x:
        sample = np.tanh(past[-1] @ w + past[-4:-2].mean(0)) + np.random.normal(size=h.shape)
        past = np.concatenate([past, np.expand_dims(sample, 0)])
    return past


def generating(x, h, w, b):
    tokens = []
    for _ in x:
        tokens.append(h.argmax(1))
        h = np.tanh(dense(h + npx.embedding(tokens[-1], w, WIDTH, WIDTH), w, b))
    return h, np.stack(tokens)


def nested(x, h, w, b):
    for step in x:
        h = h + step
        for _ in range(FEWEST_STEPS):
            h = np.tanh(dense(h, w, b))
    return h


def pausing(x, h, w, b):
    for step in x:
        with autograd.pause():
            fixed = dense(h, w, b)
        h = np.tanh(fixed + step + h.detach() @ w + h * b)
    return h


LOOPS = [recurrence, attending, both_ways, with_numbers, dropping, looking_back, forecasting]
LOOPS += [generating, nested, pausing]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("function", LOOPS)
def test_a_longer_loop_is_the_same_program(fused_as_plain, function, hybridize):
    short = fused_as_plain(trained, function, STEPS, hybridize)
    assert scans(short)
    if hybridize:
        assert len(fused_as_plain(trained, function, STEPS + 5, hybridize).nodes) == len(
            short.nodes
        )


def stacked():
    cell = rnn.HybridSequentialRNNCell()
    for each in (rnn.LSTMCell(WIDTH), rnn.DropoutCell(0.25), rnn.ResidualCell(rnn.GRUCell(WIDTH))):
        cell.add(each)
    return cell


CELLS = {
    "lstm": lambda: rnn.LSTMCell(WIDTH),
    "stacked": stacked,
    "bidirectional": lambda: rnn.BidirectionalCell(rnn.GRUCell(WIDTH), rnn.RNNCell(WIDTH)),
    "zoneout": lambda: rnn.ZoneoutCell(rnn.RNNCell(WIDTH), 0.25, 0.25),
}


@pytest.mark.parametrize("how", ["imperative", "hybridized cell", "hybridized loop", "lengths"])
@pytest.mark.parametrize("name", CELLS)
def test_an_unrolled_cell(fused_as_plain, name, how):
    def run():
        x, cell = Arrays()(ROWS, 2 * STEPS, WIDTH), CELLS[name]()
        lengths = np.array([3, 2 * STEPS, 9]) if how == "lengths" else None
        block = Function(lambda x: cell.unroll(2 * STEPS, x, None, "NTC", True, lengths)[0])
        block.cell = cell
        block.initialize(mx.init.Normal(0.5))
        block(x).wait_to_read()
        {"hybridized cell": cell, "hybridized loop": block}.get(how, nn.Identity()).hybridize()
        with autograd.record():
            y = block(x)
        y.backward()
        gradients = [x.grad, *(p.grad() for p in cell.collect_params().values())]
        return [x.asnumpy() for x in (y, *gradients)]

    graph = fused_as_plain(run)
    assert scans(graph)
    assert len(graph.nodes) < 5 * STEPS * len(scans(graph))


def test_products_leave_the_loop_as_far_as_they_can(fused_as_plain):
    (step,) = scans(fused_as_plain(trained, recurrence))
    assert [node.op.name for node in step.graph.nodes].count("_linear_on_cpu") == 1
    assert len(step.products) == 1


def test_a_convolution_is_prepacked_before_the_loop(fused_as_plain):
    def run():
        new = Arrays()
        h, weight = new(1, 16, 6, 6), new(16, 16, 3, 3)
        for _ in range(STEPS):
            y = npx.convolution(h, weight, kernel=(3, 3), pad=(1, 1), num_filter=16, no_bias=True)
            h = np.tanh(y / 10)
        return [h.asnumpy()]

    graph = fused_as_plain(run)
    assert any(node.op.prepacks for node in graph.nodes)
    assert not any(node.op.prepacks for node in scans(graph)[0].graph.nodes)


def test_separate_arrays_are_steps_too(fused_as_plain):
    def run():
        new = Arrays()
        steps = [new(ROWS, WIDTH) for _ in range(STEPS)]
        with autograd.record():
            h = recurrence(steps, new(ROWS, WIDTH), new(WIDTH, WIDTH), new(WIDTH))
        h.backward()
        return [x.grad.asnumpy() for x in new.made]

    assert scans(fused_as_plain(run))


def test_layers_with_their_own_weights_stay_apart(fused_as_plain):
    def run():
        new = Arrays()
        h = new(ROWS, WIDTH)
        for _ in range(STEPS):
            h = np.tanh(h @ new(WIDTH, WIDTH).T)
        return [h.asnumpy()]

    assert not scans(fused_as_plain(run))


def test_a_value_that_no_gradient_reaches_sends_none_back(fused_as_plain):
    def watching(x, h, w, b):
        norms = []
        for step in x:
            h = np.tanh(h @ w + step)
            norms.append(np.sqrt(h - h))  # whose slope is infinite
        return h, np.stack(norms)

    assert scans(fused_as_plain(trained, watching))


def test_gradients_are_given_for_states_on_the_way(fused_as_plain):
    def run():
        new = Arrays()
        x, h, w, b = new(STEPS, ROWS, WIDTH), new(ROWS, WIDTH), new(WIDTH, WIDTH), new(WIDTH)
        with autograd.record():
            middle = recurrence(x, h, w, b)
            middle.attach_grad()
            last = recurrence(x, middle, w, b)
        last.backward()
        return [x.grad.asnumpy() for x in (middle, *new.made)]

    assert len(scans(fused_as_plain(run))) == 2


def test_results_and_gradients_are_rounded_as_in_the_plain_graph(fused_as_plain):
    def cancelling(x, h, w, b):
        total = np.zeros_like(h)
        for t in range(len(x)):
            total = total + x[0] * h * (-1.0) ** t * x[1]
        return total + 1

    def run():
        total, _, to_h, *_ = trained(cancelling)
        assert (total == 1).all()
        assert not to_h.any()
        return [total]

    assert scans(fused_as_plain(run))


def test_gradients_in_half_precision_do_not_stall():
    x, w = np.ones(2, "float16"), np.ones(2, "float16")
    w.attach_grad()
    with in_tier(Tier.FUSED):
        with autograd.record():
            for _ in range(2100):
                x = x * w
        x.backward()
        assert w.grad.tolist() == [2100, 2100]


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_failed_check_names_its_line_and_value(hybridize):
    def drawing(h, scales):
        for scale in np.split(scales + 0, len(scales)):
            h = np.tanh(h + np.random.normal(0, scale))
        return h

    block, scales = Function(drawing), np.array([1.0] * STEPS + [-7, -9, 1])
    block.hybridize(hybridize)
    with in_tier(Tier.FUSED), pytest.raises(mx.MXNetError, match=r"(?s)-7\..*test_rolling.py"):
        block(np.ones(2), scales).asnumpy()


def test_running_statistics_move_in_each_step(fused_as_plain):
    def run():
        x, norm = Arrays()(STEPS, ROWS, WIDTH), nn.BatchNorm(in_channels=WIDTH)
        norm.initialize()
        with autograd.record():
            total = sum(norm(step) ** 3 for step in x)
        total.backward()
        return [y.asnumpy() for y in (total, x.grad, norm.gamma.grad(), norm.running_var.data())]

    assert scans(fused_as_plain(run))


def test_accelerators_get_loops_without_kernels(fused_as_plain, monkeypatch):
    monkeypatch.setattr(fused, "lower", lambda graph, platform: lowering.lower(graph, "gpu"))
    (step,) = scans(fused_as_plain(trained, recurrence))
    assert not any(node.op.name.endswith("_on_cpu") for node in step.graph.nodes)


def test_what_is_left_after_rolling():
    labels = ["start", *["a", *"bc" * 20, "d"] * 15, "end", *"e" * 3]
    assert "".join(labels[i] for i in left_after_rolling(labels)) == "startabcdendeee"


class RandomLoops:
    """Loops of random operators on what this step and earlier ones made, with irregular steps."""

    def __init__(self, seed):
        self.dice, self.new = random.Random(seed), Arrays(seed)
        self.weights = [(self.new(WIDTH, WIDTH), self.new(WIDTH)) for _ in range(2)]

    def operator(self):
        w, b = self.dice.choice(self.weights)

        def paused(x, y, t):
            with autograd.pause():
                return x @ w + y

        return self.dice.choice(
            [
                lambda x, y, t: dense(x, w, b),
                lambda x, y, t: x @ w.T + b,
                lambda x, y, t: np.tanh(x + y),
                lambda x, y, t: npx.sigmoid(x) * y,
                lambda x, y, t: x * (1 / (t + 1)) - y,
                lambda x, y, t: npx.dropout(x, p=0.25),
                lambda x, y, t: npx.softmax(x),
                lambda x, y, t: np.split(np.concatenate([x, y], 1), 2, 1)[t == 1],
                lambda x, y, t: np.where(x > 0, y, b),
                paused,
            ]
        )

    def loop(self, earlier):
        dice, size = self.dice, self.dice.randint(2, 7)
        x = self.new(len(earlier), ROWS, WIDTH)
        given = dice.choice([x, earlier, earlier[::-1], [self.new(ROWS, WIDTH) for _ in earlier]])
        fixed, odd = dice.choice(earlier), dice.choice([None, None, 0, 1, len(earlier) - 1])
        # Each operand is so many values back, counting this step's input and the fixed one.
        back = [1, 1, 2, 3, size + 2, size + 3, 2 * size + 4]
        body = [(self.operator(), dice.choice(back), dice.choice(back)) for _ in range(size)]
        values = [dice.choice(earlier) for _ in range(2 * size + 4)]
        for t, step in enumerate(given):
            values += fixed, step
            for operator, i, j in body:
                values.append(operator(values[-i], values[-j - (t == odd)], t))
        return values[-1 - dice.randrange(2) :: -size - 2][: len(earlier)][::-1]

    def run(self):
        with autograd.record():
            steps = list(self.new(self.dice.randint(STEPS, 2 * STEPS), ROWS, WIDTH))
            read = []
            for _ in range(self.dice.randint(1, 3)):
                steps = self.loop(steps)
                ways = [np.stack, np.concatenate, sum, lambda x: x[-1], lambda x: x[3] * x[7]]
                read.append(self.dice.choice(ways)(steps))
            loss = sum(np.sin(x).sum() for x in read[self.dice.randrange(len(read)) :])
            loss = loss + self.new(1).sum()
        loss.backward()
        return [x.asnumpy() for x in (*read, *(x.grad for x in self.new.made))]


@pytest.mark.parametrize("group", range(2 * SEEDS))
def test_random_loops(fused_as_plain, group):
    seeds = range(3 * group, 3 * group + 3)
    graphs = [fused_as_plain(lambda seed: RandomLoops(seed).run(), seed) for seed in seeds]
    assert any(map(scans, graphs))  # a loop with no product and no carried value needs none
