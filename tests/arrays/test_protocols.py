"""Arrays among Python's habits and other libraries."""

import copy
import ctypes
import pickle

import jax
import jax.numpy as jnp
import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, nd, np, npx
from gluonish.gluon import nn

VALUES = onp.arange(6, dtype="float32").reshape(2, 3)


@pytest.fixture(params=[np, nd], ids=["np", "nd"])
def frontend(request):
    return request.param


@pytest.mark.parametrize("dtype", ["float16", np.bfloat16, "float64", "uint8", "int64", "bool"])
def test_pickles_and_dlpack_keep_class_dtype_and_elements(frontend, dtype):
    x = frontend.array(VALUES, dtype=dtype, ctx=mx.cpu(1))
    loaded = pickle.loads(pickle.dumps(x))
    assert loaded.device == mx.cpu(1)
    for y in (loaded, frontend.from_dlpack(x), frontend.from_dlpack(x.to_dlpack_for_read())):
        assert (type(y), y.dtype) == (type(x), x.dtype)
        assert y.tolist() == VALUES.astype(dtype).tolist()


def test_reads_mxnets_own_pickle():
    record = (
        "c9fa93f9 00000000 01000000 0200000000000000 01000000 00000000 00000000 0000803f 00000040"
    )

    class AsMXNetPicklesIt:
        def __reduce__(self):
            return nd.NDArray, (None,), {"handle": bytearray.fromhex(record)}

    assert pickle.loads(pickle.dumps(AsMXNetPicklesIt())).tolist() == [1, 2]


def test_copies_leave_the_tape_and_the_original(frontend):
    x = frontend.array(VALUES)
    x.attach_grad()
    with autograd.record():
        for clone in (copy.copy(x), copy.deepcopy(x[0])):
            clone += 1
            assert clone.grad is None
    assert x.tolist() == VALUES.tolist()


def test_the_class_is_no_constructor():
    with pytest.raises(TypeError, match=r"np\.array"):
        np.ndarray((2, 3))


def test_iterating_a_large_array_runs_no_operators(frontend, counted):
    x = frontend.array(onp.arange(20_000).reshape(-1, 2))
    assert [row.tolist() for row in x] == onp.arange(20_000).reshape(-1, 2).tolist()
    assert counted("compiles") == counted("host_ops") == counted("xla_ops") == 0


def test_iteration_sees_writes_made_on_the_way(frontend):
    x, seen = frontend.zeros(200), []
    for i, element in enumerate(x):
        seen.append(element.item())
        if i < 3:
            x[i + 1] = i + 1
    assert seen[:5] == [0, 1, 2, 3, 0]


def test_long_iteration_is_differentiable(frontend, dialect):
    x = frontend.arange(300)
    x.attach_grad()
    with autograd.record():
        elements = list(x)
        y = elements[1] * elements[-1]
    y.backward()
    assert elements[1].shape == x[1].shape
    assert x.grad.tolist() == [0, 299] + [0] * 297 + [1]
    elements[-2] *= 0  # they are views
    assert x[-2].item() == 0


def test_what_numpy_gets_cannot_change_the_array(frontend):
    x = frontend.array(VALUES)
    onp.asarray(x)[:] = x.asnumpy()[:] = -1
    assert not onp.asarray(x, copy=False).flags.writeable
    assert x.tolist() == VALUES.tolist()
    assert onp.array([x[0, 1], x[1, 1]]).tolist() == [1, 4]


def test_a_jax_array_survives_updates_that_reuse_buffers():
    x, held = np.zeros((256, 256)), []
    for _ in range(40):
        x += 1
        held.append(x.asjax())
    assert [float(array[0, 0]) for array in held] == list(range(1, 41))
    assert np.ones(1, dtype="float64").asjax().dtype == "float64"


def test_dlpack_with_numpy_and_jax():
    x = np.array(VALUES)
    assert onp.from_dlpack(x).tolist() == jnp.from_dlpack(x).tolist() == VALUES.tolist()
    source = VALUES.copy()
    taken = np.from_dlpack(source.T)
    source[:] = 0
    assert taken.tolist() == VALUES.T.tolist()
    assert mx.dlpack.from_dlpack(jax.numpy.ones(2)).tolist() == [1, 1]


def test_writing_through_dlpack_changes_that_array_alone():
    x = np.array(VALUES)
    earlier, doubled = x.copy(), x * 2
    capsule = x.to_dlpack_for_write()
    pointer = x.asjax().unsafe_buffer_pointer()
    assert np.from_dlpack(capsule).tolist() == VALUES.tolist()
    ctypes.c_float.from_address(pointer).value = 9
    assert (x[0, 0].item(), earlier[0, 0].item(), doubled[0, 0].item()) == (9, 0, 0)
    with pytest.raises(ValueError, match="consumed"):
        np.from_dlpack(capsule)
    with pytest.raises(NotImplementedError, match="view"):
        x[0].to_dlpack_for_write()


@pytest.mark.parametrize("give", [lambda x: x, lambda x: x.__dlpack__()], ids=["array", "capsule"])
def test_from_dlpack_shares_memory_both_ways(frontend, give, tier):
    source = VALUES.copy()
    x = frontend.from_dlpack(give(source))
    row, earlier = x[1], [x.copy(), x * 1]
    source += 1
    assert row.tolist() == [4, 5, 6]
    x *= 2
    row[0] = -1
    assert source.tolist() == x.tolist() == [[2, 4, 6], [-1, 10, 12]]
    assert [y.tolist() for y in earlier] == [VALUES.tolist()] * 2
    block = nn.HybridLambda(lambda x: x * x)
    block.hybridize()
    x.attach_grad()
    with autograd.record():
        y = block(x) + x
    y.backward()
    assert x.grad.tolist() == (2 * source + 1).tolist()
    assert onp.shares_memory(onp.from_dlpack(x), source)


def test_from_dlpack_copies_what_must_not_change():
    frozen = VALUES.copy()
    frozen.flags.writeable = False
    for source in (frozen, jnp.array(VALUES)):
        np.from_dlpack(source)[:] = 0
        assert source.tolist() == VALUES.tolist()


def lent(x):
    """The array's memory as another library sees it."""
    x.to_dlpack_for_write()
    return onp.ctypeslib.as_array(
        (ctypes.c_float * x.size).from_address(x.asjax().unsafe_buffer_pointer())
    )


def test_each_write_through_dlpack_reaches_views_and_later_results_alone(tier):
    x = np.ones(2) * 1
    view, results = x[1:], [x.reshape(1, 2)]
    memory = lent(x)
    for value in (2, 3):
        results += x.copy(), x * 1, x.reshape(1, 2), view + 0
        memory[:] = value
        assert x.tolist()[1:] == view.tolist() == [value]
    assert [y.max().item() for y in results] == [1] * 5 + [2] * 4


def test_inference_follows_a_weight_that_is_written_through_dlpack(tier):
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Conv2D(4, 3, use_bias=False), mx.gluon.nn.BatchNorm(epsilon=0))
    net.initialize(mx.init.One())
    net.hybridize()
    x = np.ones((1, 4, 3, 3))
    assert net(x).max().item() == 36
    weight, gamma = lent(net[0].weight.data()), lent(net[1].gamma.data())
    for value in (2, 3):
        weight[:] = gamma[:] = value
        assert net(x).max().item() == 36 * value**2


def test_numpys_functions_are_differentiable_or_refuse():
    x = np.array([1.0, 2.0])
    x.attach_grad()
    with autograd.record():
        y = onp.sum(onp.square(x))
        assert onp.allclose(x, x)
        with pytest.raises(mx.MXNetError, match=r"numpy\.add ran outside"):
            onp.add.accumulate(x)
    y.backward()
    assert x.grad.tolist() == [2, 4]


def test_numpys_functions_that_we_lack_run_on_the_host():
    x = np.array(VALUES)
    assert type(onp.add.reduce(x)) is np.ndarray
    assert onp.fft.fft(x).tolist() == onp.fft.fft(VALUES).tolist()
    assert onp.add(x, 10, out=x, where=VALUES > 3) is x
    assert x.tolist() == [[0, 1, 2], [3, 14, 15]]
    for write in (lambda: onp.copyto(x, VALUES), lambda: onp.add.at(x, 0, 1)):
        with pytest.raises((ValueError, TypeError)):
            write()
    assert x.tolist() == [[0, 1, 2], [3, 14, 15]]


def test_unknown_operands_get_their_turn(frontend):
    class Other:
        def __radd__(self, left):
            return "theirs"

    x = frontend.ones(2)
    assert x + Other() == "theirs"
    assert (x == None) is False  # noqa: E711
    with pytest.raises(TypeError):
        x * "text"


def test_printing_inside_a_trace_shows_the_type(frontend):
    seen = []
    block = nn.HybridLambda(lambda x: seen.append(f"{x}") or x * 2)
    block.hybridize()
    block(frontend.ones((2, 3)))
    assert "traced" in seen[0]


def test_integers_divide_to_the_default_float():
    x = np.array([1], dtype="int32")
    npx.set_np(dtype=True)
    assert (x / 2).dtype == (2 / x).dtype == "float64"


def test_pandas(frontend):
    pd = pytest.importorskip("pandas")
    x = frontend.array(VALUES)
    assert pd.DataFrame(x).to_numpy().tolist() == VALUES.tolist()
    assert pd.Series(x[0]).sum() == 3
    assert pd.DataFrame({"a": x[0], "b": x[1]}).dtypes.tolist() == ["float32"] * 2
    assert frontend.array(pd.DataFrame(VALUES)).tolist() == VALUES.tolist()


def test_matplotlib(frontend, dialect):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    axes, x = figure.subplots(), frontend.array(VALUES)
    (line,) = axes.plot(x[0], x[1])
    assert line.get_xydata().tolist() == VALUES.T.tolist()
    assert axes.scatter(x[0], x[1], c=x[0]).get_offsets().tolist() == VALUES.T.tolist()
    assert axes.imshow(x).get_array().tolist() == VALUES.tolist()
    assert axes.hist(x[0], bins=2)[0].tolist() == [1, 2]
    assert [bar.get_height() for bar in axes.bar(x[0], x[1])] == [3, 4, 5]
    assert axes.contourf(x).zmax == 5
