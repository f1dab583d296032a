import json
import time

import jax
import pytest

import gluonish as mx
from gluonish import gluon, np, profiler
from gluonish.gluon import nn


@pytest.fixture(autouse=True)
def trace(tmp_path):
    """Gives a function that reads the configured file's events of one category."""
    path = tmp_path / "trace.json"
    profiler.set_config(filename=path)

    def read(category):
        return [x for x in json.loads(path.read_text())["traceEvents"] if x.get("cat") == category]

    read.path = path
    yield read
    profiler.set_config(filename=path)
    profiler.dump()
    profiler.dumps(reset=True)


def totals(**options):
    return json.loads(profiler.dumps(format="json", **options))


class Model(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Dense(8, in_units=4), nn.Dense(2, in_units=8)
        self.initialize()

    def forward(self, x):
        return self.head(self.body(x))


def test_blocks_and_operators_are_timed_only_while_it_runs(trace):
    net, call = Model(), gluon.Block.__call__
    profiler.set_state("run")
    net(np.ones((3, 4))).wait_to_read()
    profiler.pause()
    assert gluon.Block.__call__ is call
    net(np.ones((3, 4))).wait_to_read()
    profiler.resume()
    result = net(np.ones((3, 4)))
    profiler.set_state("stop")
    assert gluon.Block.__call__ is call and result.shape == (3, 2)
    body, head, whole, *_ = blocks = trace("block")
    assert [x["name"] for x in blocks] == ["Model.body (Dense)", "Model.head (Dense)", "Model"] * 2
    assert whole["ts"] <= body["ts"] <= head["ts"] <= whole["ts"] + whole["dur"]
    assert totals()["Time"]["operator"]["FullyConnected"]["Count"] == 4


def test_kernels_compiled_earlier_bear_their_blocks_names(trace, impatient):
    net, x = Model(), np.ones((3, 4))
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd")

    def step():
        with mx.autograd.record():
            loss = net(x) ** 2
        loss.backward()
        trainer.step(3)

    for _ in range(4):
        step()
    profiler.set_state("run")
    with profiler.scope("step"):
        step()
        mx.waitall()
    profiler.dump()
    kernels, (span,) = trace("kernel"), trace("scope")
    places = {(k["name"].split("/")[0], k["name"].endswith("(backward)")) for k in kernels}
    assert places >= {("body", False), ("head", False), ("head", True)}
    assert all(span["ts"] < k["ts"] < span["ts"] + span["dur"] for k in kernels)  # one clock
    assert totals()["Memory"]["device"]["Memory: cpu/0"]["Max"] >= 4 * (40 + 18) / 1000


def test_marks_and_their_table(trace):
    domain = profiler.Domain("data")
    counter, name = domain.new_counter("files", 9), 'a "task", #1'
    profiler.set_state("run")
    spans = [domain.new_task(name), domain.new_frame("frame"), profiler.Event("event")]
    for span in spans:
        span.start()
    time.sleep(0.01)
    for span in spans:
        span.stop()
    counter += 3
    counter.decrement(2)
    domain.new_marker("here").mark("thread")
    with profiler.scope("outer:"), profiler.scope("inner"), profiler.scope("alone", False):
        pass
    assert list(totals()["Time"]["scope"]) == ["outer", "outer:inner", "alone"]
    assert next(iter(totals(ascending=True)["Time"]["scope"])) == "alone"
    assert totals()["Counter"]["data"]["files"] == {"Count": 2, "Min": 10, "Max": 12, "Avg": 11}
    (row,) = [x for x in profiler.dumps(reset=True).splitlines() if x.startswith(name)]
    assert row.split()[3] == "1" and float(row.split()[4]) >= 10
    assert profiler.dumps() == ""
    profiler.dump()
    assert [x["name"] for x in trace("data")] == [name, "files", "files"]
    assert [x["s"] for x in trace("data,instant_marker")] == ["t"]
    assert len(trace("data,frame")) == len(trace("event")) == 1


def test_options_choose_what_is_recorded_and_when_it_is_written(trace):
    off = {"profile_api": False, "profile_imperative": False, "continuous_dump": False}
    for everything in (False, True):
        profiler.set_config(filename=trace.path, profile_all=everything, **off)
        profiler.set_state("run")
        Model()(np.ones((3, 4))).wait_to_read()
        profiler.set_state("stop")
        assert not trace.path.exists()
        assert {"block", "operator"} & set(totals()["Time"]) == (
            {"block", "operator"} if everything else set()
        )


@pytest.mark.parametrize("period", [None, 5])
def test_the_trace_is_written_while_it_runs(period, trace, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    profiler.set_config(filename=trace.path, dump_period=period)
    profiler.set_state("run")
    for now in (0.9, 1.1):
        assert not trace.path.exists()
        clock[0] = now * (period or 1)
        (np.ones(3) * 2).wait_to_read()
    assert trace("operator")


def test_mistakes(tmp_path):
    with pytest.raises(ValueError, match="'filename'"):
        profiler.set_config(file_name="x")
    with pytest.raises(NotImplementedError):
        profiler.set_state("run", profile_process="server")
    with pytest.raises(mx.MXNetError, match="call start"):
        profiler.Event("event").stop()
    with jax.profiler.trace(tmp_path), pytest.raises(mx.MXNetError, match="cannot start"):
        profiler.set_state("run")
