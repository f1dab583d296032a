"""Reshaping, reordering, padding, slicing, joining and splitting, in np, npx and nd."""

import numpy as onp
from mxnet import nd, np, npx

from tests.parity.kit import BOTH, Cases, integers, normal

cases = Cases(dialects=BOTH, grad=True)
NEW = ("2.0",)


def beyond_mxnet(name, function, *inputs, **options):
    """``function(np, *arrays)`` where MXNet refuses or errs, so that NumPy is the reference."""
    cases.function(
        name,
        lambda *arrays: function(np, *arrays),
        *inputs,
        reference=lambda *arrays: function(onp, *arrays),
        **options,
    )


CLASSIC_CODES = [(-1, 0), (0, -1), (0, -2, 1), (-3, 0), (0, -4, -1, 3, 0), (0, 1, -1), (-1,)]
NUMPY_CODES = [(-1, -2), (-2, -1), (-2, -4, 1), (-5, -2), (-2, -6, -1, 3, -4)]


def coded_shapes(reshape, codes, x):
    backwards = [reshape(x, given[::-1], True).shape for given in codes[:5]]
    return str([reshape(x, given).shape for given in codes] + backwards)


cases.function(
    "reshape codes/nd",
    lambda x: (
        coded_shapes(nd.reshape, CLASSIC_CODES, x),
        nd.Reshape(x, target_shape=(7, 0, 2), keep_highest=True),
        nd.reshape(x, target_shape=(0, 2)),
    ),
    normal(2, 3, 4),
    frontend="nd",
)
cases.function(
    "reshape codes/npx",
    lambda x: (
        coded_shapes(npx.reshape, NUMPY_CODES, x),
        npx.reshape(np.expand_dims(x, 1), (-2, -3, -1)),
    ),
    normal(2, 3, 4),
)
cases.function(
    "reshape codes/2.0",
    lambda x: np.reshape(x, (-2, -1)),
    normal(2, 3, 2),
    dialects=NEW,
)
cases.function(
    "dynamic_reshape",
    lambda x, shape: nd.contrib.dynamic_reshape(x, shape),
    normal(2, 3),
    onp.array([0, -1, 1], "int32"),
    frontend="nd",
    dialects=NEW,
)
cases.function(
    "axes",
    lambda x: (
        [np.reshape(x, (3, -1)), np.ravel(x), np.expand_dims(x, -1), npx.batch_flatten(x)],
        [np.squeeze(x), np.squeeze(x, -2), np.transpose(x), np.transpose(x, (1, -1, 0))],
        [np.swapaxes(x, -1, 0), np.moveaxis(x, 0, -1), np.moveaxis(x, (0, 1), (2, 0))],
        [np.flip(x), np.flip(x, 2), np.flipud(x), np.fliplr(x)],
        [np.roll(x, 4), np.roll(x, -7, -1)],
    ),
    normal(2, 1, 3),
)
cases.function(
    "axes/nd",
    lambda x, like: (
        [nd.flatten(x), nd.expand_dims(x, -2), nd.squeeze(x), nd.squeeze(x, (1,))],
        [nd.transpose(x), nd.transpose(x, (1, 2, 0)), nd.swapaxes(x, -1, 0), nd.moveaxis(x, 0, -1)],
        [nd.reverse(x, (0, 2)), nd.flip(x, 0), nd.squeeze(nd.slice(x, (0, 0, 0), (1, 1, 1)))],
        [nd.reshape_like(x, like), nd.reshape_like(x, like, -1, None, 0, 1)],
    ),
    normal(2, 1, 3),
    normal(3, 2),
    frontend="nd",
)
cases.function(
    "repeating",
    lambda x, y: (
        [np.broadcast_to(x, (2, 2, 3)), np.broadcast_to(x, (-2, 2)), np.broadcast_arrays(x, y)],
        [np.tile(y, 2), np.tile(x, (2, 1, 2))],
    ),
    normal(2, 1),
    normal(3),
)
cases.function(
    "wrong gradients in MXNet",
    lambda x: (
        [np.rot90(x, k, (0, 2)) for k in (-1, 0, 1, 2)],
        np.repeat(x, 2),
        np.repeat(x, 3, -2),
    ),
    normal(2, 1, 3),
    oracle_grad=False,
)
cases.function(
    "repeating/nd",
    lambda x, like: (
        [nd.broadcast_to(x, (2, 0, 3)), nd.broadcast_axis(x, 0, 2)],
        [nd.broadcast_axes(x, (0, 2), (2, 3)), nd.broadcast_like(x, like)],
        [nd.broadcast_like(x, like, (0,), (-1,)), nd.tile(x, (2, 3))],
        [nd.repeat(x, 2), nd.repeat(x, 2, -2)],
    ),
    normal(1, 2, 1),
    normal(2, 2, 3),
    frontend="nd",
)
cases.function(
    "diagonals",
    lambda v, m, cube: (
        [np.diag(v), np.diag(v, -1), np.diag(m, 1), np.diagflat(m[:1], 1)],
        [
            np.diagonal(m, -1),
            np.diagonal(cube, 1, -1, 0),
            np.tril(m),
            np.tril(cube, -1),
            np.tril(v),
        ],
    ),
    normal(2),
    normal(2, 3),
    normal(3, 2, 2),
)
cases.function(
    "diagonals/nd",
    lambda v, cube: (nd.diag(v, 1), nd.diag(cube), nd.diag(cube, -1, 0, 2)),
    normal(2),
    normal(3, 2, 2),
    frontend="nd",
)
cases.function(
    "new in 2.0",
    lambda x, like: (
        [np.triu(x, 1), np.permute_dims(x, (1, 0)), np.rollaxis(x, 1), np.concat([x, x])],
        [np.roll(x, 1, (0, 1)), npx.slice_like(x, like), npx.slice_like(x, like, axes=(-1,))],
        [npx.broadcast_like(like, x, (0,), (1,)), npx.slice_channel(x, num_outputs=3)],
    ),
    normal(2, 3),
    normal(1, 2),
    dialects=NEW,
)
cases.function(
    "without gradients",
    lambda x, scalar: (
        [np.resize(x, (2, 4)), np.resize(x, 2), np.resize(x[:0], 2), np.diag(x, 5)],
        [np.atleast_1d(scalar), np.atleast_2d(scalar, x[0]), np.atleast_3d(scalar, x[0], x)],
        [np.squeeze(scalar), np.transpose(scalar), np.flip(scalar), np.tile(scalar, 2)],
        [np.repeat(scalar, 2), np.roll(scalar, 1), np.stack([scalar, scalar])],
        [np.tile(x, 0), np.roll(x[:0], 1), np.reshape(x[:0], (-1, 3))],
        [np.concatenate([x[:0], x]), np.split(x[:0], 2), np.array_split(x, 3)],
        [np.shape(x), np.ndim(x), np.size(x), np.size(x, 1)],
    ),
    integers(0, 9, 2, 3),
    integers(0, 9),
    grad=False,
)
beyond_mxnet(
    "numpy's options",
    lambda np, x: (
        [np.reshape(x, (3, 2), order="F"), np.ravel(x, "F"), np.expand_dims(x, (0, -1))],
        [np.roll(x, (1, -2), (0, 1)), np.roll(x, (1, 2), 1), np.resize(x, 8)],
        [np.repeat(x, 0, 1), np.repeat(x, [2, 0, 1], 1), np.meshgrid(x[0], x[:, 0], sparse=True)],
        [np.split(x, [2, 1, 7], 1), np.split(x, [-1]), np.concatenate((x, x[0]), None)],
        [
            np.insert(x, slice(0, 3, 2), 9, 1),
            np.delete(x, [0, -1], 1),
            np.delete(x, [True, False], 0),
        ],
    ),
    normal(2, 3),
)
cases.function(
    "append/a Python number",
    lambda x: np.append(x, 5),
    normal(2, 3),
    reference=lambda x: onp.concatenate((x, 5), None),  # NumPy 2.6 deprecates append(x, 5)
)
beyond_mxnet(
    "pad/modes",
    lambda np, x: (
        [np.pad(x, 1), np.pad(x, (0, 1), constant_values=((1, 2), (3, 4)))],
        [np.pad(x, ((3, 0), (1, 4)), mode) for mode in ("edge", "reflect", "symmetric", "wrap")],
        [np.pad(x, 1, mode) for mode in ("maximum", "minimum", "mean")],
        [np.pad(x, 1, "reflect", reflect_type="odd"), np.pad(x, 1, "mean", stat_length=2)],
        [np.pad(x, 2, "linear_ramp", end_values=3)],
    ),
    normal(2, 3),
    dialects=NEW,
)
cases.function(
    "pad",
    lambda x: (
        np.pad(x[0, 0], ((1, 0), (0, 2)), constant_values=5),
        npx.pad(x, "edge", (0, 0, 0, 0, 1, 0, 0, 1)),
    ),
    normal(1, 1, 2, 2),
    dialects=NEW,
    oracle_grad=False,
)
cases.function(
    "pad/nd",
    lambda x, volume: (
        [nd.pad(x, mode, (0, 0, 0, 0, 1, 2, 2, 0), 7) for mode in ("constant", "edge", "reflect")],
        nd.Pad(volume, mode="edge", pad_width=(0, 0, 0, 0, 1, 0, 0, 1, 1, 1)),
    ),
    normal(2, 1, 3, 3),
    normal(1, 1, 1, 2, 2),
    frontend="nd",
)
cases.function(
    "slicing/nd",
    lambda x, like: (
        [nd.slice(x, (1,), (7,)), nd.crop(x, (None, 3), (2, None), (1, -2)), nd.slice(x, 1, 2)],
        [nd.slice_axis(x, -1, -3, None), nd.slice_axis(x, axis=0, begin=0, end=-1)],
        [nd.slice_like(x, like), nd.slice_like(x, like, axes=(-1,))],
    ),
    normal(3, 4),
    normal(2, 2),
    frontend="nd",
)
cases.function(
    "slicing/npx",
    lambda x, like: (npx.slice(x, begin=(0, 1), end=(2, None)), npx.reshape_like(x, like)),
    normal(3, 2),
    normal(6),
)
cases.function(
    "patches",
    lambda x, like, columns: (
        [nd.depth_to_space(x, 2), nd.space_to_depth(x, 2)],
        [nd.Crop(x, h_w=(1, 2), center_crop=True), nd.Crop(x, like, offset=(1, 1))],
        [nd.im2col(x, (2, 2), pad=(0, 1)), nd.im2col(x, (1, 2), (2, 1), (1, 2), (1, 0))],
        [
            nd.col2im(columns, (2, 3), (2, 2)),
            nd.col2im(columns, (3, 3), (2, 1), (2, 2), pad=(0, 0)),
        ],
    ),
    normal(2, 4, 2, 4),
    normal(1, 1, 1, 3),
    normal(2, 4, 2),
    frontend="nd",
)
cases.function(
    "joining",
    lambda a, b, v: (
        [np.concatenate([a, b], -1), np.concatenate([a])],
        [np.stack([a, a * 2], axis) for axis in (0, -1)],
        [np.vstack([a, v]), np.row_stack([v, v]), np.hstack([a, b]), np.hstack([v, v])],
        [np.dstack([a, a]), np.column_stack([v, a]), np.append(a, b, 1)],
    ),
    normal(2, 2),
    normal(2, 1),
    normal(2),
)
cases.function(
    "splitting",
    lambda x: (
        [np.split(x, 2), np.split(x, 1), np.split(x, (1, 3), -1), np.array_split(x, 3, 2)],
        [np.vsplit(x, 2), np.hsplit(x, 1), np.dsplit(x, [3]), np.hsplit(x[0, 0], 2)],
    ),
    normal(2, 1, 4),
)
cases.function(
    "joining and splitting/nd",
    lambda a, b: (
        [nd.concat(a, b), nd.Concat(a, a, dim=-2), nd.stack(a, a), nd.stack(b, b, b, axis=-1)],
        [nd.split(a, 2), nd.split(a, 1), nd.SliceChannel(a, 2, 0, True)],
        [nd.split_v2(a, (1, 3), 1), nd.split_v2(a, 2, squeeze_axis=True)],
    ),
    normal(2, 4),
    normal(2, 1),
    frontend="nd",
)
cases.function(
    "concatenate/nd",
    lambda a: nd.concatenate([a, a], 1),
    normal(2, 1),
    frontend="nd",
    oracle_grad=False,
)
cases.function(
    "insert and delete",
    lambda x, v, at: (
        [np.insert(x, 1, 5.5), np.insert(x, -1, v, 0), np.insert(x, 3, x[:, 0], 1)],
        [np.insert(v, at, v * 2), np.insert(x, at, x, 1), np.insert(v, 0, v)],
        [np.delete(x, -1), np.delete(x, slice(None, None, -2), 1), np.delete(x, at, 1)],
    ),
    normal(2, 3),
    normal(3),
    onp.array([3, 0, -1]),
    oracle_grad=False,
)


def filled_diagonals(hybridize, tall, cube):
    wrapped = tall.copy()
    np.fill_diagonal(tall, 5)
    np.fill_diagonal(wrapped, [7, 8], wrap=True)
    np.fill_diagonal(cube, 1.5)
    return tall, wrapped, cube


cases.script(
    "fill_diagonal", filled_diagonals, normal(5, 2), normal(2, 2, 2), dialects=NEW, hybrid=False
)
for dtype in ("float16", "uint8", "int64"):
    cases.function(
        f"dtypes/{dtype}",
        lambda x: (np.tile(x, 2), np.diag(x[0]), np.tril(x), np.roll(x, 1), np.stack([x, x])),
        integers(0, 9, 2, 2, dtype=dtype),
        grad=False,
        hybrid=False,
    )

for name, mistake in {
    "reshape size": lambda x: np.reshape(x, (4, 2)),
    "reshape two unknowns": lambda x: npx.reshape(x, (-1, -1)),
    "reshape drop": lambda x: npx.reshape(x, (-3, -1)),
    "squeeze": lambda x: np.squeeze(x, 1),
    "expand_dims": lambda x: np.expand_dims(x, 3),
    "transpose repeated": lambda x: np.transpose(x, (0, 0)),
    "transpose short": lambda x: np.transpose(x, (0,)),
    "swapaxes": lambda x: np.swapaxes(x, 0, 2),
    "broadcast_to": lambda x: np.broadcast_to(x, (3, 3)),
    "fliplr": lambda x: np.fliplr(x[0]),
    "diag": lambda x: np.diag(np.stack([x, x])),
    "concatenate": lambda x: np.concatenate([x, x.T]),
    "concatenate nothing": lambda x: np.concatenate([]),
    "split": lambda x: np.split(x, 2, 1),
    "dsplit": lambda x: np.dsplit(x, 1),
    "insert": lambda x: np.insert(x, 7, 1),
    "delete": lambda x: np.delete(x, 6),
}.items():
    cases.error(f"error/{name}", mistake, normal(2, 3), grad=False)
for name, mistake in {
    "reshape codes": lambda x: nd.reshape(x, (0, 0, 0)),
    "moveaxis": lambda x: nd.moveaxis(x, 0, 2),
    "concat dtypes": lambda x: nd.concat(x, x.astype("int32")),
    "split": lambda x: nd.split(x, 2),
    "split squeeze": lambda x: nd.split(x, 1, squeeze_axis=True),
    "split_v2": lambda x: nd.split_v2(x, 2, 1),
    "slice_axis past the end": lambda x: nd.slice_axis(x, 1, 1, 7),
    "slice_axis empty": lambda x: nd.slice_axis(x, 1, 2, 2),
    "slice_like": lambda x: nd.slice_like(x, x.T),
    "depth_to_space": lambda x: nd.depth_to_space(nd.reshape(x, (1, 6, 1, 1)), 2),
}.items():
    cases.error(f"error/nd/{name}", mistake, normal(2, 3), frontend="nd", grad=False)
