import numpy as np
import pytest

import gluonish as mx
from gluonish._ops import arithmetic, joining
from tests.routines.support import call_of, check, routine_of


def normal(*shape, dtype="float32"):
    return np.asarray(np.random.default_rng(sum(shape)).standard_normal(shape), dtype)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_concatenate(dim):
    parts = [np.moveaxis(normal(n, 3, 4), 0, dim) for n in (2, 0, 5)]
    check(joining.concatenate, *parts, dim=dim, wrt=(0, 2), tolerance=0)


def test_images_with_their_channels_last_stay_so_when_joined():
    parts = [normal(2, 5, 6, channels).transpose(0, 3, 1, 2) for channels in (3, 4)]
    (joined,) = routine_of(call_of(joining.concatenate, *parts, dim=1)).run(*parts)
    assert joined.transpose(0, 2, 3, 1).flags.c_contiguous


@pytest.mark.parametrize(("shape", "axis"), [((), 0), ((3, 4), 1), ((3, 4), -1)])
def test_stack(shape, axis):
    parts = [np.asarray(normal(*shape) + i) for i in range(3)]
    check(joining.stack, *parts, axis=axis, wrt=(1, 2), tolerance=0)


@pytest.mark.parametrize("seeded", [None, (1,)])
@pytest.mark.parametrize(
    "attrs",
    [
        {"cuts": 3, "axis": 1},
        {"cuts": 6, "axis": -1, "squeeze_axis": True},
        {"cuts": 4, "axis": 1, "uneven": True},
        {"cuts": (1, -2, 9), "axis": 1},
    ],
)
def test_split(attrs, seeded):
    check(joining.split, normal(2, 6), wrt=(0,), seeded=seeded, tolerance=0, **attrs)


def test_parts_that_overlap_are_left_to_the_operator():
    parts = mx.np.split(mx.np.arange(6), [4, 2])
    assert [x.tolist() for x in parts] == [[0, 1, 2, 3], [], [2, 3, 4, 5]]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_add_n(dtype):
    terms = [normal(3, 4, dtype=dtype) * (i + 1) for i in range(5)]
    check(arithmetic.add_n, *terms, wrt=(0, 3), tolerance=0)


def test_a_new_number_of_arrays_is_not_traced(monkeypatch):
    def joined(count):
        x = mx.nd.arange(count)
        x.attach_grad()
        with mx.autograd.record():
            parts = mx.nd.split(x, count, axis=0)
            total = mx.nd.add_n(*parts) + mx.nd.stack(*parts).sum()
            total = total + mx.nd.concat(*parts, dim=0).sum()
        total.backward()
        assert (total.asscalar(), set(x.grad.asnumpy())) == (3 * sum(range(count)), {3})

    joined(11), joined(12), joined(13)
    monkeypatch.delattr("jax.make_jaxpr")
    joined(200)
