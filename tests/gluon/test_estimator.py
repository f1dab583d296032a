import io
import math
import shutil
import signal
import struct
import sys
import threading
import types
from pathlib import Path

import numpy as np
import optax
import pytest

import gluonish as mx
from gluonish import gluon
from gluonish.gluon import nn
from gluonish.gluon.contrib import estimator as est
from tests.support import python

X = np.random.default_rng(0).normal(size=(14, 3)).astype("float32")
Y = (X[:, 0] > 0).astype("float32")
LOSS = "SoftmaxCrossEntropyLoss"


def loader(size=12, **options):
    return gluon.data.DataLoader(gluon.data.ArrayDataset(X[:size], Y[:size]), 4, **options)


def make(optimizer="adam", device=None, **options):
    net = nn.HybridSequential()
    net.add(nn.Dense(4), nn.Dropout(0.3), nn.Dense(2))
    net.initialize(device=device)
    trainer = gluon.Trainer(net.collect_params(), optimizer)
    return est.Estimator(net, gluon.loss.SoftmaxCrossEntropyLoss(), trainer=trainer, **options)


def weights(estimator):
    parameters = estimator.net.collect_params().values()
    return np.concatenate([x.list_data()[0].asnumpy().ravel() for x in parameters])


class Interrupted(BaseException):
    """Like Ctrl-C, which would end pytest."""


class Interrupt(est.BatchBegin):
    def __init__(self, after):
        self.left = after

    def batch_begin(self, estimator, **_):
        if self.left == 0:
            raise Interrupted
        self.left -= 1


class Decay(est.EpochBegin, est.BatchEnd):
    """Acts on both sides of a checkpoint, draws from NumPy, and has a state of its own."""

    priority, noise = 10, 0.0

    def epoch_begin(self, estimator):
        estimator.trainer.set_learning_rate(estimator.trainer.learning_rate * 0.9)

    def batch_end(self, estimator, **_):
        self.noise += np.random.rand() / 100
        estimator.trainer.set_learning_rate(estimator.trainer.learning_rate + self.noise)

    def state_dict(self):
        return {"noise": self.noise}


def run(folder, seed, *more, length=None, noisy=False, **options):
    mx.random.seed(seed)
    np.random.seed(seed)
    estimator = make(train_metrics=[gluon.metric.F1(), gluon.metric.Loss()])
    saver = est.CheckpointHandler(
        folder,
        monitor=estimator.val_metrics[1],
        max_checkpoints=2,
        resume_from_checkpoint=True,
        **options,
    )
    samples = gluon.data.ArrayDataset(X[:14], Y[:14])
    if noisy:  # in worker processes, with NumPy's generator
        samples = samples.transform_first(lambda x: x + np.random.rand())
    data = gluon.data.DataLoader(samples, 4, shuffle=True, last_batch="rollover", num_workers=1)
    estimator.fit(
        data, loader(8), event_handlers=[saver, Decay(), *more], **length or {"epochs": 3}
    )
    return estimator


def outcome(estimator, folder):
    numbers = np.concatenate([weights(estimator), *estimator.history.values()])
    return numbers, sorted(x.name for x in folder.iterdir())


def assert_same(estimator, folder, expected):
    numbers, names = outcome(estimator, folder)
    np.testing.assert_allclose(numbers, expected[0], atol=1e-5)
    assert names == expected[1]


@pytest.mark.parametrize(
    ("options", "interruptions"),
    [
        ({"batch_period": 1}, [1, 3, 5]),
        ({"batch_period": 3, "epoch_period": None, "noisy": True}, [4, 7]),
        ({"save_best": True}, [2, 8]),
        ({"batch_period": 2, "length": {"batches": 9}}, [6]),
    ],
)
def test_an_interrupted_run_resumes_to_the_same_result(tmp_path, options, interruptions):
    expected = outcome(run(tmp_path / "whole", 0, **options), tmp_path / "whole")
    for after in interruptions:
        folder = tmp_path / str(after)
        threads = threading.active_count()
        with pytest.raises(Interrupted) as kept:
            run(folder, 0, Interrupt(after), **options)
        assert threading.active_count() == threads, kept
        seed = 1 if any(folder.glob("*.resume")) else 0  # a checkpoint overrides the seed
        assert_same(run(folder, seed, **options), folder, expected)
    unsaved = int("epoch_period" in options)  # of the ten batches, once the run has finished
    assert_same(run(folder, 2, Interrupt(unsaved), **options), folder, expected)


KILLED = """
import os, signal
from tests.gluon.test_estimator import run

def fsync(file, calls=iter(range({0}, -1, -1))):
    if next(calls) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

os.fsync = fsync
run({1!r}, {2}, batch_period=2)
"""


def test_a_run_survives_being_killed_while_it_writes(tmp_path):
    expected = outcome(run(tmp_path / "whole", 0, batch_period=2), tmp_path / "whole")
    folder = tmp_path / "killed"
    assert python(KILLED.format(11, str(folder), 0)).returncode == -signal.SIGKILL
    assert any(folder.glob(".*.part"))
    assert_same(run(folder, 1, batch_period=2), folder, expected)


def test_a_failure_at_any_write_leaves_a_resumable_folder(tmp_path, monkeypatch):
    options = {"batch_period": 2, "length": {"epochs": 2}}
    expected = outcome(run(tmp_path / "whole", 0, **options), tmp_path / "whole")
    for write in range(9):
        folder, fuse = tmp_path / str(write), Interrupt(write)
        with monkeypatch.context() as patch, pytest.raises(Interrupted):
            patch.setattr("os.fsync", fuse.batch_begin)
            run(folder, 0, **options)
        assert_same(run(folder, 0, **options), folder, expected)


def test_a_run_that_stopped_early_goes_on_only_when_asked_for_more(tmp_path):
    def fit(epochs):
        estimator = make()
        stopper = est.EarlyStoppingHandler(estimator.train_metrics[1], baseline=0, patience=2)
        saver = est.CheckpointHandler(tmp_path, resume_from_checkpoint=True)
        estimator.fit(loader(), epochs=epochs, event_handlers=[saver, stopper])
        return len(estimator.history["training accuracy"])

    assert [fit(5), fit(5), fit(6)] == [2, 2, 3]


def test_checkpoints_that_cannot_be_resumed_are_left_alone(tmp_path, capsys):
    run(tmp_path, 0, length={"epochs": 1}, batch_period=3, epoch_period=None)
    saver = est.CheckpointHandler(tmp_path, resume_from_checkpoint=True, epoch_period=None)
    estimator = make()
    with pytest.raises(ValueError, match="epoch is shorter"):
        estimator.fit(loader(4), epochs=2, event_handlers=saver)
    make().fit(loader(4), epochs=1, event_handlers=est.CheckpointHandler(tmp_path, epoch_period=9))
    assert "checkpoints of an earlier run" in capsys.readouterr().out
    (tmp_path / "model-epoch0batch2.resume").unlink()
    shutil.copy(tmp_path / "model-epoch0batch2.states", tmp_path / "model-epoch0batch1.states")
    with pytest.raises(ValueError, match=r"load_parameters on model-epoch0batch2\.params"):
        estimator.fit(loader(), epochs=2, event_handlers=saver)


def test_mxnets_checkpoint_is_resumed(tmp_path):
    """MXNet 1.9.1 wrote it after two epochs of this run, and ended with these weights after four."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures/mxnet_estimator", tmp_path / "run")
    mx.set_dialect("1.9")
    net = nn.Dense(2, in_units=3)
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1})
    x, y = mx.nd.arange(24).reshape(8, 3) / 10, mx.nd.arange(8) % 2
    saver = est.CheckpointHandler(tmp_path / "run", resume_from_checkpoint=True, max_checkpoints=1)
    est.Estimator(net, gluon.loss.SoftmaxCELoss(), trainer=trainer).fit(
        gluon.data.DataLoader(gluon.data.ArrayDataset(x, y), 2), epochs=4, event_handlers=saver
    )
    wanted = [[-0.0360904, 0.0825872, 0.197153], [0.3360951, 0.4174171, 0.5028512]]
    np.testing.assert_allclose(net.weight.data().asnumpy(), wanted, atol=1e-5)
    stems = {path.stem for path in (tmp_path / "run").iterdir()}
    assert stems == {"model-epoch1batch8", "model-epoch3batch16"}


def test_a_hybridized_networks_graph_is_saved_and_changes_no_draw(tmp_path, dialect):
    results = []
    for handlers in ([], [est.CheckpointHandler(tmp_path)]):
        mx.random.seed(0)
        estimator = make()
        estimator.net.hybridize()
        estimator.fit(loader(), epochs=2, event_handlers=handlers)
        results.append(weights(estimator))
    np.testing.assert_allclose(*results, atol=1e-6)
    graph = mx.sym.load(tmp_path / "model-symbol.json")
    assert graph.infer_shape(data=(5, 3))[1] == [(5, 2)]


def test_an_unknown_mode_is_auto():
    with pytest.warns(RuntimeWarning, match="taken for 'auto'"):
        assert est.EarlyStoppingHandler(gluon.metric.MSE(), mode="low").monitor_op is np.less


def test_fit_is_the_hand_written_loop_and_reads_nothing(monkeypatch):
    estimator = make()
    for x, y in loader():
        with mx.autograd.record():
            loss = estimator.loss(estimator.net(x), y)
        loss.backward()
        estimator.trainer.step(len(x))
    expected, reads, counts = weights(estimator), [], []
    mx.random.seed(0)
    estimator = make()
    estimator.fit(loader(), epochs=1)
    np.testing.assert_allclose(weights(estimator), expected, atol=1e-6)
    read = mx.np.ndarray._host
    monkeypatch.setattr(mx.np.ndarray, "_host", lambda x: reads.append(x.shape) or read(x))
    for size in (1, 3):
        batches = list(loader())[:size]
        reads.clear()
        estimator.fit(batches, epochs=1)
        counts.append(len(reads))
    assert counts[0] == counts[1] > 0


def test_devices_share_uneven_batches():
    estimator = make(device=[mx.cpu(0), mx.cpu(1)])
    estimator.fit(loader(11), epochs=1)
    assert estimator.context == [mx.cpu(0), mx.cpu(1)]
    assert estimator.train_metrics[0].num_inst == 11


def test_defaults_initialize_only_what_needs_it():
    net, loss = nn.HybridSequential(), gluon.loss.L2Loss()
    net.add(nn.Dense(1, in_units=1), nn.Dense(1, in_units=1))
    net[0].initialize(mx.init.Constant(3))
    with pytest.warns(UserWarning, match="No trainer"):
        estimator = est.Estimator(net, loss, initializer=mx.init.Constant(2), context=mx.cpu())
    assert weights(estimator).tolist() == [3, 0, 2, 0]
    assert estimator.trainer.learning_rate == 0.001
    with pytest.warns(UserWarning, match="initializer= is not used"):
        est.Estimator(net, loss, initializer="ones", trainer=estimator.trainer)


def test_a_metric_given_twice_keeps_two_totals():
    accuracy = gluon.metric.Accuracy()
    estimator = make(train_metrics=accuracy, val_metrics=accuracy, optimizer=optax.sgd(0.1))
    estimator.fit(loader(), loader(8), epochs=1)
    assert (accuracy.num_inst, estimator.val_metrics[0].num_inst) == (12, 8)
    assert make(train_metrics=accuracy).train_metrics[0].name == "training accuracy"


@pytest.mark.parametrize(
    ("metric", "rises"),
    [
        (gluon.metric.Accuracy(name="top"), True),
        (gluon.metric.PearsonCorrelation(), True),
        (gluon.metric.EvalMetric("validation mAP"), True),
        (gluon.metric.EvalMetric("validation mape"), False),
        (gluon.metric.Loss("dice"), False),
        (gluon.metric.Perplexity(), False),
    ],
)
def test_auto_mode_knows_which_way_is_better(metric, rises):
    assert est.EarlyStoppingHandler(metric).monitor_op(1, 0) == rises


def test_the_log(capsys):
    estimator = make()
    logger = est.LoggingHandler(2, estimator.train_metrics[0])
    handlers = [logger, est.StoppingHandler(max_epoch=2)]
    estimator.fit(loader(), loader(4), epochs=9, event_handlers=handlers)
    out, err = capsys.readouterr()
    *_, third, validation, epoch, end = out.splitlines()
    assert third.startswith("[Epoch 1][Batch 2][Samples 24] time/interval: ")
    assert validation.startswith("[Epoch 1] Finished") and "validation accuracy" in validation
    assert epoch.endswith(f"training accuracy: {estimator.train_metrics[0].get()[1]:.4f}")
    assert end.startswith("Trained for 2 epochs") and not err


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "kernel", "disable", "shown"),
    [
        (Terminal, False, None, True),
        (io.StringIO, True, None, True),
        (io.StringIO, False, None, False),
        (Terminal, False, True, False),
    ],
)
def test_the_bar_shows_where_somebody_watches(monkeypatch, stream, kernel, disable, shown):
    monkeypatch.setattr(sys, "stderr", stream())
    if kernel:
        shell = types.SimpleNamespace(kernel=None, config={})
        monkeypatch.setitem(
            sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell)
        )
    make().fit(loader(), loader(8), batches=4, event_handlers=est.ProgressHandler(disable=disable))
    text = sys.stderr.getvalue()
    parts = ("Epoch 0", "0/3", "Validation", "0/2", "Epoch 1", "0/1")
    assert all(part in text for part in parts) if shown else not text


def scalars(folder):
    from tensorboardX.proto.event_pb2 import Event

    data = b"".join(path.read_bytes() for path in folder.iterdir())
    while data:
        (size,) = struct.unpack_from("<Q", data)
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        yield from ((x.tag, event.step, x.simple_value) for x in event.summary.value)


def test_history_plot_and_tensorboard_agree(tmp_path):
    estimator, threads = make(), threading.active_count()
    handlers = [
        est.ValidationHandler(loader(8), estimator.evaluate, epoch_period=2),
        est.TensorBoardHandler(tmp_path / "board", batch_period=2),
    ]
    estimator.fit(loader(), epochs=2, event_handlers=handlers)
    assert threading.active_count() <= threads + 1  # a closed multiprocessing queue's feeder
    history, written = estimator.history, list(scalars(tmp_path / "board"))
    skipped, last = history[f"validation {LOSS}"]
    assert math.isnan(skipped) and last == estimator.val_metrics[1].get()[1]
    assert [step for tag, step, _ in written if tag == "accuracy/training"] == [2, 3, 4, 6]
    assert [x[1:] for x in written if x[0] == f"{LOSS}/validation"] == [(6, pytest.approx(last))]
    figure = history.plot(tmp_path / "history.PNG")
    assert (tmp_path / "history.PNG").read_bytes().startswith(b"\x89PNG")
    assert [axes.get_title() for axes in figure.axes] == ["accuracy", LOSS]
    training, validation = (line.get_xydata().tolist() for line in figure.axes[1].lines)
    assert training == [[i, x] for i, x in enumerate(history[f"training {LOSS}"])]
    assert validation == [[1, last]]


def test_tensorboard_keeps_the_steps_before_a_resume(tmp_path):
    for epochs in (1, 2):
        saver = est.CheckpointHandler(tmp_path, resume_from_checkpoint=True)
        board = est.TensorBoardHandler(tmp_path / "board")
        make().fit(loader(), epochs=epochs, event_handlers=[saver, board])
    steps = [step for tag, step, _ in scalars(tmp_path / "board") if tag == "learning_rate"]
    assert sorted(steps) == [3, 6]


def test_missing_extras_name_their_command(monkeypatch, tmp_path):
    estimator = make()
    estimator.fit(loader(4), epochs=1)
    for name in ("matplotlib.figure", "tensorboardX"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        estimator.history.plot()
    with pytest.raises(ImportError, match="pip install tensorboardX"):
        est.TensorBoardHandler(tmp_path)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: make().fit([], batches=3), "no batch in epoch 0"),
        (lambda: make().fit(iter(loader()), epochs=2), "gone through repeatedly"),
        (lambda: make().fit(loader(), epochs=1.5), "bad epochs"),
        (lambda: make().fit(loader(), epochs=1, event_handlers=est.LoggingHandler), "instances"),
        (lambda: est.EarlyStoppingHandler("accuracy"), "bad monitor"),
        (lambda: est.CheckpointHandler(".", "runs/a"), "has a folder"),
        (lambda: make().history.plot(), "call fit"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()
