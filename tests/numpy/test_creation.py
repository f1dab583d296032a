"""What making an array must do beyond matching MXNet's values."""

import jax
import jax.numpy as jnp
import numpy as onp
import pytest
import scipy.sparse

from gluonish import MXNetError, cpu, nd, np, npx
from gluonish._core.ir.array_type import array_type
from gluonish._core.tracing.capture import Trace


def test_a_jax_array_keeps_its_dtype_and_memory():
    source = jnp.arange(6, dtype="int16")
    x = np.array(source)
    assert (x.dtype, x.tolist()) == (onp.int16, list(range(6)))
    assert x.asjax().unsafe_buffer_pointer() == source.unsafe_buffer_pointer()
    x += 1
    assert (x[0].item(), source[0].item()) == (1, 0)
    assert np.array(source, "float64").dtype == onp.float64


@pytest.mark.parametrize("frontend", [np, nd])
def test_an_array_shares_nothing_with_its_source(frontend):
    data = onp.ones(2, "float32")
    first = frontend.array(data)
    second, rows = frontend.array(first), frontend.array([first, first])
    data[0], first[1] = 5, 7
    assert first.asnumpy().tolist() == [1, 7]
    assert (second.asnumpy() == 1).all() and (rows.asnumpy() == 1).all()


def test_asarray_copies_only_when_it_must_or_is_told_to():
    x = np.ones(2)
    assert np.asarray(x, "float32", cpu(), copy=False) is x
    for made in (np.asarray(x, copy=True), np.asarray(x, "int32"), np.asarray(x, device=cpu(1))):
        made[0] = 5
        assert x.tolist() == [1, 1]
    with pytest.raises(ValueError, match="needs a copy"):
        np.asarray(x, "int32", copy=False)


MAKERS = [
    (np.array, [1]),
    (np.asarray, [1]),
    (np.full, 2, 1),
    (np.linspace, 0, 1),
    (np.logspace, 0, 1),
    (np.indices, (2,)),
    (np.genfromtxt, ["1 2"]),
    *((f, 2) for f in (np.zeros, np.ones, np.empty, np.eye, np.identity, np.tri, np.arange)),
    *((f, 2) for f in (np.hanning, nd.zeros, nd.ones, nd.empty, nd.eye, nd.arange)),
    (nd.array, [1]),
    (nd.full, 2, 1),
    (nd.linspace, 0, 1, 2),
]


@pytest.mark.parametrize("keyword", ["device", "ctx"])
def test_arrays_are_made_on_the_device_that_is_named(keyword):
    like = [(f, np.ones(2)) for f in (np.array, np.zeros_like, np.empty_like, npx.arange_like)]
    for make, *arguments in MAKERS + like:
        assert make(*arguments, **{keyword: cpu(1)}).device == cpu(1), make


def test_results_stay_on_their_inputs_device():
    x = np.ones(3, device=cpu(1))
    for result in (np.ones_like(x), np.unique(x), *np.nonzero(x), np.append([1], x), x[[0]]):
        assert result.device == cpu(1)


def test_a_scipy_matrix_stays_sparse():
    assert nd.array(scipy.sparse.eye(2, format="csr")).stype == "csr"
    assert nd.zeros_like(nd.zeros((2, 2), stype="row_sparse")).stype == "row_sparse"


@pytest.mark.parametrize("text", [b"1,2\n3,4\n", b"\xef\xbb\xbf1,2\r\n\r\n3,4"])
def test_genfromtxt_reads_files_as_people_save_them(tmp_path, text):
    (tmp_path / "table.CSV").write_bytes(text)
    assert np.genfromtxt(tmp_path / "table.CSV", delimiter=",").tolist() == [[1, 2], [3, 4]]


def test_genfromtxt_refuses_text_columns():
    with pytest.raises(MXNetError, match="unsupported dtype"):
        np.genfromtxt(["1,a"], delimiter=",", dtype=None)


# name: (a function of the namespace, a matrix and its number of rows)
SIZED_BY_THE_BATCH = {
    "zeros": lambda np, x, n: np.zeros((n, 2)) + np.ones((2 * n, 1))[:n],
    "full": lambda np, x, n: np.full((n,), n) + np.array([n, 1])[0],
    "arange": lambda np, x, n: np.arange(n) + np.arange(1, 2 * n, 2) + np.arange(n, 0, -1),
    "linspace": lambda np, x, n: np.linspace(0, n, n),
    "eye": lambda np, x, n: np.eye(n, k=1) + np.tri(n) + np.indices((n, n))[1],
    "reshape": lambda np, x, n: np.reshape(np.reshape(x, (-1,)), (3, n, -1)),
    "tile": lambda np, x, n: np.tile(x[:1], (n, 1)) + np.broadcast_to(x[0], (n, 3)),
    "repeat": lambda np, x, n: np.repeat(x[:1], n, 0) + np.repeat(x, 2, 0)[::2],
    "slices": lambda np, x, n: np.concatenate([x[1:], x[:-1], x[::-1], x[-1:], x[n - 1][None]]),
    "rows": lambda np, x, n: x[np.arange(n, dtype="int32"), np.zeros(n, dtype="int32")],
    "roll": lambda np, x, n: np.roll(x, 1, 0) + np.take(x, [2, 0, 1], 1),
    "pad": lambda np, x, n: (
        np.pad(x, ((0, 0), (1, 2)), "reflect") + np.pad(x, ((0, 0), (3, 0)), "edge")
    ),
    "split": lambda np, x, n: np.split(np.vstack([x, x]), 2)[1] + np.split(x, 3, 1)[0],
}


@pytest.mark.parametrize("function", SIZED_BY_THE_BATCH.values(), ids=list(SIZED_BY_THE_BATCH))
def test_sizes_can_be_symbolic(function):
    (batch,) = jax.export.symbolic_shape("batch")
    given = array_type((batch, 3), onp.dtype("float32"), cpu())
    trace = Trace(lambda x: function(np, x, x.shape[0]), [(np.ndarray, given)])
    closure = [x._read().to_numpy() for x in trace.closure]
    with jax.enable_x64(True):
        staged = jax.jit(lambda x: trace._call.stage(x, *closure)[0])
        exported = jax.export.export(staged)(given.abstract())
        data = onp.arange(12, dtype="float32").reshape(4, 3)
        onp.testing.assert_allclose(exported.call(data), function(onp, data, 4), 1e-6)
