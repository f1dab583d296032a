"""Results share memory and are overwritten in place, but no seeded random program can tell.

Each statement is written for a pair: an array, and the NumPy array that it must equal.
"""

import io
import pickle
import random

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np

# Squares of float32 on each side of the sizes from which an array is overwritten, borrowed from JAX
# and written in a program of its own.
SIDES = [8, 96, 264, 368]
# Those that the first tier may answer with a view, and some that it cannot.
COPIES = [
    lambda xp, x, y: x.T,
    lambda xp, x, y: x.T.T,
    lambda xp, x, y: x.copy(),
    lambda xp, x, y: x.astype("float32"),
    lambda xp, x, y: x.T.reshape(-1).reshape(x.shape),
    lambda xp, x, y: xp.flip(x, 0),
    lambda xp, x, y: xp.broadcast_to(x[1], x.shape),
    lambda xp, x, y: xp.split(xp.concatenate([x, y]), 2)[1],
    lambda xp, x, y: xp.split(xp.concatenate([x, y], 1), 2, 1)[0],
    lambda xp, x, y: xp.stack([x])[0],
    lambda xp, x, y: xp.zeros_like(x),
    lambda xp, x, y: x * 1,
    lambda xp, x, y: xp.sin(x + y.T),
]
KEYS = [2, onp.s_[1:3], onp.s_[:, 1], onp.s_[::-2], onp.s_[[3, 0], [1, 2]], onp.s_[[5, 1]], ...]


class Recorder(gluon.HybridBlock):
    """It writes to an array of its own, and to its input."""

    def __init__(self, memory):
        super().__init__()
        self.memory = memory

    def forward(self, x):
        before = self.memory.copy()
        self.memory[1] = x[0]
        x[2] = 0.25
        return before, x.T


class Program:
    def __init__(self, side, seed):
        rng = onp.random.default_rng(seed)
        a, b, memory, *rest = rng.uniform(-1, 1, (6, side, side)).astype("float32")
        self.parameters = [gluon.Parameter(name, shape=a.shape) for name in "ab"]
        self.parameters[1].grad_req = "add"
        for parameter, values in zip(self.parameters, (a, b), strict=True):
            parameter.initialize()
            parameter.set_data(np.array(values))
        self.trainer = gluon.Trainer(
            self.parameters, "sgd", {"learning_rate": 0.1, "momentum": 0.5}
        )
        self.weights = [(p.data(), x) for p, x in zip(self.parameters, (a, b), strict=True)]
        self.grads = [(p.grad(), onp.zeros_like(a)) for p in self.parameters]
        self.momenta = onp.zeros((2, *a.shape), "float32")
        self.memory = np.array(memory), memory
        self.block = Recorder(self.memory[0])
        self.block.hybridize()
        self.free = [(np.array(x), x) for x in rest]
        self.views = [(x[1:], twin[1:]) for x, twin in self.free]
        self.kept = []

    def pairs(self):
        return [*self.free, *self.weights, *self.grads, self.memory]

    def pick(self, dice):
        return dice.choice(self.pairs())

    def copy(self, dice):
        (x, a), (y, b), function = self.pick(dice), self.pick(dice), dice.choice(COPIES)
        self.free[dice.randrange(3)] = function(np, x, y), function(onp, a, b).copy()

    def view(self, dice):
        (x, a), key = self.pick(dice), dice.choice([3, onp.s_[1:], onp.s_[:]])
        self.views[dice.randrange(3)] = x.detach()[key], a[key]

    def write(self, dice):
        (x, a), key, number = self.pick(dice), dice.choice(KEYS), dice.random()
        x[key] = a[key] = number

    def write_from_another(self, dice):
        (x, a), (y, b), key = self.pick(dice), self.pick(dice), dice.choice(KEYS)
        x[key], a[key] = y.T[key], b.T[key].copy()

    def write_to_view(self, dice):
        x, a = dice.choice(self.views)
        x[1] = a[1] = dice.random()
        x *= 0.5
        a *= 0.5

    def fail_to_write(self, dice):
        x, _ = self.pick(dice)
        with pytest.raises(IndexError):
            x[off_the_axis()] = 7
            mx.waitall()

    def read_and_change(self, dice):
        x, a = dice.choice([self.pick(dice), *self.views])
        data = x.asnumpy()
        assert data.flags.c_contiguous
        self.kept.append((data.copy(), a.copy()))
        data[...] = 9

    def hand_out(self, dice):
        x, a = self.pick(dice)
        give = dice.choice([onp.from_dlpack, pickled, saved, uncopied, lambda x: x.asjax()])
        self.kept.append((give(x), a.copy()))

    def call_block(self, dice):
        (x, a), memory = dice.choice(self.free), self.memory[1]
        before, turned = self.block(x)
        self.free[0] = before, memory.copy()
        memory[1] = a[0]
        a[2] = 0.25
        self.free[1] = turned, a.T.copy()

    def differentiate(self, dice):
        (x, a), (first, _), (second, _) = self.pick(dice), *self.weights
        (_, written), (_, added) = self.grads
        seed, passes = a.copy(), dice.choice([1, 2])
        with autograd.record():
            total = (first + second).T
            if dice.random() < 0.5:
                total.wait_to_read()
        head = x.copy()
        for left in reversed(range(passes)):
            total.backward(head, retain_graph=left > 0)
        written[...] = seed.T
        added += passes * seed.T
        self.free[dice.randrange(3)] = head, seed

    def clip(self, dice):
        arrays, twins = zip(*dice.choice([self.grads, self.free[:1]]), strict=True)
        gluon.utils.clip_global_norm(list(arrays), 3.0, check_isfinite=dice.random() < 0.5)
        norm = onp.sqrt(sum(onp.square(a, dtype="float64").sum() for a in twins))
        for a in twins:
            a *= min(1, 3 / (norm + 1e-8))

    def step(self, dice):
        self.differentiate(dice)
        self.trainer.step(1)
        for (_, w), (_, grad), momentum in zip(self.weights, self.grads, self.momenta, strict=True):
            momentum[...] = 0.5 * momentum - 0.1 * grad
            w += momentum

    def fail_to_step(self, dice):
        self.differentiate(dice)
        with pytest.raises(IndexError):
            lost = self.pick(dice)[0][off_the_axis()]
            self.trainer.step(1)
            lost.wait_to_read()

    def wait(self, dice):
        mx.waitall()

    STATEMENTS = (
        *(copy, copy, copy, view, write, write, write_from_another, write_to_view, fail_to_write),
        *(
            read_and_change,
            hand_out,
            call_block,
            differentiate,
            clip,
            step,
            step,
            fail_to_step,
            wait,
        ),
    )


def off_the_axis():
    """Positions that are found to be bad only when the program runs."""
    return np.array([0, 1], dtype="int32") * 1000


def pickled(x):
    return pickle.loads(pickle.dumps(x))


def saved(x):
    file = io.BytesIO()
    onp.save(file, x)
    return onp.load(io.BytesIO(file.getvalue()))


def uncopied(x):
    return x.__array__(copy=False)


def check(seed, side, length, repeats):
    program = Program(side, seed)
    for _ in range(repeats):
        dice = random.Random(seed)
        for _ in range(length):
            dice.choice(Program.STATEMENTS)(program, dice)
        mx.waitall()
    for got, expected in [*program.pairs(), *program.views, *program.kept]:
        got = onp.asarray(got)
        assert onp.abs(got - expected).max() <= 1e-4 * max(1, onp.abs(expected).max())


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("seed", range(6))
def test_programs_in_the_first_tier(seed, side):
    check(seed, side, length=60, repeats=1)


@pytest.mark.parametrize("side", SIDES[1:])
@pytest.mark.parametrize("seed", range(100, 102))
def test_programs_that_cross_between_the_tiers(seed, side, counted, impatient):
    mx.engine.clear_cache()
    check(seed, side, length=20, repeats=4)
    assert counted("fused_runs") > 0
