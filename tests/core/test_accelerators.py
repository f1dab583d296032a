"""The paths of an accelerator, with XLA's CPU devices standing in for its hardware."""

import types
from unittest import mock

import jax
import numpy
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np
from gluonish._core.engine import fused
from gluonish._core.engine.borrowing import borrow
from gluonish._core.engine.policy import Tier
from gluonish._core.engine.value import Value
from gluonish._core.runtime import compiler
from gluonish._ops import decompositions, polynomials, tpu_eigenpairs
from gluonish._passes import cudnn
from gluonish.gluon import metric, nn
from tests.support import in_tier, stand_in_gpus

RANDOM = numpy.random.default_rng(0)


@pytest.fixture(autouse=True)
def _on_gpu():
    with stand_in_gpus(), mx.gpu():
        yield


def trained(units, batches, counted):
    """The losses of a small regression, and the steps at which it compiled."""
    net = nn.HybridSequential()
    net.add(nn.Dense(units, "tanh", flatten=False), nn.Dense(1, flatten=False))
    net.initialize(mx.init.Constant(0.01))
    net.hybridize()
    trainer, losses, compiled = gluon.Trainer(net.collect_params(), "adam"), [], []
    for step, shape in enumerate(batches):
        with autograd.record():
            loss = ((net(np.array(numpy.ones(shape, "float32"))) - 1) ** 2).mean()
        loss.backward()
        trainer.step(1)
        losses.append(loss.item())
        compiled += [step] * counted()
    return losses, compiled


def test_new_shapes_compile_nothing_and_give_the_cpus_numbers(counted):
    batches = [(4, length, 8) for length in range(3, 40)]
    losses, compiled = trained(16, batches, counted)
    assert not compiled
    with mx.cpu():
        numpy.testing.assert_allclose(losses, trained(16, batches, counted)[0], rtol=1e-5)


def test_a_step_that_recurs_soon_moves_to_the_device(counted):
    losses, (step,) = trained(16, [(4, 3, 8)] * 80, counted)
    assert 0 < step < 70
    assert losses[-1] < losses[step] < losses[0]


def test_a_heavy_step_never_runs_on_the_host(counted):
    assert trained(1024, [(4096, 1024)], counted)[1] == [0]
    assert counted("host_ops") < 5  # the initializers'


def test_results_of_the_host_are_on_the_device_for_jax_and_no_memory_is_borrowed():
    x = np.ones(1 << 17) * 2
    assert x.asjax().device is mx._core.runtime.device.physical(mx.gpu()).jax_device
    value = Value(x._type, jax.numpy.ones(1 << 17))
    borrow(value)
    assert isinstance(value.data, jax.Array)


@pytest.mark.parametrize(
    ("is_lone", "variable", "is_exact"), [(True, "", True), (False, "1", True), (False, "0", False)]
)
def test_which_programs_of_a_gpu_are_deterministic(is_lone, variable, is_exact, monkeypatch):
    monkeypatch.setenv("MXNET_ENFORCE_DETERMINISM", variable)
    compiler.compile_lowered(lowered := mock.Mock(), "gpu", is_lone=is_lone)
    (options,) = lowered.compile.call_args.args
    assert bool(options) == is_exact
    jax.jit(abs).lower(1.0).compile(options)  # XLA knows their names


@pytest.fixture
def programs():
    """The text of each program that is fused."""
    texts, real = [], fused.compile_for

    def compile_for(*arguments, **options):
        texts.append((executable := real(*arguments, **options)).as_text())
        return executable

    with in_tier(Tier.FUSED), mock.patch.object(fused, "compile_for", compile_for):
        yield texts


def test_numbers_travel_in_float32_only_if_they_would_be_rounded_to_it(programs):
    assert (np.ones(2) * 0.1).tolist() == [numpy.float32(0.1)] * 2
    assert "f64" not in programs[-1]
    assert (np.ones(2, "float64") * 0.1).tolist() == [0.1] * 2


METRICS = [metric.Accuracy, metric.CrossEntropy, metric.F1, metric.MCC, metric.PCC]
METRICS += [metric.MAE, metric.RMSE, metric.PearsonCorrelation, metric.MeanCosineSimilarity]


@pytest.mark.parametrize("kind", METRICS)
def test_a_metric_needs_no_float64_on_the_device(kind, programs):
    scores = RANDOM.dirichlet([1, 1], (3, 9)).astype("float32")
    labels = RANDOM.integers(0, 2, (3, 9) if METRICS.index(kind) < 5 else (3, 9, 2))

    def value():
        made = kind()
        for label, score in zip(labels, scores, strict=True):
            made.update(np.array(label, "float32"), np.array(score))
        return made.get()[1]

    found = value()
    assert programs
    assert not any("f64" in text for text in programs)
    with mx.cpu():
        assert found == pytest.approx(value(), rel=1e-5)


def test_a_long_run_of_a_metric_loses_no_digits():
    made, big, small = metric.Loss(), np.array([2.0**24]), np.array([1.0])
    for batch in [big] + [small] * 1100:
        made.update(None, batch)
    assert made.sum_metric == 2**24 + 1100


def test_sparse_gradients_are_summed_without_the_host():
    net, devices = nn.Embedding(9, 2, sparse_grad=True), [mx.gpu(), mx.cpu()]
    net.initialize(mx.init.Zero(), devices)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1})
    ids = [np.array(rows, device=x) for rows, x in zip([[1, 1], [1, 4]], devices, strict=True)]
    with mock.patch.object(Value, "to_numpy", side_effect=AssertionError):
        with autograd.record():
            losses = list(map(net, ids))
        autograd.backward(losses)
        trainer.step(1)
    assert net.weight.data()[:5, 0].tolist() == [0, -3, 0, 0, -1]


def test_a_result_is_written_across_devices():
    out = nd.zeros(2)
    nd.square(nd.array([2, 3], mx.cpu()), out=out)
    assert (out.context, out.asnumpy().tolist()) == (mx.gpu(), [4, 9])


@pytest.mark.parametrize("device", [mx.cpu(), mx.gpu()], ids=str)
def test_a_pending_picture_is_normalized_by_numpys_arrays(device):
    picture = nd.ones((1, 1, 3), device) * 5
    found = mx.image.color_normalize(picture, numpy.array([1, 2, 3]), nd.array([2], mx.cpu()))
    assert found.asnumpy().tolist() == [[[2, 1.5, 1]]]


@pytest.mark.parametrize(
    ("options", "lengths", "is_swapped"),
    [
        ({}, None, True),
        ({"causal": True, "num_kv_heads": 1}, [5, 0, 2], True),
        ({"window": 2}, None, False),
        ({"dropout": 0.5}, None, False),
        ({"head_units": 12}, None, False),
    ],
)
def test_cudnn_gets_the_attention_that_it_computes_alike(options, lengths, is_swapped, monkeypatch):
    layer = nn.MultiHeadAttention(16, 2, dtype="bfloat16", in_units=16, **options)
    layer.initialize(mx.init.Normal(0.3))
    x = np.array(RANDOM.normal(size=(3, 5, 16))).astype("bfloat16")
    x.attach_grad()

    def run():
        mx.random.seed(0)
        with in_tier(Tier.FUSED):
            with autograd.record():
                y = layer(x, valid_length=lengths and np.array(lengths))
            y.backward()
            return np.stack([y, x.grad]).astype("float32").asnumpy()

    plain = run()
    monkeypatch.setattr(cudnn, "has_fused_attention", lambda device: True)
    monkeypatch.setattr(cudnn, "IMPLEMENTATION", "xla")
    with mock.patch("jax.nn.dot_product_attention", wraps=jax.nn.dot_product_attention) as called:
        numpy.testing.assert_allclose(run(), plain, atol=0.03 * abs(plain).max())
    assert called.called == is_swapped


@pytest.mark.parametrize(("version", "has"), [("7.5", 0), ("8.0", 1), ("12.0", 1), ("gfx90a", 0)])
def test_which_cards_have_fused_attention(version, has):
    assert cudnn.has_fused_attention(types.SimpleNamespace(compute_capability=version)) == has


@pytest.mark.parametrize(
    ("op", "shape"),
    [(decompositions.eig, (2, 3, 3)), (decompositions.eigvals, (3, 3)), (polynomials.roots, (4,))],
)
def test_eigenvalues_and_their_gradients_lower_for_a_tpu(op, shape):
    gradient = jax.grad(lambda x: sum(y.sum() for y in jax.tree.leaves(op(x))))
    exported = jax.export.export(jax.jit(gradient), platforms=["tpu"])(numpy.ones(shape, "float32"))
    assert "stablehlo.while" in exported.mlir_module()


ORTHOGONAL = numpy.linalg.qr(RANDOM.normal(size=(6, 6)))[0]
MATRICES = {
    "complex values": RANDOM.normal(size=(20, 6, 6)),
    "real values": numpy.linalg.solve(
        BASES := RANDOM.normal(size=(20, 6, 6)), numpy.diag(range(6)) @ BASES
    ),
    "awkward": numpy.stack(
        [
            numpy.roll(numpy.eye(6), 1, 0),
            numpy.zeros((6, 6)),
            numpy.triu(numpy.ones((6, 6))),
            ORTHOGONAL @ numpy.diag([1, 1, 1, 2, 2, 0]) @ ORTHOGONAL.T,
            numpy.vstack([-numpy.poly([1, 2, 3, 10, -20, 0.1])[1:], numpy.eye(5, 6)]),
        ]
    ),
    "large": RANDOM.normal(size=(1, 40, 40)),
    "tiny": RANDOM.normal(size=(1, 1, 1)),
}


@pytest.mark.parametrize("kind", MATRICES)
def test_a_tpus_eigensolver_agrees_with_numpy(kind):
    stack = MATRICES[kind].astype("float32")
    sides = {"compute_left_eigenvectors": False, "compute_right_eigenvectors": True}
    found = jax.jit(lambda a: tpu_eigenpairs.eigenpairs(a, **sides))(stack)
    for a, values, vectors in zip(stack, *map(numpy.asarray, found), strict=True):
        expected, size = numpy.linalg.eigvals(a.astype("float64")).round(6), abs(a).max() + 1
        assert abs(values - expected[:, None]).min(1).max() < 1e-4 * size
        assert (values.imag == 0).sum() == (expected.imag == 0).sum()
        numpy.testing.assert_allclose(a @ vectors, vectors * values, atol=3e-5 * size)
        numpy.testing.assert_allclose(numpy.linalg.norm(vectors, axis=0), 1, 1e-5)
