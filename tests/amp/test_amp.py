"""Mixed precision: which dtypes flow where, loss scaling, and accuracy."""

import copy
import json

import numpy as onp
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gluonish as mx
from gluonish import MXNetError, _ops, amp, autograd, checkpoint, gluon, nd, np, npx, sym
from gluonish._cli import demo
from gluonish._core.base import tuning
from gluonish._core.ir.registry import OPERATORS
from gluonish.amp import _policy
from gluonish.gluon import nn
from tests.amp import lists
from tests.optimizer.problem import X, network, trained, values
from tests.symbol import calls


@pytest.fixture(autouse=True)
def _switched_off():
    yield
    amp.init("float32")


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_each_operator_runs_in_its_own_precision(half):
    net, x = network(), np.array(X)
    net.hybridize()
    exact = net(x).asnumpy()
    amp.init(half)
    with autograd.record():
        y = net(x)
        loss = gluon.loss.L2Loss()(y, np.zeros((8, 2)))
    loss.backward()
    classic = nd.FullyConnected(nd.array(X), nd.ones((3, 3)), num_hidden=3, no_bias=True)
    halves = [y, npx.relu(y), y * 2, y[0], classic]
    full = [loss, npx.softmax(y), y.sum(), npx.activation(y, "softrelu"), classic + nd.array(X)]
    assert {onp.dtype(x.dtype).name for x in halves} == {half}
    assert {onp.dtype(x.dtype).name for x in (*full, net[0].weight.grad())} == {"float32"}
    assert np.dot(x.astype("float64"), np.ones(3, "float64")).dtype == "float64"
    assert_allclose(y.astype("float32").asnumpy(), exact, atol=0.05)


def test_the_lists_hold_mxnets(dialect):
    _ops.load_all()
    theirs = json.loads(lists.RECORDED.read_text())[dialect]
    half, full = ({*map(_policy.short_name, theirs[x].split())} for x in ("float16", "float32"))
    assert full & set(map(_policy.short_name, OPERATORS)) <= set(amp.list_fp32_ops("float16"))
    assert half == set(amp.list_lp16_ops("float16"))
    assert list(map(list, amp.list_conditional_fp32_ops("float16"))) == theirs["conditional"]


def test_classic_operators_run_in_float32_where_mxnets_do():
    """By their results, since several of MXNet's operators can be one of ours."""
    mx.set_dialect("1.9")
    amp.init("float16")
    full = json.loads(lists.RECORDED.read_text())["1.9"]["float32"].split()
    checked, wrong = set(), set()
    for call in json.loads(calls.RECORDED.read_text()):
        space, _, name = call["function"].rpartition(".")
        if {name, f"_{space}_{name}"}.isdisjoint(full) or name in checked:
            continue
        args, kwargs, _ = calls.arguments(
            call, lambda _, shape, dtype: nd.ones(shape, dtype="float16")
        )
        results = calls.function(nd, call["function"])(*args, **kwargs)
        checked.add(name)
        if any(y.dtype == onp.float16 for y in (results if type(results) is list else [results])):
            wrong.add(name)
    assert len(checked) > 60
    assert wrong == {"Convolution_v1", "SyncBatchNorm"}  # they run as Convolution and BatchNorm do


def test_what_would_overflow_runs_in_float32():
    class Square(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0] * in_data[0])

    @mx.operator.register("amp_square")
    class SquareProp(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            return Square()

    amp.init("float16")
    x = nd.FullyConnected(nd.eye(2) * 300, nd.eye(2), num_hidden=2, no_bias=True)
    assert x.dtype == onp.float16
    results = (
        nd.linalg.det(x),
        nd.linalg.syrk(x),
        nd.Custom(x, op_type="amp_square"),
        9e4 / (x / 300),
        nd.dot(x, nd.eye(2) * 300),
    )
    assert [y.asnumpy().flat[0] for y in results] == pytest.approx([9e4] * 5)


def test_a_users_lists_come_before_the_defaults():
    conditional = [("Activation", "act_type", ["relu"])]
    amp.init("float16", ["tanh"], conditional, ["FullyConnected"])
    x = np.array(X)
    results = [np.tanh(x), npx.activation(x.astype("float16"), "relu"), network()(x)]
    assert [y.dtype.name for y in results] == ["float16", "float32", "float32"]
    with pytest.raises(MXNetError, match="FullyConected"):
        amp.init(fp32_ops=["FullyConected"])
    with pytest.raises(MXNetError, match="bfloat16"):
        amp.init("int8")


def test_the_old_path_is_the_same_module():
    from mxnet.contrib.amp import amp as inner

    assert not inner._amp_initialized
    mx.contrib.amp.init()
    assert inner._amp_initialized


def scaled_step(net, trainer, spoil=1.0, unscale=False):
    with autograd.record():
        loss = net(np.array(X)) ** 2 * spoil
        with amp.scale_loss(loss, trainer) as scaled:
            autograd.backward(scaled)
    if unscale:
        amp.unscale(trainer)
    trainer.step(len(X))


@pytest.mark.parametrize("made", ["adam", optax.sgd(0.1, momentum=0.9)], ids=["adam", "optax"])
def test_an_overflowing_step_is_skipped_whole_in_one_program(made, counted):
    net = network()
    trainer = gluon.Trainer(net.collect_params(), made)
    scaler = amp.init_trainer(trainer, amp.LossScaler(1024, scale_window=2))
    scales = []
    for step, spoil in enumerate([1.0, 1.0, 1.0, onp.inf, onp.nan, 1.0]):
        before = values(net), trainer._updaters[0].get_states()
        counted("fused_runs"), counted("stepwise_runs")
        scaled_step(net, trainer, spoil)
        assert counted("fused_runs") + counted("stepwise_runs") == 1
        if step == 2:
            assert_allclose(values(net), values(trained(made, steps=3)[0]), rtol=1e-5)
        assert (values(net) == before[0]).all() == (spoil != 1)
        assert (trainer._updaters[0].get_states() == before[1]) == (spoil != 1)
        scales.append(scaler.loss_scale)
    assert scales == [1024, 2048, 2048, 1024, 512, 512]
    assert trainer.optimizer.num_update == 4
    assert_allclose(values(net), values(trained(made, steps=4)[0]), atol=1e-6)


def test_unscaled_gradients_are_true_and_the_scale_is_saved(tmp_path):
    with mx.engine.naive():
        net, trainer = trained("sgd", steps=0)
        amp.init_trainer(trainer, amp.LossScaler(64))
        scaled_step(net, trainer, unscale=True)
        plain, _ = trained("sgd", steps=1)
    assert_array_equal(net[0].weight.grad().asnumpy(), plain[0].weight.grad().asnumpy())
    assert_array_equal(values(net), values(plain))
    checkpoint.save(tmp_path / "run", net, trainer)
    other = trained("sgd", steps=0)
    with pytest.raises(MXNetError, match="init_trainer"):
        checkpoint.load(tmp_path / "run", *other)
    scaler = amp.init_trainer(other[1])
    checkpoint.load(tmp_path / "run", *other)
    assert scaler.loss_scale == 64


def test_a_converted_block_is_a_copy_with_float32_at_its_edges():
    net, x = network(), np.array(X)
    exact = net(x).asnumpy()
    converted = amp.convert_hybrid_block(
        net, "bfloat16", excluded_sym_names=["1"], cast_optional_params=True
    )
    assert [layer.weight.data().dtype.name for layer in converted] == ["bfloat16", "float32"]
    result = copy.deepcopy(converted)(x).asnumpy()
    assert result.dtype == "float32"
    assert 1e-4 < abs(result - exact).max() < 0.05
    assert_array_equal(net(x).asnumpy(), exact)
    untouched = amp.convert_hybrid_block(net, excluded_sym_names=["0", "1"])
    assert_allclose(untouched(x).asnumpy(), exact, rtol=1e-5)


@pytest.mark.parametrize(
    ("kept", "dtypes"),
    [("Convolution", ["float32", "float16"]), ("Deconvolution", ["float16", "float32"])],
)
def test_the_weights_of_a_float32_operator_are_not_rounded(kept, dtypes):
    net = nn.HybridSequential()
    net.add(nn.Conv1D(2, 1, in_channels=2), nn.Conv1DTranspose(2, 1, in_channels=2))
    net.initialize()
    converted = amp.convert_hybrid_block(net, fp32_ops=[kept], cast_optional_params=True)
    assert [layer.weight.data().dtype.name for layer in converted] == dtypes


def test_positions_and_lengths_are_never_rounded():
    net = nn.HybridSequential()
    net.add(nn.Embedding(600, 1))
    net.initialize()
    net[0].weight.set_data(np.arange(600).reshape(600, 1))
    amp.init("bfloat16")
    masked = npx.sequence_mask(np.ones((300, 1), "bfloat16"), np.array([257.0]), True)
    assert (net(np.array([599.0])).item(), masked.sum().item()) == (599, 257)


def test_the_demos_net_learns_as_well_in_bfloat16():
    training_set, test_set = demo.load_digits()
    accuracies = []
    for dtype in ("float32", "bfloat16"):
        amp.init(dtype)
        mx.random.seed(0), onp.random.seed(0)
        net = demo.ConvNet()
        net.initialize(mx.init.Xavier())
        net.hybridize()
        demo.train(net, training_set, epochs=6)
        scores, accuracy = demo.predict(net, test_set)
        assert scores.dtype.name == dtype
        accuracies.append(accuracy)
    assert accuracies[0] > 0.97
    assert abs(accuracies[0] - accuracies[1]) <= 0.01


def gradients_and_output(net, x):
    with autograd.record():
        y = net(x)
    y.backward()
    return [x.grad().asnumpy() for x in net.collect_params(".*weight").values()], y


@pytest.mark.parametrize("hybridized", [False, True])
def test_bfloat16_on_the_cpu_rounds_only_what_is_read(hybridized):
    net, x = nn.HybridSequential(), np.random.normal(size=(4, 3, 6, 6))
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Activation("relu"), nn.Flatten(), nn.Dense(5))
    net.initialize()
    net.hybridize(hybridized)
    expected, y = gradients_and_output(net, x)
    amp.init("bfloat16")
    found, half = gradients_and_output(net, x)
    for a, b in zip(found, expected, strict=True):
        onp.testing.assert_allclose(a, b, atol=1e-5)
    rounded = y.asnumpy().astype(half.dtype)
    assert half.dtype.name == "bfloat16" and (half.asnumpy() == rounded).all()
    assert (half.astype("float32").asnumpy() == rounded).all()
    with tuning.plain():
        net.hybridize(hybridized)
        assert 1e-4 < onp.abs(gradients_and_output(net, x)[0][0] - expected[0]).max() < 1


def test_a_bfloat16_result_can_have_its_own_gradient_or_none():
    amp.init("bfloat16")
    dense, x = nn.Dense(2, in_units=2), np.ones((1, 2))
    dense.initialize()
    with autograd.record():
        marked, cut = dense(x), dense(x).detach()
        marked.attach_grad()
        y = marked * 3 + cut * 5
    y.backward()
    assert (marked.grad == 3).all() and (dense.weight.grad() == 3).all()


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_a_converted_model_takes_and_gives_float32(half):
    x = sym.var("data")
    hidden = sym.FullyConnected(x, num_hidden=4, name="first")
    mixed = sym.FullyConnected(sym.BatchNorm(sym.relu(hidden)) + x, num_hidden=3, name="second")
    graph = sym.Group([sym.softmax(mixed), hidden])
    shapes, _, state_shapes = graph.infer_shape(data=(2, 4))
    arguments, states = (
        {name: nd.random.uniform(0.1, 1, shape) for name, shape in zip(*pair, strict=True)}
        for pair in (
            (graph.list_arguments(), shapes),
            (graph.list_auxiliary_states(), state_shapes),
        )
    )
    data = {"data": arguments.pop("data")}

    def outputs(graph, arguments, states):
        return graph.bind(mx.cpu(), arguments | data, aux_states=states).forward()

    options = {"excluded_sym_names": ["second"], "cast_optional_params": True}
    converted = amp.convert_model(graph, arguments, states, half, **options)
    narrow = {name for name, x in converted[1].items() if x.dtype != onp.float32}
    assert narrow == {"first_weight", "first_bias"} and arguments["first_bias"].dtype == onp.float32
    for found, expected in zip(outputs(*converted), outputs(graph, arguments, states), strict=True):
        assert found.dtype == onp.float32 and 0 < (found - expected).abs().max() < 0.05
    given = dict.fromkeys(graph.list_arguments(), "float32")
    inner = amp.convert_symbol(graph, half, fp32_ops=["relu"]).get_internals()
    types = dict(zip(inner.list_outputs(), inner.infer_type(**given)[1], strict=True))
    assert [onp.dtype(types[f"{name}_output"]).name for name in ("first", "second")] == [half] * 2
    assert "first_output_amp_cast_float32_output" in types
    with pytest.raises(MXNetError, match="third"):
        amp.convert_symbol(graph, excluded_sym_names=["third"])
