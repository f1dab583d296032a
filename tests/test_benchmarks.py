"""The benchmarks' arithmetic, tables and processes. Nothing here is timed."""

import math
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import gluonish as mx
from benchmarks import latency, operator_worker, operators, run, whole_programs
from benchmarks.operator_cases import ARRAYS, CONSTANTS, cases
from benchmarks.peers import MXNETS, PROGRAMS_FOLDER, Worker, WorkerError
from benchmarks.run import Result
from benchmarks.whole_programs import ABSENT, PROGRAMS, Comparison, Run


def test_speed_is_over_the_fastest_peer_and_memory_over_the_faster_mxnets():
    results = {
        "gluonish": Result(2, 300, 180),
        MXNETS[0]: Result(10, 100),
        MXNETS[1]: Result(8, 200, 100),
        "torch": Result(6, 50),
        "torch-compile": Result(3, 900),
        "jax": Result(1, 10),
    }
    assert run.ratios(results) == (1.5, 4, 1.5, 1.2)


def test_a_row_leaves_out_what_was_not_measured():
    results = {"gluonish": Result(0.002, 300), "torch": Result(0.005, 50)}
    row = run.row("tiny", ["gluonish", "torch", "onnxruntime"], results, math.inf)
    assert row == "| tiny | 2 | 5 |  | 2.50 |  |  |  |  |"


def test_the_worst_operator_comes_first_and_a_failure_fails_the_sweep(capsys):
    rows = [(x, x, 1, "family", (f"case {x}", "small", False)) for x in (0.5, math.nan, 8)]
    with pytest.raises(SystemExit, match="1 could not be compared"):
        operators.report(rows)
    output = capsys.readouterr().out
    assert output.index("case nan") < output.index("case 8") < output.index("case 0.5")
    assert "1 of 2 take over 1.5 times MXNet's time; the geometric mean is 2.00" in output


def test_operators_are_chosen_by_family_or_by_name():
    tasks = [task for _, task in operators.chosen(["lrn", "SHUFFLE(x"], ["large"])]
    assert tasks == [
        ("LRN(image, nsize=5)", "large", False),
        ("LRN(image, nsize=5)", "large", True),
        ("random.shuffle(x)", "large", False),
    ]


def test_every_array_of_the_sweep_is_used():
    used = {name for _, line, _ in cases() for name in compile(line, "", "eval").co_names}
    assert ARRAYS.keys() | CONSTANTS.keys() <= used


def test_every_operator_case_runs_forward():
    for _, expression, _ in cases():
        results = operator_worker.build(mx, expression, "small", backward=False)()
        assert all(np.isfinite(x.asnumpy()).all() for x in results), expression


def test_a_backward_case_computes_the_gradients():
    x, y = (operator_worker.values_of(mx.nd, name, "small") for name in "xy")
    results = operator_worker.build(mx, "x * y", "small", backward=True)()
    np.testing.assert_allclose([each.asnumpy() for each in results], [x * y, y, x], rtol=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_worker_is_suspended_between_answers_and_reports_its_failure():
    with Worker("gluonish", "operator_worker") as worker:
        assert worker.wait() == 0
        assert worker.ask('["x + y", "small", false]') > 0
        status, deadline = Path(f"/proc/{worker.process.pid}/status"), time.monotonic() + 30
        while "(stopped)" not in status.read_text():
            assert time.monotonic() < deadline
        with pytest.raises(WorkerError, match="'unheard_of' is not defined"):
            worker.ask('["unheard_of(x)", "small", false]')


def test_whole_programs_are_summed_up_by_geometric_mean_and_worst(capsys):
    def timed(*seconds):
        return Comparison("short", *(Run(x, "loss=0.5") for x in seconds))

    whole_programs.report([timed(4, 2, 8, 4), timed(8, math.nan, 1, 2)])
    assert capsys.readouterr().out.splitlines()[2:] == [
        "| short | 4.00 | 2.00 | 8.00 | 4.00 | 0.50 | 0.25 | 0.25 | 0.50 | agree, and repeat |",
        "| short | 8.00 |  | 1.00 | 2.00 | 8.00 |  | 8.00 | 4.00 | agree, and repeat |",
        "| **geometric mean** |  |  |  |  | 2.00 | 0.25 | 1.41 | 1.41 |  |",
        "| **worst** |  |  |  |  | 0.50 | 0.25 | 0.25 | 0.50 |  |",
    ]


@pytest.mark.parametrize(
    ("first", "again", "fault"),
    [
        ("steps=999 loss=0.5", None, "steps is 999 on gluonish, and 1000 on MXNet"),
        ("steps=1000 loss=0.6", None, "loss is 0.6 on gluonish, and 0.5 on MXNet"),
        ("steps=1000 loss=nan", None, "loss is nan"),
        ("steps=1000", None, "loss is nan"),
        ("steps=1000 loss=0.501", "steps=1000 loss=0.502", "second run printed something else"),
    ],
)
def test_other_work_or_other_results_fail_the_benchmark(first, again, fault, capsys):
    runs = (Run(1, x) for x in ("epoch 1\nsteps=1000 loss=0.5", "", first, again or first))
    with pytest.raises(SystemExit, match="results differ in: short"):
        whole_programs.report([Comparison("short", *runs)])
    assert fault in capsys.readouterr().out


def test_a_twin_in_pytorch_must_do_the_same_work():
    right, wrong = Run(1, "steps=1000 loss=0.5"), Run(1, "steps=900 loss=0.55")
    faults = Comparison("short", right, wrong, right, right).faults
    assert faults == ["steps is 900 on PyTorch, and 1000 on MXNet"]


def test_every_program_is_timed():
    scripts = {path.stem for path in PROGRAMS_FOLDER.glob("[!_]*.py")}
    assert scripts == {program.split()[0] for program in PROGRAMS}


def test_the_short_program_gives_mxnets_results_twice():
    mxnet = Run(1, "loss=0.1569 accuracy=0.960")
    assert not Comparison("short", mxnet, ABSENT, *whole_programs.on_gluonish("short")).faults


def test_the_worst_request_is_sought_after_the_first():
    row = latency.row("decoding", [9, 0.001, 0.008, 0.002], [0.001, 0.002, 0.002, 0.004])
    assert row == "| decoding | 2.00 | 2.00 | 4.00 | 3 | 1 |"
