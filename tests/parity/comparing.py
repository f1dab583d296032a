"""What a case should give, and whether it did."""

import os

import numpy as onp

from tests.parity import kit, record


def expected_results(topic, case, dialect):
    """For each result, its text or ``[kind, dtype, shape, numbers]``; and what makes such numbers."""
    if case.reference is not None:
        results = kit.leaves(case.reference(*case.data()))
        return {k: [None, None, onp.shape(v), onp.ravel(v)] for k, v in results.items()}, onp.ravel
    if "PARITY_LIVE" not in os.environ:
        return record.recall(dialect, topic, case.name), record.digest
    return {
        path: value if kind == "text" else [kind, value.dtype.name, value.shape, value.ravel()]
        for path, (kind, value) in record.ask(dialect, topic)[case.name].items()
    }, onp.ravel


def assert_close(got, wanted, tolerance, where):
    """Equal within ``tolerance`` of the largest finite element, or of 1 if that is larger."""
    got, wanted = onp.asarray(got, "float64"), onp.asarray(wanted, "float64")
    scale = onp.abs(wanted[onp.isfinite(wanted)]).max(initial=1)
    onp.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * scale, err_msg=where)


def compare(case, results, expected, summarize, mode):
    if case.kind == "error":
        assert expected["raises"].split()[0] in results["raises"][1].split()
        return
    if case.reference is not None or not case.oracle_grad:
        results = {path: result for path, result in results.items() if path.startswith("out")}
    assert results.keys() == expected.keys(), mode
    for path, (kind, value) in results.items():
        where = f"{path}, {mode}"
        if kind == "text" or isinstance(expected[path], str):
            assert value == expected[path], where
            continue
        wanted_kind, dtype, shape, numbers = expected[path]
        assert value.shape == tuple(shape), where
        if wanted_kind is not None:
            assert (kind, value.dtype.name) == (wanted_kind, dtype), where
        tolerance = max(case.tolerance, 4e-3) if value.dtype == "float16" else case.tolerance
        is_exact = value.dtype.kind in "biu"
        assert_close(summarize(value), numbers, 1e-12 if is_exact else tolerance, where)
