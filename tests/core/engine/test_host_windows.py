"""NumPy's convolution and pooling against XLA's, with their pullbacks, on seeded random settings."""

import jax
import numpy as np
import pytest
from jax import lax

from gluonish._core.engine import host


def settings(seed):
    random = np.random.default_rng(seed)
    rank, groups = 1 + seed % 3, 1 + seed % 2
    layout = ("NC{}", "N{}C")[seed // 2 % 2].format("DHW"[-rank:])
    sizes = {"N": 2, "C": 2 * groups, "O": 3 * groups, "I": 2}
    kernel_layout = layout.replace("N", "O").replace("C", "I")
    x = random.normal(size=[sizes.get(axis) or random.integers(6, 9) for axis in layout])
    kernel = random.normal(
        size=[sizes.get(axis) or random.integers(1, 4) for axis in kernel_layout]
    )
    strides, spread, gaps = random.integers(1, 3, (3, rank)).tolist()
    padding = [tuple(pair) for pair in random.integers(0, 3, (rank, 2)).tolist()]

    def compute(x, kernel):
        numbers = layout, kernel_layout, layout
        y, pull = jax.vjp(
            lambda x, kernel: lax.conv_general_dilated(
                x, kernel, strides, padding, spread, gaps, numbers, groups
            ),
            x,
            kernel,
        )
        window = (1, 2, *gaps), (1, 1, *strides), [(0, 0), (1, 0), *padding]
        maxima, to_maxima = jax.vjp(
            lambda x: lax.reduce_window(x, -np.inf, lax.max, *window), x.round()
        )
        sums = lax.reduce_window(x, 0.0, lax.add, *window)
        return y, *pull(y), maxima, *to_maxima(sums), sums

    return compute, [x.astype("float32"), kernel.astype("float32")]


@pytest.mark.parametrize("seed", range(6))
def test_numpy_slides_windows_as_xla_does(seed):
    compute, inputs = settings(seed)
    on_host = host.translate(jax.make_jaxpr(compute)(*inputs))
    for ours, theirs in zip(on_host(inputs), jax.jit(compute)(*inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4)
