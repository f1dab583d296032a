"""Updates in fused steps: which rules get the kernel, and that it works in place."""

import re

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np, npx, optimizer
from gluonish._core.engine import fused
from gluonish._core.engine.policy import Tier
from gluonish._passes.tuned.updates import update_on_cpu
from gluonish.gluon import nn
from tests.support import in_tier

ELEMENTWISE = (
    "sgd nag signum dcasgd adam adamw adabelief adamax nadam ftml adagrad adadelta rmsprop ftrl"
)


def stepped(name, options):
    random = onp.random.default_rng(0)
    rule = optimizer.create(name, wd=0.1, clip_gradient=1.0, **options)
    weights, *grads = (
        [np.array(random.normal(size=(n, 3)), "float32") for n in (7, 1)] for _ in "abc"
    )
    updater = optimizer.get_updater(rule)
    for given in grads:
        updater([0, 1], given, weights)
    return [x.asnumpy() for x in weights]


@pytest.mark.parametrize("name", [*ELEMENTWISE.split(), "lamb", "lars", "lans", "lbsgd"])
def test_each_rule_gives_what_it_does_alone(name, fused_as_plain):
    options = {"sgd": {"momentum": 0.9}, "rmsprop": {"centered": True}}.get(name, {})
    graph = fused_as_plain(stepped, name, options, tolerance=1e-5)
    assert any(x.op is update_on_cpu for x in graph.nodes) == (name != "lbsgd")


@pytest.mark.parametrize("sparse_grad", [False, True])
def test_a_step_with_checks_copies_no_weight_and_is_taken_whole_or_not_at_all(
    sparse_grad, monkeypatch
):
    net = nn.HybridSequential()
    net.add(nn.Embedding(50, 6, sparse_grad=sparse_grad), nn.Dense(17, "relu"), nn.Dense(9))
    net.initialize(mx.init.Normal(0.5))
    trainer = gluon.Trainer(net.collect_params(), "adagrad", {"learning_rate": 0.1})
    programs, compile_for = [], fused.compile_for
    monkeypatch.setattr(
        fused,
        "compile_for",
        lambda *xs, **kw: programs.append(compile_for(*xs, **kw)) or programs[-1],
    )

    def step(last):
        words = np.array([[1, 4], [4, last]])
        with autograd.record():
            loss = net(words) ** 2 * npx.constraint_check(words != 13, "unlucky")
        loss.backward()
        trainer.step(2)
        mx.waitall()

    def weights():
        return [x.data().asnumpy() for x in net.collect_params().values()]

    with in_tier(Tier.FUSED):
        for last in range(3):
            step(last)
        text, before = programs[-1].as_text(), weights()
        with pytest.raises(mx.MXNetError, match="unlucky"):
            step(13)
        assert all(map(onp.array_equal, weights(), before))
        step(49)
        assert not any(map(onp.array_equal, weights(), before))
    assert text.count('custom_call_target="gluonish_update_') == 1 + sparse_grad
    assert not re.findall(r"= f32\[(?:50,6|17,12|9,17)\]\S* (?:copy|select)\(", text)


@pytest.mark.parametrize("sizes", [(40,), (3, 40, 1)])
def test_clipping_by_the_global_norm(sizes, fused_as_plain):
    def clipped():
        arrays = [np.arange(n, dtype="float32") - 2 for n in sizes]
        norm = gluon.utils.clip_global_norm(arrays, 2.0, check_isfinite=False)
        return [x.asnumpy() for x in (norm, *arrays)]

    names = {node.op.name for node in fused_as_plain(clipped, tolerance=1e-6).nodes}
    assert {"_sum_of_squares_on_cpu", "_scale_arrays_on_cpu"} <= names
