"""``Block.shard`` on four XLA host devices. ``tests/gluon/test_four_devices.py`` runs it."""

import collections
import copy
import functools
import gc
import pickle

import jax
import numpy as onp
import optax
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish._core.ir.registry import Op
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import physical
from gluonish._core.runtime.mesh import Mesh
from gluonish._core.tracing.dispatch import invoke
from gluonish._kernels.products.matrices import matmul
from gluonish.gluon import nn, rnn


def sequence(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


class Tagger(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 8)
        self.lstm = rnn.LSTM(8, layout="NTC")
        self.output = nn.Dense(4)

    def forward(self, tokens):
        return self.output(self.lstm(self.embedding(tokens))[:, -1])


def mlp():
    return sequence(nn.Dense(32, activation="tanh"), nn.Dense(4))


def convnet():
    # BatchNorm cancels a bias, whose gradient is then rounding alone, which Adam would blow up.
    layers = nn.Conv2D(8, 3, use_bias=False), nn.BatchNorm(), nn.Activation("tanh")
    return sequence(*layers, nn.AvgPool2D(), nn.Dense(4))


MODELS = {
    "mlp": (mlp, lambda random, n: random.normal(size=(n, 12))),
    "convnet": (convnet, lambda random, n: random.normal(size=(n, 3, 6, 6))),
    "lstm": (Tagger, lambda random, n: random.integers(20, size=(n, 5))),
}
OPTIMIZERS = {
    "sgd": lambda: mx.optimizer.SGD(learning_rate=0.1, momentum=0.9, wd=1e-3),
    "adam": lambda: mx.optimizer.Adam(learning_rate=0.01),
    "optax": lambda: optax.adamw(0.01),
}
TWENTY_STEPS = (16, 16, 16, 16, 7) * 4


class Run:
    """A model with its Trainer, and the usual one-device loop."""

    def __init__(self, model="mlp", optimizer="adam", hybridize=True, **sharding):
        mx.random.seed(1)
        build, self.draw = MODELS[model]
        self.net = build()
        self.net.initialize(mx.init.Xavier())
        self.net.hybridize(hybridize)
        if sharding:
            self.net.shard(**sharding)
        self.trainer = gluon.Trainer(self.net.collect_params(), OPTIMIZERS[optimizer]())
        self.random, self.accuracy = onp.random.default_rng(0), gluon.metric.Accuracy()
        self.losses = []

    def batch(self, size=16):
        arrays = self.draw(self.random, size), self.random.integers(4, size=size)
        return [np.array(x, dtype="float32") for x in arrays]

    def train(self, sizes=(16, 16), between=None):
        for x, y in map(self.batch, sizes):
            with autograd.record():
                scores = self.net(x)
                loss = gluon.loss.SoftmaxCrossEntropyLoss()(scores, y)
            if between:
                loss.asnumpy()
            loss.backward()
            if between:
                between(self)
            self.trainer.step(len(x))
            if between:
                self.net.zero_grad()
            self.accuracy.update(y, scores)
            self.losses.append(loss.mean().item())
        return self

    def arrays(self):
        """The parameters, their gradients and the optimizer's state."""
        parameters = self.net.collect_params().values()
        states = jax.tree.leaves(self.trainer._updaters[0].states)
        grads = [p.grad() for p in parameters if p.grad_req != "null"]
        return [
            *(p.data() for p in parameters),
            *grads,
            *(x for x in states if hasattr(x, "asjax")),
        ]

    def shares(self):
        """The part of those arrays' bytes that each device holds."""
        held, arrays = collections.Counter(), [x.asjax() for x in self.arrays()]
        for shard in (shard for x in arrays for shard in x.addressable_shards):
            held[shard.device.id] += shard.data.nbytes
        return [held[i] / sum(x.nbytes for x in arrays) for i in range(4)]

    def assert_matches(self, other):
        onp.testing.assert_allclose(self.losses, other.losses, rtol=0, atol=1e-5)
        assert self.accuracy.get() == other.accuracy.get()
        for ours, theirs in zip(self.arrays(), other.arrays(), strict=True):
            assert ours.device == theirs.device
            onp.testing.assert_allclose(ours.asnumpy(), theirs.asnumpy(), rtol=0, atol=1e-5)


QUARTERS = pytest.approx([0.25] * 4, abs=0.01)


@pytest.fixture(autouse=True)
def _nothing_falls_back(counted):
    yield
    assert counted("fused_failures") == 0


@functools.cache
def on_one_device(model, optimizer):
    return Run(model, optimizer, hybridize=False).train(TWENTY_STEPS)


def compare(model, optimizer, hybridize, parameters):
    sharded = Run(model, optimizer, hybridize, parameters=parameters).train(TWENTY_STEPS)
    sharded.assert_matches(on_one_device(model, optimizer))
    assert sharded.shares() == (QUARTERS if parameters else [1] * 4)


def test_quick_twenty_steps_match_one_device():
    compare("mlp", "adam", hybridize=False, parameters=True)


@pytest.mark.parametrize("parameters", [False, True], ids=["whole", "divided"])
@pytest.mark.parametrize("hybridize", [False, True], ids=["plain", "hybridized"])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("model", MODELS)
def test_twenty_steps_match_one_device(model, optimizer, hybridize, parameters):
    compare(model, optimizer, hybridize, parameters)


def test_an_optax_state_is_divided():
    compare("mlp", "optax", hybridize=True, parameters=True)


def test_quick_a_step_is_one_program_that_updates_in_place(counted):
    run = Run(hybridize=False, parameters=True).train()
    x, y = run.batch()
    before = [p.data()._value.data for p in run.net.collect_params().values()]
    mx.waitall()
    for counter in ("compiles", "fused_runs", "stepwise_runs"):
        counted(counter)
    with autograd.record():
        scores = run.net(x)
        loss = gluon.loss.SoftmaxCrossEntropyLoss()(scores, y)
    loss.backward()
    run.trainer.step(16)
    assert (counted("compiles"), counted("fused_runs"), counted("stepwise_runs")) == (0, 1, 0)
    assert all(data.is_deleted() for data in before)


def shard_shape(x):
    return x.asjax().addressable_shards[0].data.shape


def test_quick_a_batch_is_divided_if_it_can_be():
    net = nn.Dense(3, flatten=False)
    net.initialize()
    assert net.shard() is net
    assert shard_shape(net(np.ones((8, 12, 2)))) == (2, 12, 3)
    assert shard_shape(net(np.ones((7, 12, 2)))) == (7, 12, 3)
    assert shard_shape(net.shard(batch_axis=1)(np.ones((8, 12, 2)))) == (8, 3, 3)
    with pytest.raises(ValueError, match="batch axis"):
        net.shard(batch_axis=3)(np.ones((8, 12, 2)))


def test_a_batch_is_cut_from_its_data_set_before_it_goes_to_the_mesh(monkeypatch):
    run, data, sent = Run(parameters=True), np.array(onp.ones((1000, 12), "float32")), []
    transfer = backend.transfer
    monkeypatch.setattr(
        backend, "transfer", lambda x, *a, **k: sent.append(x.shape) or transfer(x, *a, **k)
    )
    with autograd.record():
        scores = run.net(data[8:16])
    scores.wait_to_read()
    assert (8, 12) in sent
    assert data.shape not in sent


def test_nothing_passes_through_one_device_on_its_way_to_the_mesh(monkeypatch, tmp_path):
    home = mx.cpu(1)
    monkeypatch.setattr(physical(home), "uploads_at_once", True)  # as an accelerator does
    Run().train().net.save_parameters(tmp_path / "net")
    gc.collect()
    before = {id(x): x for x in jax.live_arrays()}

    def assert_no_whole_weight():
        new = (x for x in jax.live_arrays() if id(x) not in before and x.shape == (32, 12))
        assert all(x.addressable_shards[0].data.shape == (8, 12) for x in new)

    net = sequence(nn.Dense(32, in_units=12), nn.Dense(4, in_units=32)).shard(parameters=True)
    net.initialize(device=home)
    assert_no_whole_weight()
    trainer = gluon.Trainer(net.collect_params(), "adam")
    for _ in range(2):
        with autograd.record():
            loss = net(np.ones((8, 12), device=home))
        loss.backward()
        trainer.step(8)
        assert shard_shape(net[0].weight.data()) == (8, 12)
        trainer.save_states(tmp_path / "trainer")
        trainer.load_states(tmp_path / "trainer")
        net.load_parameters(tmp_path / "net")
        assert_no_whole_weight()


def test_a_sharded_block_exports_what_it_computes(tmp_path):
    run = Run(parameters=True).train()
    x = run.batch()[0]
    scores = run.net(x).asnumpy()
    path = run.net.export(tmp_path / "net", format="onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    (found,) = session.run(None, {session.get_inputs()[0].name: x.asnumpy()})
    onp.testing.assert_allclose(found, scores, atol=1e-5)


def clip(run):
    gluon.utils.clip_global_norm([p.grad() for p in run.net.collect_params().values()], 1.0)
    assert run.net._sharding is None or all(
        4 * onp.prod(shard_shape(p.grad())) == p.grad().size
        for p in run.net.collect_params().values()
    )


@pytest.mark.parametrize("grad_req", ["write", "add"])
@pytest.mark.parametrize("hybridize", [False, True], ids=["plain", "hybridized"])
def test_reads_within_a_step_gather_nothing(hybridize, grad_req):
    runs = []
    for sharding in ({"parameters": True}, {}):
        run = Run(hybridize=hybridize, **sharding)
        run.net.setattr("grad_req", grad_req)
        runs.append(run.train((16, 16, 7, 16), between=clip))
    runs[0].assert_matches(runs[1])
    assert runs[0].shares() == QUARTERS


def test_the_naive_engine_runs_each_operator_on_the_mesh():
    with mx.engine.naive():
        run = Run(parameters=True).train()
    run.assert_matches(Run().train())


def test_files_pass_between_a_mesh_and_one_device(tmp_path):
    run, whole = Run(parameters=True).train(), Run().train((16,) * 6)
    for sharding in ({}, {"parameters": True}):
        run.net.save_parameters(tmp_path / "net")
        run.trainer.save_states(tmp_path / "trainer")
        before, run = run, Run(**sharding)
        run.net.load_parameters(tmp_path / "net")
        run.trainer.load_states(tmp_path / "trainer")
        run.random, run.losses, run.accuracy = before.random, before.losses, before.accuracy
        run.train()
    run.assert_matches(whole)
    assert run.shares() == QUARTERS


def test_a_block_is_sharded_anew_in_the_middle_of_training():
    run = Run().train()
    for mesh, parameters, shares in [
        (None, False, [1] * 4),
        (jax.make_mesh((2, 2), ("a", "b")), True, QUARTERS),
        ([mx.cpu(2), mx.cpu(3)], True, [0, 0, 0.5, 0.5]),
    ]:
        run.net.shard(mesh, parameters=parameters)
        assert run.train().shares() == shares
    run.assert_matches(Run().train((16,) * 8))
    run.net.shard([mx.cpu(0)])
    assert len(run.net(run.batch()[0]).asjax().devices()) == 1


def test_copies_keep_the_mesh_and_pickles_leave_it():
    run = Run(parameters=True).train()
    x = run.batch()[0]
    for net, devices in ((copy.deepcopy(run.net), 4), (pickle.loads(pickle.dumps(run.net)), 1)):
        assert len(net(x).asjax().devices()) == devices
        onp.testing.assert_allclose(net(x).asnumpy(), run.net(x).asnumpy(), atol=1e-5)


def test_a_sharded_block_is_a_function_and_lends_its_arrays():
    run = Run(parameters=True).train()
    x, weight = run.batch()[0], run.net[0].weight.data()
    apply, params, state = run.net.functional()
    scores, _ = apply(params, state, x.asnumpy())
    onp.testing.assert_allclose(scores, run.net(x).asnumpy(), atol=1e-5)
    expected = weight.asnumpy()
    onp.testing.assert_array_equal(weight.to_device(mx.cpu(1)).asnumpy(), expected)
    onp.testing.assert_array_equal(onp.from_dlpack(weight), expected)


def test_parts_of_a_hybridized_block_are_sharded_on_different_meshes():
    run = Run()
    run.net(run.batch()[0])
    run.net[0].shard([mx.cpu(0), mx.cpu(1)], parameters=True)
    run.net[1].shard([mx.cpu(2), mx.cpu(3)])
    whole = Run()
    whole.batch()
    run.train().assert_matches(whole.train())


def test_the_input_has_a_gradient_and_dropout_draws_the_same():
    found = []
    for mesh in (None, [mx.cpu(0)]):
        mx.random.seed(0)
        net = sequence(nn.Dense(8), nn.Dropout(0.5), nn.Dense(2))
        net.initialize()
        x = np.arange(24.0).reshape(8, 3)
        x.attach_grad()
        with autograd.record():
            y = net.shard(mesh)(x)
        y.backward()
        found.append(x.grad.asnumpy())
    onp.testing.assert_allclose(*found, atol=1e-6)


def test_a_failure_on_the_mesh_spares_what_does_not_depend_on_it(counted):
    opaque = Op("opaque", lambda x: jax.pure_callback(lambda x: x, x, x))
    run = Run(parameters=True)
    x = run.batch()[0]
    with autograd.record():
        scores = invoke(opaque, run.net(x))
    scores.backward()
    with pytest.raises(mx.MXNetError, match="JVP"):
        run.net[0].weight.grad().asnumpy()
    assert counted("fused_failures") == 1
    onp.testing.assert_allclose(scores.asnumpy(), Run().net(x).asnumpy(), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mesh": 4}, "list of devices"),
        ({"mesh": []}, "list of devices"),
        ({"mesh": [mx.cpu(0), mx.cpu(4)]}, "distinct"),
        ({"mesh": [mx.cpu(1)]}, "reset_device"),
        ({"parameters": "yes"}, "True or False"),
        ({"batch_axis": -1}, "0 or more"),
    ],
)
def test_quick_bad_arguments_are_refused(arguments, message):
    with pytest.raises(mx.MXNetError, match=message):
        Run().net.shard(**arguments)


def test_quick_copies_on_several_devices_are_refused():
    net = mlp()
    net.initialize(device=[mx.cpu(0), mx.cpu(1)])
    with pytest.raises(ValueError, match="on one device"):
        net.shard()
    net = mlp().shard()
    net.initialize(device=[mx.cpu(0), mx.cpu(1)])
    with pytest.raises(ValueError, match="on one device"):
        net(np.ones((4, 2)))


def test_a_kernel_that_was_traced_before_any_mesh_runs_on_one():
    mesh = Mesh.over(backend.local_devices("cpu"))
    x = onp.arange(64 * 32, dtype="float32").reshape(64, 32) % 7
    layouts = [mesh.split(0)], None
    product = mesh.compile(lambda x: matmul(x, x, transpose_b=True), [x], layouts)
    onp.testing.assert_array_equal(product(x), x @ x.T)
