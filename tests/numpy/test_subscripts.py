"""Reading and assigning by random keys, against NumPy."""

import numpy as onp
import pytest

import gluonish
from gluonish import MXNetError, autograd, nd, np
from gluonish.gluon import nn


def random_slice(random, size):
    start, stop = (random.choice([None, *range(-size - 1, size + 2)]) for _ in range(2))
    return slice(start, stop, random.choice([None, None, 1, 2, 3, -1, -2]))


def random_key(random, shape, advanced):
    """A key that NumPy accepts for an array of this shape."""
    key, axis, count, skipped = [], 0, random.integers(0, 4), False
    while axis < len(shape) and (skipped or random.random() < 0.85):
        size = shape[axis]
        kinds = ["slice", "slice", "new", "..."] + ["int"] * bool(size)
        kind = random.choice(kinds + ["array", "array", "mask"] * bool(advanced and size))
        width = 1
        if kind == "slice":
            key.append(random_slice(random, size))
        elif kind == "int":
            key.append(int(random.integers(-size, size)))
        elif kind == "array":
            key.append(random.integers(-size, size, [(count,), (2, 1), (1,)][random.integers(3)]))
        elif kind == "mask":
            width = random.integers(1, len(shape) - axis + 1)
            mask = onp.zeros(shape[axis : axis + width], bool)
            mask.flat[random.permutation(mask.size)[: count if count <= mask.size else 1]] = True
            key.append(mask)
        elif kind == "new" or skipped:
            key.append(None)
            width = 0
        else:
            key.append(...)
            width, skipped = random.integers(0, len(shape) - axis + 1), True
        axis += width
    return tuple(key)


def examples(seed, advanced, count=12):
    """Distinct numbers in an array, a key, and that key with some of its arrays made ours."""
    random = onp.random.default_rng([seed, advanced])
    while count:
        shape = tuple(random.choice([0, 1, 2, 3, 3, 4, 4, 5], random.integers(0, 5)).tolist())
        data = onp.arange(onp.prod(shape), dtype="float32").reshape(shape)
        key = random_key(random, shape, advanced)
        try:
            data[key]
        except IndexError:  # masks that cannot be broadcast with the other arrays
            continue
        ours = tuple(
            np.array(x, x.dtype) if isinstance(x, onp.ndarray) and random.random() < 0.5 else x
            for x in key
        )
        count -= 1
        yield data, key, ours


def assert_same(got, wanted, key):
    onp.testing.assert_array_equal(got.asnumpy(), onp.asarray(wanted), str(key), strict=True)


random_keys = pytest.mark.parametrize(
    ("seed", "advanced"), [(seed, advanced) for seed in range(4) for advanced in (False, True)]
)


@random_keys
def test_reading_and_its_gradient(seed, advanced):
    for data, key, ours in examples(seed, advanced):
        x = np.array(data)
        x.attach_grad()
        with autograd.record():
            y = x[ours]
        y.backward()
        assert_same(y, data[key], key)
        times_read = onp.bincount(onp.ravel(data[key]).astype(int), minlength=data.size)
        assert_same(x.grad, times_read.reshape(data.shape).astype("float32"), key)


@random_keys
def test_assigning(seed, advanced):
    for turn, (data, key, ours) in enumerate(examples(100 + seed, advanced)):
        x = np.array(data)
        # Equal places get equal values, since NumPy leaves open which of two writes wins.
        value = -1 - data[key] if turn % 3 else -1.0
        x[ours] = np.array(value) if turn % 3 == 1 else value
        data[key] = value
        assert_same(x, data, key)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("frontend", [np, nd])
def test_contiguous_blocks_are_views_and_nothing_else_is(frontend, seed):
    for data, key, _ in examples(200 + seed, advanced=False):
        x, places = frontend.array(data), onp.ravel(data[key])
        part = x[key]
        part += 1000
        if (onp.diff(places) == 1).all():
            data[key] += 1000
        assert_same(x, data, key)


def test_a_view_sees_later_writes_and_views_of_views_reach_the_root():
    x = np.zeros((3, 4))
    rows = x[1:]
    cell = rows[np.array(1, "int32")][2:3]
    x[2] = 5
    assert cell.tolist() == [5]
    cell[:] = 7
    assert x[2].tolist() == rows[1].tolist() == [5, 5, 7, 5]


def test_positions_that_slide_are_inputs():
    def step(i):
        x = np.full((40, 3), float(i))
        x[i : i + 2] = np.roll(x[i + 1 : i + 3], i) + np.eye(2, 3, i)
        x[i + 2 : i + 4, [0, 2]] = np.arange(i, i + 2)
        return nd.slice_axis(x.as_nd_ndarray(), 0, i, i + 4).asnumpy()

    step(0)
    calls = len(gluonish._core.ir.call._recent)
    for i in range(1, 30):
        assert step(i)[3].tolist() == [i, i, i + 1]
    assert len(gluonish._core.ir.call._recent) == calls


def test_a_computed_position_out_of_range_raises():
    with pytest.raises(IndexError, match="index 4 is out of bounds for axis 0 with size 3"):
        np.zeros(3)[np.arange(3) * 2]


def test_a_hybridized_block_follows_each_mask_anew():
    block = nn.HybridLambda(lambda x: x[x > 0] * 2)
    block.hybridize()
    assert block(np.array([1, -2, 3])).tolist() == [2, 6]
    assert block(np.array([-1, 2, -3])).tolist() == [4]


def test_a_value_that_does_not_fit_leaves_the_array_alone():
    x = np.ones((2, 3))
    with pytest.raises(MXNetError, match=r"cannot broadcast shape \(2,\) to \(3,\)"):
        x[0] = [5, 6]
    assert x.tolist() == [[1] * 3] * 2
