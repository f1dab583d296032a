"""The NumPy rules that move elements, against XLA on random shapes and positions."""

import functools

import jax
import numpy as np
import pytest
from jax import lax

from gluonish._core.engine import host

MODES = (lax.GatherScatterMode.CLIP, lax.GatherScatterMode.FILL_OR_DROP)


def numbers(random, shape):
    return random.integers(1, 9, shape).astype("float32")


def subset(random, items):
    return [item for item in items if random.random() < 0.5]


def random_windows(random):
    """An operand, indices that may overhang it, dimension numbers, and a window's sizes."""
    shape = random.integers(1, 5, random.integers(1, 4)).tolist()
    x_batch = [axis for axis in range(len(shape)) if random.random() < 0.25]
    others = [axis for axis in range(len(shape)) if axis not in x_batch]
    collapsed, index_map = subset(random, others), random.permutation(subset(random, others))
    dropped = (*collapsed, *x_batch)
    sizes = [1 if i in dropped else int(random.integers(1, n + 1)) for i, n in enumerate(shape)]
    batch = random.choice([0, 1, 2, 2, 3, 3], len(x_batch) + random.integers(0, 3)).tolist()
    index_batch = random.permutation(len(batch))[: len(x_batch)].tolist()
    for axis, index_axis in zip(x_batch, index_batch, strict=True):
        batch[index_axis] = shape[axis]
    rank = len(shape) - len(dropped)
    window_axes = sorted(random.permutation(len(batch) + rank)[:rank].tolist())
    indices = random.integers(-1, 4, (*batch, len(index_map))).astype("int32")
    fields = [tuple(map(int, x)) for x in (window_axes, collapsed, index_map, x_batch, index_batch)]
    return numbers(random, shape), indices, fields, sizes


def gather(random):
    x, indices, fields, sizes = random_windows(random)
    options = {"slice_sizes": sizes, "mode": MODES[random.integers(2)]}
    dimensions = lax.GatherDimensionNumbers(*fields)
    return functools.partial(lax.gather, dimension_numbers=dimensions, **options), (x, indices)


def scatter(random):
    x, indices, fields, sizes = random_windows(random)
    read = functools.partial(
        lax.gather, dimension_numbers=lax.GatherDimensionNumbers(*fields), slice_sizes=sizes
    )
    updates = numbers(random, jax.eval_shape(read, x, indices).shape)
    combine = random.choice(["", "_add", "_sub", "_mul", "_min", "_max"])
    if combine in ("", "_mul"):  # so that neither the order of writes nor rounding matters
        updates = np.full_like(updates, 16)
    options = {"mode": MODES[random.integers(2)]}
    options["dimension_numbers"] = lax.ScatterDimensionNumbers(*fields)
    return functools.partial(getattr(lax, f"scatter{combine}"), **options), (x, indices, updates)


def pad(random):
    shape, widths = random.integers(0, 4, random.integers(0, 4)), []
    for size in shape:
        interior, low = random.integers(0, 3), random.integers(-4, 3)
        length = max(0, size + (size - 1) * interior) + low
        widths.append((int(low), int(max(random.integers(-4, 3), -length)), int(interior)))
    return functools.partial(lax.pad, padding_config=widths), (
        numbers(random, shape),
        np.float32(-1),
    )


def windows(random):
    shape = random.integers(0, 5, random.integers(0, 4))
    sizes = [int(random.integers(0, size + 1)) for size in shape]
    strides = random.integers(1, 4, len(shape)).tolist()

    def function(x, update, *starts):
        return (
            lax.dynamic_slice(x, starts, sizes, allow_negative_indices=False),
            lax.dynamic_update_slice(x, update, starts, allow_negative_indices=False),
            lax.slice(x, sizes, x.shape, strides),
        )

    starts = random.integers(-2, 6, len(shape), "int32")
    return function, (numbers(random, shape), -numbers(random, sizes), *starts)


def rearrangements(random):
    shape = random.integers(0, 4, random.integers(1, 4)).tolist()
    order, axis = random.permutation(len(shape)).tolist(), int(random.integers(len(shape)))
    cut, flipped = int(random.integers(shape[axis] + 1)), subset(random, order)
    kept = [i + (i >= axis) for i in range(len(shape))]

    def function(x):
        return (
            lax.transpose(x, order),
            lax.reshape(x, shape[::-1], order),
            lax.rev(x, flipped),
            lax.concatenate([x, lax.broadcasted_iota(x.dtype, shape, axis)], axis),
            lax.split(x, [cut, shape[axis] - cut], axis),
            lax.broadcast_in_dim(x, [*shape[:axis], 2, *shape[axis:]], kept),
            jax.numpy.stack([x, x], axis),
            jax.numpy.unstack(x, axis=axis),
            jax.numpy.tile(x, [n + 1 for n in order]),
        )

    return function, (numbers(random, shape),)


@pytest.mark.parametrize(
    ("draw", "count"), [(gather, 40), (scatter, 40), (pad, 30), (windows, 15), (rearrangements, 8)]
)
def test_rules_agree_with_xla(draw, count):
    random = np.random.default_rng(0)
    functions, inputs = zip(*(draw(random) for _ in range(count)), strict=True)
    on_xla = jax.jit(lambda inputs: [f(*xs) for f, xs in zip(functions, inputs, strict=True)])(
        inputs
    )
    for function, given, wanted in zip(functions, inputs, on_xla, strict=True):
        jaxpr = jax.make_jaxpr(function)(*given)
        before = [np.array(x) for x in given]
        for ours, theirs in zip(host.translate(jaxpr)(given), jax.tree.leaves(wanted), strict=True):
            np.testing.assert_array_equal(ours, np.asarray(theirs), str(jaxpr), strict=True)
        assert all(map(np.array_equal, given, before))
