"""The checks of ``gpu_check``, each for a process of its own: ``python -m scripts.gpu_checks NAME ...``.

Each prints what it found, and raises if that is wrong. With no GPU, XLA's CPU stands in for one.
"""

import contextlib
import io
import json
import logging
import random
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy

import gluonish as mx

mx.install_as_mxnet("2.0", numpy_aliases=False)

from gluonish import _cli, amp, autograd, checkpoint, gluon, np
from gluonish._core.engine.policy import Tier
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn.attention import attention as attention_operator
from gluonish.gluon import nn
from tests.parity import kit
from tests.parity.comparing import compare, expected_results
from tests.support import in_tier, stand_in_gpus

IS_REAL = mx.num_gpus() > 0


def parity(share, shares, seconds):
    """One share of the recorded functions and blocks, compiled whole, in an order that mixes the topics."""
    deadline = time.monotonic() + float(seconds)
    cases = [(x, case) for x in kit.topics() for case in kit.load(x).values()]
    cases = [(topic, case) for topic, case in cases if case.kind in ("function", "block")]
    random.Random(0).shuffle(cases)
    cases, passed, failed = cases[int(share) :: int(shares)], 0, []
    logging.disable(logging.ERROR)
    with in_tier(Tier.FUSED), warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("error", mx.engine.FusionWarning)
        for topic, case in cases:
            if time.monotonic() > deadline:
                break
            mx.set_dialect(dialect := case.dialects[0])
            mx.random.seed(0)
            try:
                results = {
                    path: (kind, x.replace("gpu(0)", "cpu(0)") if kind == "text" else x)
                    for path, (kind, x) in case.run(dialect).items()
                }
                compare(case, results, *expected_results(topic, case, dialect), "on a GPU")
                passed += 1
            except Exception as error:
                failed.append(f"{topic}/{case.name}: {' '.join(repr(error).split())[:300]}")
    return json.dumps({"cases": len(cases), "passed": passed, "failed": failed})


def demo():
    with contextlib.redirect_stdout(printed := io.StringIO()):
        status = _cli.main(["demo", "--device", "gpu"])
    accuracy = float(printed.getvalue().partition("test accuracy: ")[2].partition("%")[0])
    assert status == 0 and accuracy > 95, printed.getvalue()
    return "; ".join(printed.getvalue().splitlines()[1:])


class Run:
    """A net whose gradients need scattered sums and convolutions, which a GPU may add up in any order."""

    def __init__(self, seed=0):
        mx.random.seed(seed)
        self.net = net = nn.HybridSequential()
        net.add(nn.Embedding(50, 32), nn.Conv1D(32, 3), nn.BatchNorm(), nn.Activation("relu"))
        net.add(nn.MaxPool1D(2), nn.Dropout(0.1), nn.Dense(4))
        net.initialize(mx.init.Xavier())
        net.hybridize()
        self.trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01})

    def step(self, number, scale_loss=contextlib.nullcontext):
        tokens = numpy.random.default_rng(number).integers(0, 50, (256, 16))
        x, y = np.array(tokens), np.array(tokens[:, 0] % 4)
        with autograd.record():
            loss = gluon.loss.SoftmaxCrossEntropyLoss()(self.net(x), y)
            with scale_loss(loss) as scaled:
                autograd.backward(scaled)
        self.trainer.step(len(x))
        return float(loss.mean())

    def weights(self):
        return b"".join(x.data().asnumpy().tobytes() for x in self.net.collect_params().values())


def resuming():
    with mx.engine.naive(), tempfile.TemporaryDirectory() as folder:
        path, first = Path(folder) / "run.ckpt", Run()
        for number in range(6):
            if number == 3:
                checkpoint.save(path, first.net, first.trainer)
            first.step(number)
        second = Run(seed=1)
        checkpoint.load(path, second.net, second.trainer)
        for number in range(3, 6):
            second.step(number)
    assert first.weights() == second.weights(), "the resumed run differs from the unbroken one"
    return "a resumed run ends bit for bit like an unbroken one"


def mixed_precision():
    def last_loss(dtype):
        if dtype:
            amp.init(dtype)
        run, scale_loss = Run(), contextlib.nullcontext
        if dtype == "float16":
            amp.init_trainer(run.trainer)
            scale_loss = lambda loss: amp.scale_loss(loss, run.trainer)  # noqa: E731
        return [run.step(number, scale_loss) for number in range(80)][-1]

    with in_tier(Tier.FUSED):
        losses = {x or "float32": last_loss(x) for x in (None, "bfloat16", "float16")}
    assert max(losses.values()) < min(0.5, losses["float32"] + 0.1), losses
    return "losses after 80 steps: " + ", ".join(f"{x:.3f} in {name}" for name, x in losses.items())


def attention():
    """In bfloat16, where cuDNN serves, against the plain operator in float32."""
    data = numpy.random.default_rng(0).standard_normal((4, 3, 128, 128))
    worst = 0
    for causal, lengths in (False, None), (True, None), (False, [128, 0, 37]), (True, [1, 128, 64]):
        found = []
        for dtype in "float32", "bfloat16":
            *inputs, head = (np.array(x).astype(dtype) for x in data)
            for x in inputs:
                x.attach_grad()
            with in_tier(Tier.FUSED):
                with autograd.record():
                    limits = None, lengths and np.array(lengths), None, None
                    options = {"num_heads": 2, "causal": causal, "window": None, "dropout": 0.0}
                    y = invoke(attention_operator, *inputs, *limits, **options)
                y.backward(head)
                found.append(
                    [x.astype("float32").asnumpy() for x in (y, *(x.grad for x in inputs))]
                )
        errors = [abs(a - b).max() / abs(a).max() for a, b in zip(*found, strict=True)]
        assert all(error < 0.05 for error in errors), (causal, lengths, errors)
        worst = max(worst, *errors)
    return f"results and gradients in bfloat16 are within {worst:.1%} of float32's"


def out_of_memory():
    """A step whose activations take 4 TB. Without a GPU it is the host's memory that runs out."""
    with mx.gpu() if IS_REAL else mx.cpu(), warnings.catch_warnings(action="ignore"):
        net = nn.HybridSequential()
        net.add(nn.Dense(1 << 18, "tanh"), nn.Dense(16))
        net.initialize()
        trainer = gluon.Trainer(net.collect_params(), "adam")

        def step(samples):
            with autograd.record():
                loss = net(np.ones((samples, 16))) ** 2
            loss.backward()
            trainer.step(samples)
            mx.waitall()
            return net[1].weight.data().asnumpy()

        before = step(4)
        try:
            step(1 << 22)
        except mx.MXNetError as error:
            message = str(error).partition("\n")[0][:150]
        else:
            raise AssertionError("the step did not fail")
        assert (net[1].weight.data().asnumpy() == before).all(), (
            "the failed step changed the weights"
        )
        assert (step(4) != before).any(), "the next step changed nothing"
    return f"the weights are whole and training goes on, after: {message}"


if __name__ == "__main__":
    with contextlib.nullcontext() if IS_REAL else stand_in_gpus(), mx.gpu():
        print(globals()[sys.argv[1]](*sys.argv[2:]))
