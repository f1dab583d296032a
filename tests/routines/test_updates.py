import numpy as np
import pytest

from gluonish._ops import reductions
from gluonish._ops.updates import batch, rules, scaling
from tests.routines.support import check

SHAPES = (9, 5), (37,), (2, 3, 70)
NUMBERS = {"rescale_grad": 0.5, "beta1": 0.9, "beta2": 0.99, "epsilon": 1e-3, "momentum": 0.8}
RULES = {
    "sgd": (rules.sgd, (), 1),
    "adam": (rules.adam, (("legacy", True),), 2),
    "lamb": (rules.lamb, (), 2),
    "lars": (rules.lars, (), 1),
    "sgld": (rules.sgld, (), 0),
}


def uniform(*shape, seed=0, dtype="float32"):
    return np.random.default_rng(seed).uniform(0.1, 1, shape).astype(dtype)


@pytest.mark.filterwarnings("ignore:overflow")  # of random bits; the engine silences NumPy
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
@pytest.mark.parametrize(("rule", "flags", "states"), RULES.values(), ids=RULES)
def test_an_update_of_dense_and_lazy_parameters(rule, flags, states, dtype):
    has_master, wide = dtype == "float16", "float64" if dtype == "float64" else "float32"
    kinds, arrays = [], []
    for i, shape in enumerate(SHAPES):
        kinds.append(batch.ParameterInputs(i == 0, has_master, states))
        lazy = [uniform(4, 5, dtype=dtype), np.array([1, 2, 8, 9])]
        arrays += [uniform(*shape, dtype=dtype)] if i else lazy
        arrays.append(uniform(*shape, seed=1, dtype=dtype))
        arrays += [uniform(*shape, seed=2 + n, dtype=wide) for n in range(has_master + states)]
    shared, own = {**NUMBERS, "eta": 0.1, "is_scaled": 1}, {"lr": [0.1, 0.2, 0.3]}
    plan = batch.plan(rule, flags, tuple(kinds), tuple(shared), tuple(own), ("wd", batch.PROCEED))
    table = np.array([*shared.values(), *own["lr"], 0], wide)
    live = uniform(3), np.array(True)
    check(batch.update, table, *live, *arrays, plan=plan, tolerance=2e-3 if has_master else 1e-5)


@pytest.mark.parametrize(
    ("rule", "flags", "states"),
    [RULES["lamb"], RULES["lars"], (rules.lans, (), 2), (rules.lans, (("fused", False),), 2)],
)
def test_rules_that_take_norms_run_in_place_on_kernels(rule, flags, states):
    shapes = *SHAPES, (300, 301), (1,)
    arrays = [uniform(*shape, seed=n) for shape in shapes for n in range(2 + states)]
    kinds = (batch.ParameterInputs(False, False, states),) * len(shapes)
    shared = {"lr": -0.1, **NUMBERS, "wd": 0.2, "eta": 0.5, "is_scaled": 1, "c1": 0.3}
    plan = batch.plan(rule, flags, kinds, tuple(shared), (), ())
    table = np.array([*shared.values(), 0], "float32")
    assert check(batch.update, table, *arrays, plan=plan, tolerance=1e-5).overwrites


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int32"])
def test_sums_of_squares(dtype):
    arrays = [(9 * uniform(*shape)).astype(dtype) for shape in SHAPES]
    check(scaling.sum_of_squares, *arrays)
    check(reductions.multi_sum_sq, *arrays)


@pytest.mark.parametrize("divide", [False, True])
@pytest.mark.parametrize("factor", [1, 0.3])
def test_scale(factor, divide):
    arrays = [uniform(*shape) for shape in SHAPES]
    check(scaling.scale, np.array([factor], "float32"), *arrays, count=3, divide=divide)


@pytest.mark.parametrize("last", [1, np.inf, np.nan])
def test_all_finite(last):
    arrays = uniform(3, 4), np.array([2, last], "float16")
    check(scaling.all_finite, *arrays)
    for so_far in None, np.zeros(1, "float32"):
        check(reductions.all_finite, so_far, *arrays)
