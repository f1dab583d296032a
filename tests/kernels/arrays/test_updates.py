"""The optimizers' kernels, against the plain operator."""

import functools

import numpy as np
import pytest

from gluonish._ops.updates import batch, rules
from gluonish._passes.tuned.updates import update_on_cpu
from tests.kernels.support import SEEDS, assert_close, normal, plainly, spoilt

SHARED = {"beta1": 0.8, "beta2": 0.9, "epsilon": 1e-3, "rescale_grad": 0.5, "clip_gradient": 0.7}
OWN = ("lr", "wd", "c1", "c2")
SHAPES = [(1,), (3,), (7, 5), (64,), (33, 3, 3), (130, 257), (70_001,)]


def adam(random, shapes, lazy=(), live=()):
    """A plan and its inputs. The first number in `live` differs from one parameter to the next."""
    kinds = tuple(batch.ParameterInputs(i in lazy, False, 2) for i in range(len(shapes)))
    plan = batch.plan(rules.adam, (("legacy", False),), kinds, tuple(SHARED), OWN, tuple(live))
    own = random.uniform(0.1, 0.9, len(OWN) * len(shapes))
    arrays = [np.array([*SHARED.values(), *own, 0], "float32")]
    arrays += [np.array(live[name], "float32", ndmin=1) for name in live]
    for i, shape in enumerate(shapes):
        if i in lazy:
            rows = np.flatnonzero(random.random(shape[0]) < 0.4)
            rows = np.append(rows, [shape[0]] * 3).astype("int32")  # padding
            arrays += normal(random, len(rows), *shape[1:]), rows
        else:
            arrays.append(spoilt(random, normal(random, *shape)))
        arrays += normal(random, *shape), normal(random, *shape), normal(random, *shape) ** 2
    return plan, arrays


def check(plan, arrays):
    got = update_on_cpu(*arrays, None, plan=plan)
    assert_close(got, plainly(functools.partial(batch.update, plan=plan), *arrays), 1e-6)
    return got


def test_any_number_of_any_shapes_is_one_kernel(processor, guards):
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        check(*adam(random, [SHAPES[i] for i in random.integers(7, size=1 + 5 * seed % 11)]))
    assert len(guards) == 1


def test_lazy_rows_among_dense_arrays(processor):
    check(*adam(np.random.default_rng(0), [(900, 35), (5,), (20,), (9, 2, 8)], lazy=(0, 2, 3)))


@pytest.mark.parametrize("proceed", [1, 0, np.nan])
def test_numbers_that_are_arrays(guards, proceed):
    live = {"clip_weights": [0.5, 1.5], batch.LOSS_SCALE: 4, batch.PROCEED: proceed}
    plan, arrays = adam(np.random.default_rng(1), [(19,), (6, 4)], lazy=(1,), live=live)
    pairs = zip(check(plan, arrays), plan.writes, strict=True)
    assert all(np.array_equal(x, arrays[i]) for x, i in pairs) == (proceed != 1)
