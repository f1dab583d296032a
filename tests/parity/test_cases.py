"""Every case, in every mode, against MXNet: as recorded, or live if PARITY_LIVE is set."""

import contextlib

import numpy as onp
import pytest

import gluonish
from tests.parity import kit
from tests.parity.comparing import assert_close, compare, expected_results

CASES = [
    pytest.param(topic, case, dialect, id=f"{topic}-{case.name}-{dialect}")
    for topic in kit.topics()
    for case in kit.load(topic).values()
    for dialect in case.dialects
]
MODES = {"imperative": (False, False), "naive": (False, True), "hybridized": (True, False)}


def check_against_finite_differences(case, dialect):
    """Compare the gradient, in float64, with the slope along a random direction of each input."""
    varied = case.varied()
    data = [x.astype("float64") if x.dtype.kind == "f" else x for x in case.data()]
    results = case.run(dialect, data=data)

    def weighted_sum(position, shift):
        moved = [onp.asarray(x + shift) if i == position else x for i, x in enumerate(data)]
        outputs = case.run(dialect, data=moved, with_grad=False)
        floats = {k: v for k, (kind, v) in outputs.items() if kind in ("np", "nd")}
        floats = {k: v for k, v in floats.items() if v.dtype.kind == "f"}
        return sum((v * kit.head_gradient(k, v)).sum(dtype="float64") for k, v in floats.items())

    is_double = all(v.dtype != "float32" for kind, v in results.values() if kind != "text")
    step, tolerance = (1e-6, 1e-5) if is_double else (1e-2, 1e-2)
    for i in varied:
        direction = onp.random.default_rng(i).uniform(-1, 1, data[i].shape)
        rise = weighted_sum(i, step * direction) - weighted_sum(i, -step * direction)
        slope = (results[f"grad[{i}]"][1] * direction).sum()
        assert_close(slope, rise / (2 * step), tolerance, f"finite differences of input {i}")


@pytest.mark.parametrize(("topic", "case", "dialect"), CASES)
def test_case(topic, case, dialect):
    expected, summarize = expected_results(topic, case, dialect)
    is_main_dialect = dialect == case.dialects[0]
    for mode, (hybridize, naive) in MODES.items():
        if (hybridize and not case.hybrid) or (mode != "imperative" and not is_main_dialect):
            continue
        gluonish.set_dialect(dialect)
        with gluonish.engine.naive() if naive else contextlib.nullcontext():
            compare(case, case.run(dialect, hybridize), expected, summarize, mode)
    if case.kind == "function" and case.grad and case.smooth and is_main_dialect:
        check_against_finite_differences(case, dialect)
