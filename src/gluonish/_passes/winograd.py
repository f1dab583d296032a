"""3×3 convolution by Winograd's minimal filtering (Lavin and Gray, 2016), with channels last.

A tile of 4×4 outputs takes 36 multiplications in place of 144, and one of 2×2 takes 16 in place of
36. Every stage is a matrix product. The error is about 1e-5 of the largest output.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gluonish._core.array_type import Shape
from gluonish._ops.nn.windows import Sizes

_FEWEST_CHANNELS = 32
_FEWEST_TILES = 48  # below this, transforming the weights costs more than is saved
_LARGE_TILES_FROM = 16


class _Transforms(NamedTuple):
    """Matrices that act on flattened tiles: ``outputs @ ((inputs @ tile) * (weights @ kernel))``."""

    inputs: np.ndarray
    weights: np.ndarray
    outputs: np.ndarray


@functools.cache
def _transforms(tile: int) -> _Transforms:
    """From evaluating polynomials at a few points and at infinity, and interpolating back."""
    points = np.array([0, 1, -1, 2, -0.5][: tile + 1])

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(evaluation(tile + 2)).T, evaluation(3), evaluation(tile).T
    return _Transforms(*(np.kron(matrix, matrix).astype(np.float32) for matrix in matrices))


def _tiling(shape: Shape) -> tuple[int, int, int]:
    """The size of a tile, and how many there are down and across."""
    tile = 4 if min(shape[1:3]) >= _LARGE_TILES_FROM else 2
    return tile, -(-shape[1] // tile), -(-shape[2] // tile)


def suits(image: Shape, weight: Shape, stride: Sizes, dilate: Sizes, pad: Sizes) -> bool:
    """Whether a convolution has this form, and is large enough to gain by it."""
    _, down, across = _tiling(image)
    return (
        weight[2:] == (3, 3)
        and stride == dilate == pad == (1, 1)
        and min(weight[:2]) >= _FEWEST_CHANNELS
        and image[0] * down * across >= _FEWEST_TILES
    )


def _mixed(matrix: np.ndarray, parts: Array) -> Array:
    """``matrix`` applied along the first axis."""
    return (matrix @ parts.reshape(len(parts), -1)).reshape(len(matrix), *parts.shape[1:])


def _tiles(x: Array, margin: int) -> Array:
    """Shape (positions in a tile and its margin, tiles, channels)."""
    tile, down, across = _tiling(x.shape)
    after = down * tile - x.shape[1] + margin, across * tile - x.shape[2] + margin
    x = lax.optimization_barrier(
        jnp.pad(x, [(0, 0), (margin, after[0]), (margin, after[1]), (0, 0)])
    )
    span = tile + 2 * margin
    rows, columns = (np.arange(span)[:, None] + tile * np.arange(n) for n in (down, across))
    starts = rows[:, None, None, :, None] * x.shape[2] + columns[None, :, None, None, :]
    places = starts + np.arange(len(x))[:, None, None] * x.shape[1] * x.shape[2]
    pixels = x.reshape(-1, x.shape[3])
    return pixels.at[places.reshape(span * span, -1).astype(np.int32)].get(mode="promise_in_bounds")


def _untiled(tiles: Array, shape: Shape) -> Array:
    tile, down, across = _tiling(shape)
    image = tiles.reshape(tile, tile, shape[0], down, across, -1).transpose(2, 3, 0, 4, 1, 5)
    return image.reshape(shape[0], down * tile, across * tile, -1)[:, : shape[1], : shape[2]]


@jax.custom_vjp
def convolve(x: Array, weight: Array) -> Array:
    """An image with its channels last, convolved with a weight of shape (filters, channels, 3, 3)."""
    return _forward(x, weight)[0]


def _forward(x: Array, weight: Array) -> tuple[Array, Any]:
    transforms = _transforms(_tiling(x.shape)[0])
    inputs = _mixed(transforms.inputs, _tiles(x, margin=1))
    weights = _mixed(
        transforms.weights, weight.transpose(2, 3, 1, 0).reshape(9, *weight.shape[1::-1])
    )
    y = _untiled(_mixed(transforms.outputs, inputs @ weights), x.shape)
    return lax.optimization_barrier(y), (inputs, weight)


def _backward(saved: Any, dy: Array) -> tuple[Array, Array]:
    inputs, weight = saved
    transforms = _transforms(_tiling(dy.shape)[0])
    spread = _mixed(transforms.outputs.T, _tiles(dy, margin=0))
    to_weight = _mixed(transforms.weights.T, spread.swapaxes(1, 2) @ inputs)
    to_x = convolve(dy, weight[:, :, ::-1, ::-1].swapaxes(0, 1))
    return to_x, to_weight.transpose(1, 2, 0).reshape(weight.shape)


convolve.defvjp(_forward, _backward)
