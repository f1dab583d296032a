"""Seeded random programs give the same results deferred, under NaiveEngine and in plain NumPy."""

import contextlib
import random

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, np

SHAPE = (4, 3)
# Smooth steps from (x, y) to an array of x's shape, written for either library.
STEPS = [
    lambda xp, x, y: xp.tanh(x) * y,
    lambda xp, x, y: x - 0.5 * y,
    lambda xp, x, y: xp.sin(x * x) + y[-1],
    lambda xp, x, y: x[::-1] * y.mean(),
    lambda xp, x, y: xp.concatenate([x[1:], y[:1]]),
]


class Model:
    """NumPy, copying wherever MXNet copies, with gradients by the complex step."""

    xp = onp

    def array(self, values):
        return onp.array(values, "float64")

    def scattered(self, x, key):
        return x[key].copy()

    def reshaped(self, x):
        return x.reshape(-1).reshape(x.shape).copy()

    def detached(self, x):
        return x[...]

    def read(self, x):
        return x.copy()

    def gradient(self, x, y, steps, read_after):
        def total(x):
            result = x
            for step in steps:
                result = step(onp, result, x * y)
            return result.sum()

        nudges = 1e-20j * onp.eye(x.size).reshape(-1, *x.shape)
        return onp.array([total(x + nudge).imag / 1e-20 for nudge in nudges]).reshape(x.shape)


class Gluonish:
    xp = np

    def array(self, values):
        return np.array(values, dtype="float64")

    def scattered(self, x, key):
        return x[key]

    def reshaped(self, x):
        return x.reshape(-1).reshape(x.shape)

    def detached(self, x):
        return x.detach()

    def read(self, x):
        return x.asnumpy()

    def gradient(self, x, y, steps, read_after):
        constant, variable = y.detach(), x.detach()
        variable.attach_grad()
        with autograd.record():
            result = variable
            for i, step in enumerate(steps):
                result = step(np, result, variable * constant)
                if i == read_after:
                    result.wait_to_read()
        result.backward()
        return variable.grad


def run_statement(library, dice, whole, views, seen):
    x, y, slot = dice.choice(whole), dice.choice(whole), dice.randrange(len(whole))
    row, view = dice.randrange(-4, 4), dice.choice(views)
    match dice.randrange(12):
        case 0:
            whole[slot] = dice.choice(STEPS)(library.xp, x, y)
        case 1:
            views[slot] = dice.choice([x[row], x[1:3], x[1:][1], x[row, 1:], x[None, 2:]])
        case 2:
            key = dice.choice([onp.s_[::2], onp.s_[:, 1], onp.s_[[0, 2]]])
            views[slot] = library.scattered(x, key)
        case 3:
            whole[slot] = dice.choice([x.copy(), library.reshaped(x)])
        case 4:
            whole[slot] = dice.choice([x[:], library.detached(x)])
        case 5:
            x[row] = y[dice.randrange(4)] * 0.5
        case 6:
            x[dice.choice([onp.s_[::-2], onp.s_[:, 1:], onp.s_[[3, 0], [1, 2]]])] = dice.random()
        case 7:
            x *= library.xp.cos(y)
        case 8:
            view += dice.random()
        case 9:
            view[...] = library.xp.sin(view)
        case 10:
            seen.append(library.read(dice.choice([x, view])))
        case 11:
            steps = dice.choices(STEPS, k=3)
            x -= 0.1 * library.xp.tanh(library.gradient(x, y, steps, dice.randrange(6)))


def run_program(library, seed, length, repeats):
    start = onp.random.default_rng(seed).uniform(-1, 1, (3, *SHAPE))
    whole = [library.array(values) for values in start]
    views, seen = [x[1] for x in whole], []
    for _ in range(repeats):
        dice = random.Random(seed)
        for _ in range(length):
            run_statement(library, dice, whole, views, seen)
        seen.append(library.read(whole[0]))
    return [*seen, *map(library.read, whole + views)]


def check(seed, length, repeats):
    expected = run_program(Model(), seed, length, repeats)
    for engine in (contextlib.nullcontext(), mx.engine.naive()):
        with engine:
            results = run_program(Gluonish(), seed, length, repeats)
        for got, wanted in zip(results, expected, strict=True):
            onp.testing.assert_allclose(got, wanted, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_programs_run_once(seed):
    check(seed, length=40, repeats=1)


@pytest.mark.parametrize("seed", range(100, 108))
def test_programs_that_repeat_until_they_are_fused(seed, counted, impatient):
    mx.engine.clear_cache()
    check(seed, length=14, repeats=6)
    assert counted("fused_runs") > 0
    assert counted("fused_failures") == 0
