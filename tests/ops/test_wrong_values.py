"""Operators raise for bad values in every tier, and carry no check where the call has made it."""

import itertools

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx
from gluonish._core.tracing import dispatch
from gluonish.gluon import nn
from tests.parity.cases import wrong_values
from tests.parity.cases.wrong_values import REFUSED, floats
from tests.pure import purely

TIERS, MODES = ("NumPy", "XLA", "fused"), ("imperative", "recorded", "hybridized")
# Compiling is slow, so only a few rows meet XLA. The parity cases run all of them imperatively.
RUNS = [
    *((name, "NumPy", "recorded") for name in REFUSED),
    *(
        ("subscript", *run)
        for run in itertools.product(TIERS, MODES)
        if run != ("NumPy", "recorded")
    ),
    *(
        (name, "fused", "hybridized")
        for name in ("write", "nd.take", "potrf", "solve", "normal", "constraint_check")
    ),
]


def hybridized(function):
    block = nn.HybridLambda(lambda x: function(x))
    block.hybridize()
    return block


@pytest.mark.parametrize(("name", "tier", "mode"), RUNS, indirect=["tier"])
def test_a_bad_value_raises_and_a_good_one_does_not(name, tier, mode):
    row = REFUSED[name]
    function = hybridized(row.function) if mode == "hybridized" else row.function

    def run(values):
        x = (np if row.frontend == "np" else nd).array(floats(values))
        with autograd.record() if mode == "recorded" else autograd.pause():
            y = function(x + 0)
        return y.asnumpy()

    run(row.good)
    # An error at the call needs to name neither the operator nor the line.
    is_late = mode == "hybridized" or (mode == "recorded" and name != "constraint_check")
    says = row.says if is_late else "bounds" if "index" in row.says else row.says
    with pytest.raises(mx.MXNetError, match=says) as caught:
        run(row.bad)
    assert not is_late or 'wrong_values.py", line' in str(caught.value)


def test_a_trace_does_not_trust_the_positions_that_it_first_saw():
    rows = np.array([1])
    block = hybridized(lambda x: x[rows] + npx.gather_nd(x, rows.reshape(1, 1)))
    assert block(np.array([3, 4])).tolist() == [8]
    rows[:] = 2
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        block(np.array([3, 4])).asnumpy()


def test_a_sparse_gradient_checks_the_ids_that_the_forward_pass_saw(tier):
    with pytest.raises(IndexError, match="sparse_embedding: index 2 is out of bounds"):
        wrong_values.sparse_gradient(nd.array([0, 2])).asnumpy()


def test_half_precision_roots_are_checked():
    with pytest.raises(np.linalg.LinAlgError, match="complex"):
        np.roots(np.array([1, 0, 1], "float16")).asnumpy()


def test_a_pure_function_gives_markers_instead():
    def marked(i):
        return wrong_values.table()[i], wrong_values.written(i), npx.constraint_check(i < 2, "m")

    read, written, holds = purely(marked, [0, 7])
    onp.testing.assert_array_equal(read, [[1] * 3, [onp.nan] * 3])
    onp.testing.assert_array_equal(written, [[5, 1, 1]] * 2)
    assert not holds


@pytest.fixture
def checked(monkeypatch):
    """The names of the calls with checks that the test has made."""
    names, submit = [], dispatch.submit

    def watch(state, call, *rest):
        names.extend([call.label] * call.is_checked)
        return submit(state, call, *rest)

    monkeypatch.setattr(dispatch, "submit", watch)
    return names


def test_what_was_checked_at_the_call_or_is_clipped_is_not_checked_again(checked):
    x, i = np.ones((3, 3)), np.array([0, 2]) + 0
    x[i] = x[:, [0, 1]].T + np.take(x, i, 0) + npx.gather_nd(x, i[None])
    npx.index_add(x, i[None], 1), np.insert(x, i, 1), np.take(x, i + 9, mode="wrap")
    np.random.normal(x, 2.0), np.random.gamma(2, 1), np.median(x), np.linalg.norm(x), x / x
    hybridized(lambda x: x[:, [0, 2]])(x)
    layer = nn.Embedding(3, 2, sparse_grad=True)
    layer.initialize()
    i.wait_to_read()
    with autograd.record():
        loss = gluon.loss.SoftmaxCrossEntropyLoss()(layer(i), i)
    loss.backward()
    assert not checked
    with autograd.record():
        x[i + 0]
    assert checked == ["advanced_index"]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(("is_training", "mean"), [(True, 0.9 * 1 + 0.1 * 2), (False, 1)])
def test_running_statistics_get_no_gradient_and_so_no_weight_decay(hybridize, is_training, mean):
    class ByHand(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            for name in ("gamma", "beta", "mean", "var"):
                setattr(self, name, gluon.Parameter(name, "add", (1,), init="ones"))

        def forward(self, x):
            return npx.batch_norm(x, *(p.data() for p in self.collect_params().values()))

    net = ByHand()
    net.initialize()
    net.hybridize(hybridize)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1, "wd": 0.5})
    with autograd.record(is_training):
        y = net(np.array([[1], [3]]))
    y.backward()
    trainer.step(1, ignore_stale_grad=True)
    assert net.mean.data().item() == pytest.approx(mean)
    assert net.beta.data().item() == pytest.approx(1 - 0.5 - 2)
