"""Small computations that cross between gluonish and the real MXNets as saved graphs.

The real MXNets import this module too. The expressions' names are the keys of ``inputs``.
"""

import ast

import mxnet as mx
import numpy as onp

NUMPY = """
x + y, x - v, x * y, x / p, x % p, p ** y, -x, abs(x)
x + 2, 2 - x, x - 0.5, x * 3, x / 4, 2 / p, x % 0.7, 3 % p, p ** 1.5, 2 ** x, x ** 2
i + 2, i * 0.5, i / 2, i % 3, i - i
x // p, x // 0.7, 3 // p
x > y, x >= 0.5, x < v, x <= 0, x == x, i != 1, 1 < x
np.maximum(x, y), np.minimum(x, 0.1), np.maximum(0.2, x), np.minimum(x, v)
np.fmax(x, y), np.fmin(x, 0.1), np.fmod(x, p), np.fmod(x, 0.7), np.fmod(3, p)
np.logical_and(x > 0, y > 0), np.logical_or(x > 0, y > 0), np.logical_xor(x > 0, y > 0)
np.logical_and(i, 1)
np.logical_not(x > 0)
np.arctan2(x, y), np.arctan2(x, 2), np.arctan2(2, x), np.hypot(x, y), np.copysign(x, y)
np.copysign(x, -1), np.copysign(2, x)
np.ldexp(x, y), np.ldexp(x, 2), np.ldexp(2, x)
np.logaddexp(x, y), np.logaddexp(x, 1)
np.bitwise_and(i, i + 1), np.bitwise_or(i, 2), np.bitwise_xor(i, 3), np.invert(i), np.lcm(i, 6)
np.gcd(i, 6), np.bitwise_left_shift(i, 1), np.bitwise_right_shift(8, i)
np.exp(x), np.expm1(x), np.log(p), np.log2(p), np.log10(p), np.log1p(p), np.sqrt(p), np.cbrt(x)
np.square(x), np.reciprocal(p), np.sign(x)
np.sin(x), np.cos(x), np.tan(p / 2), np.tanh(x), np.sinh(x), np.cosh(x), np.arcsin(p / 3)
np.arccos(p / 3), np.arctan(x), np.arcsinh(x), np.arccosh(p + 1), np.arctanh(p / 3), np.degrees(x)
np.radians(x)
np.floor(x), np.ceil(x), np.rint(x), np.trunc(x), np.fix(x), np.around(x, 1)
np.isnan(np.log(x)), np.isinf(1 / np.floor(x)), np.isfinite(np.log(x)), np.isposinf(1 / np.floor(x))
np.isneginf(x)
np.nan_to_num(np.log(x), nan=2.0)
np.clip(x, -0.5, 0.5), x.clip(0, None)
x.astype("int32"), (x > 0).astype("float32"), x.astype("float64"), i.astype("float32")
x.astype("float16")
x.copy()
np.where(x > 0, x, y), np.where(x > 0, x, 2), np.where(x > 0, 3, y), np.where(x > 0, 1.0, 2.0)
np.where(v > 0, x, v)
x.sum(), x.sum(axis=1), x.sum(axis=(0, 2), keepdims=True), i.sum(axis=-1)
x.sum(axis=1, dtype="float64")
x.mean(), x.mean(axis=0), x.mean(axis=(1, 2), keepdims=True)
x.max(), x.max(axis=1), x.min(axis=-1, keepdims=True), np.amax(x, axis=2), np.amin(x, axis=2)
p.prod(axis=1)
x.var(axis=1), x.std(axis=-1, keepdims=True), x.var(ddof=1), np.std(x, axis=(1, 2))
x.argmax(axis=1), x.argmin(axis=-1), x.argmax()
np.all(x > -1, axis=1), np.any(x > 1, axis=2, keepdims=True), np.any(x > 0)
np.cumsum(x, axis=1), np.cumsum(x)
np.average(x, axis=2, weights=v * v), np.average(x, axis=1)
np.percentile(x, 30, axis=2), np.quantile(x, 0.5, axis=1, keepdims=True)
np.linalg.norm(x, axis=2), np.linalg.norm(x, ord=1, axis=1, keepdims=True), np.linalg.norm(m)
np.linalg.norm(x, "fro", axis=(1, 2))
np.linalg.norm(x, np.inf, axis=2), np.linalg.norm(m, 1), np.linalg.norm(m, "nuc")
np.linalg.norm(m, 2), np.linalg.norm(v, 3)
np.sort(x, axis=1), np.argsort(x, axis=-1)
np.diff(x, axis=1), np.ediff1d(v), np.ediff1d(v, to_begin=1.0, to_end=v)
x.reshape(-1, 12), x.reshape(-1), np.reshape(x, (-1, 2, 6))
npx.reshape(x, (-2, -5)), npx.reshape(x, (-5, -6, 2, -1)), npx.reshape(x, (-1, -2), reverse=True)
npx.reshape(x[:, :1], (-2, -3, -4))
x.T, x.transpose(0, 2, 1), np.swapaxes(x, 0, 2), np.moveaxis(x, 0, -1)
np.rollaxis(x, 2, 1)
np.expand_dims(x, 1), np.squeeze(np.expand_dims(x, 1), 1), x.flatten(), np.ravel(x)
npx.batch_flatten(x)
np.atleast_2d(v), np.atleast_3d(m), np.atleast_1d(v)
np.broadcast_to(v, (2, 4)), np.tile(x, (1, 2, 1)), np.tile(v, 2), np.repeat(x, 2, axis=1)
np.repeat(v, 2)
np.repeat(m, [1, 0, 2, 1], axis=0)
np.flip(x, 1), np.flip(x), np.roll(x, 1, axis=2), np.roll(x, (1, -1), axis=(1, 2)), np.rot90(m)
np.roll(m, 3)
np.concatenate([x, y], axis=1), np.concatenate([x, y]), np.stack([x, y], axis=-1)
np.concatenate([v, v], axis=None), np.append(x, y, axis=2)
np.vstack([m, m]), np.hstack([x, y]), np.dstack([x, y]), np.column_stack([v, v])
np.split(x, 2, axis=2), np.split(x, [1], axis=1)
np.array_split(x, 3, axis=2)
np.hsplit(x, 3), np.dsplit(x, [1, 3]), np.vsplit(m, 2), np.hsplit(v, 2)
np.pad(x, ((0, 0), (1, 2), (0, 1)), mode="constant", constant_values=2)
np.pad(x, ((0, 0), (1, 1), (2, 0)), mode="edge")
np.pad(x, ((0, 0), (1, 1), (2, 0)), mode="reflect")
np.pad(x, ((0, 0), (1, 1), (2, 0)), mode="symmetric")
np.tril(x), np.tril(m, -1), np.diag(v), np.diag(m, 1), np.diagonal(x, 0, 1, 2), np.diagflat(v)
np.trace(m)
np.triu(x, 1), np.tri(3, 4) * x
np.delete(x, 1, axis=1), np.delete(x, slice(0, 3, 2), axis=2)
np.insert(x, 1, 5.0, axis=1), np.insert(m, slice(0, 2), 1.0, axis=1), np.insert(m, 2, v, axis=0)
x[0], x[-1], x[:, 1], x[:, -1], x[:, 1:], x[..., ::2], x[:, ::-1], x[:, None], x[1:], x[:, 0, 1:3]
x[:-1, :, -2:]
m[i]
x[:, j], m[j, j]
x[j]
x[:, :, j], x[:, j, j]
np.take(x, j, axis=1), np.take(m, i, axis=0), np.take(x, j + 5, axis=2, mode="wrap"), np.take(m, j)
np.take_along_axis(x, np.argsort(x, axis=2), axis=2)
npx.pick(x, i), npx.pick(x, i, axis=-1, keepdims=True), npx.one_hot(i, 4)
npx.gather_nd(m, np.stack([i, i]))
npx.topk(x, k=2), npx.topk(x, k=2, ret_typ="both", axis=1)
npx.slice(x, begin=(None, 1), end=(None, 3)), npx.reshape_like(x.reshape(-1), y)
npx.arange_like(x, axis=1), npx.shape_array(x)
npx.broadcast_like(x[:, :1], y), npx.slice_like(x, y[:, :2], axes=(1,)), npx.stop_gradient(x)
npx.index_add(m, np.stack([j]), m[:2]), npx.index_update(m, np.stack([j]), m[:2])
np.dot(x, m), np.dot(v, v), np.dot(m, v), np.matmul(x, m), np.matmul(x, y.transpose(0, 2, 1))
np.matmul(x, v)
np.tensordot(x, m, 1), np.tensordot(x, y, ((1, 2), (1, 2))), np.inner(x, m), np.outer(v, v)
np.vdot(x, y)
np.einsum("bij,bkj->bik", x, y), np.einsum("bij,jk", x, m), np.einsum("bij->bj", x)
np.kron(m, m), np.cross(x[..., :3], y[..., :3])
npx.batch_dot(x, y, transpose_b=True), npx.batch_dot(x, y, transpose_a=True)
np.linalg.inv(s), np.linalg.det(s), np.linalg.slogdet(s), np.linalg.cholesky(s)
np.linalg.solve(s, m)
np.linalg.pinv(s), np.linalg.eigvalsh(s), np.linalg.svd(s)[1], np.linalg.tensorinv(s, 1)
np.linalg.tensorsolve(s, v)
np.linalg.eigh(s)[0], abs(np.linalg.qr(s)[1]), np.linalg.matrix_rank(s)
np.zeros_like(x), np.ones_like(i), np.full_like(x, 2.5), x + np.zeros((3, 4)), x * np.ones((4,))
x + np.full((3, 1), 1.5)
x + np.arange(4), x * np.arange(1, 9, 2), x + np.eye(3, 4), m + np.identity(4)
np.indices((3, 4))[1] + i[0, 0]
x + np.linspace(0, 1, 4), x + np.logspace(0, 1, 4), x + np.hanning(4), x + np.hamming(4)
x + np.blackman(4)
np.polyval(v, x), np.interp(x, np.arange(4), v)
np.bincount(j, minlength=5), np.median(x, axis=2), np.pad(x, 1, mode="wrap"), np.meshgrid(v, x[0, 0])
np.unique(j)
npx.nonzero(m > 0)
m[m > 0]
np.histogram(m, 3, range=(-3, 3))
np.unravel_index(j, (2, 2))
npx.relu(x), npx.sigmoid(x), npx.erf(x), npx.erfinv(p / 3), npx.gamma(p), npx.gammaln(p)
npx.smooth_l1(x, scalar=1.0)
npx.softmax(x), npx.softmax(x, axis=1, temperature=2.0), npx.log_softmax(x, axis=1)
npx.softmax(x, length=i + 1, use_length=True)
npx.masked_softmax(x, y > 0), np.exp(npx.masked_log_softmax(x, y > 0))
npx.activation(x, act_type="softrelu"), npx.leaky_relu(x, act_type="gelu")
npx.leaky_relu(x, act_type="elu", slope=0.5), npx.leaky_relu(x, slope=0.1), npx.dropout(x, p=0.5)
npx.activation(x, act_type="mish"), npx.activation(x, act_type="log_sigmoid")
npx.fully_connected(x, m, v, num_hidden=4, no_bias=False, flatten=False), npx.layer_norm(x, v, v)
npx.embedding(i, m, input_dim=4, output_dim=4)
npx.sequence_mask(x, n, use_sequence_length=True, axis=1, value=-1)
x + np.random.uniform(0, 1, size=(4,)) * 0, x + np.random.normal(x, 0)
x + np.random.normal(0, 1, size=(4,)) * 0, np.random.uniform(x, x)
np.random.randint(2, 3, size=(2,))
x / x.shape[0], x.reshape(x.shape[0] * 3, 4), x * np.arange(x.shape[0])[:, None, None]
np.zeros((x.shape[0], 2)), np.ones((2 * x.shape[0] + 1,)) * v[0]
np.concatenate([x, x])[1:].reshape(-1, 2, 6)
np.broadcast_to(v, (x.shape[0], 4)), np.tile(m, (x.shape[0], 1)), x[np.arange(x.shape[0]), i[:, 0]]
np.dot(x[:, 0], y[:, 0].T) * np.eye(x.shape[0])
(x[:, None] - y).reshape(x.shape[0], x.shape[0], 12)
x * np.array([1.0, 2.0, 3.0, 4.0]), x[:, [2, 0]], x[:, -1, [-1, 0]], x[..., None, j]
x[:, j, None, j], np.where(x > 0, x, -np.inf)
assigned(x, at[:, 1], 0), assigned(x, at[:, 1:, :2], y[:, 1:, 2:]), assigned(x, x > 0, 2)
x.sum() * x, x.max() > 0, x.sum().astype("int32"), i.max(axis=1), i // 2, -i % 2, np.dot(i, i.T)
np.sort(i), i.argmax(axis=1)
"""
CLASSIC = """
x + y, x * 2, 1 - x, 2 / p, p**2, x > y, x <= 0, -x, F.broadcast_mul(x, F.reshape(v, (1, 1, 4)))
F.add_n(x, y, p), F.maximum(x, 0.5)
F.sum(x), F.mean(x, axis=1, exclude=True), F.max(x, axis=(1, 2), keepdims=True), F.norm(x, axis=2)
F.norm(x, ord=1), F.nansum(F.log(x), axis=1), F.argmax(x, axis=1), F.moments(x, axes=(1,))
F.reshape(x, (0, -1)), F.reshape(x, (-3, -4, 2, -1)), F.flatten(x), F.expand_dims(x, 1)
F.transpose(x), F.swapaxes(x, 1, 2), F.flip(x, 1), F.tile(x, (1, 2)), F.repeat(x, 2, 1)
F.slice_axis(x, 1, 1, None), F.slice(x, (None, 0), (None, 3), (None, 2))
F.slice_like(x, F.slice_axis(y, 2, 0, 2)), F.split(x, 2, axis=2), F.split(x, 3, squeeze_axis=True)
F.split_v2(x, (1,), axis=1)
F.concat(x, y, dim=2), F.stack(x, y, axis=1), F.broadcast_axis(F.expand_dims(x, 0), 0, 2)
F.broadcast_to(F.expand_dims(x, 1), (0, 2, 0, 0)), F.broadcast_like(F.sum(x, 1, True), y)
F.reshape_like(F.flatten(x), y)
F.take(m, i), F.pick(x, i), F.one_hot(i, 4), F.batch_take(m, F.concat(j, j, dim=0))
F.gather_nd(m, F.stack(j, j)), F.scatter_nd(F.take(m, j), F.stack(j), (3, 4)), F.where(x > 0, x, y)
F.where(n > 1, x, y)
F.topk(x, k=2, ret_typ="both"), F.topk(x, ret_typ="mask"), F.sort(x, is_ascend=False)
F.argsort(x, 1), F.cumsum(x, 1), F.diag(m), F.shape_array(x), F.size_array(x), F.cast(x, "int32")
F.zeros_like(x), F.ones_like(x), F.zeros((2, 2)) + F.sum(v * 0, keepdims=True).broadcast_to((2, 2))
F.arange(4) * v, F.eye(4) + m, F.contrib.arange_like(x, axis=1), F.BlockGrad(x), F.identity(x)
F.dot(x, m), F.dot(m, m, transpose_a=True), F.batch_dot(x, y, transpose_b=True)
F.linalg.gemm2(x, y, transpose_a=True, alpha=2), F.linalg.potrf(s), F.linalg.det(s)
F.linalg.sumlogdiag(s), F.linalg.syrk(x)
F.clip(x, -1, 1), F.hard_sigmoid(x), F.smooth_l1(x, 2), F.softsign(x), F.rsqrt(p), F.round(x)
F.softmin(x), F.softmax(x, axis=1, temperature=2), F.SoftmaxActivation(F.flatten(x))
F.contrib.div_sqrt_dim(x), F.L2Normalization(x), F.MakeLoss(x)
F.SequenceMask(x, n, True, value=2, axis=1), F.SequenceLast(x, n, True, axis=1)
F.SequenceReverse(F.swapaxes(x, 0, 1), n, True), F.SequenceLast(x)
F.Convolution(z, k, kernel=(3, 3), num_filter=4, no_bias=True)
F.Convolution(z, k, v, kernel=(3, 3), num_filter=4, pad=(1, 1), stride=(2, 2))
F.Deconvolution(z, k, kernel=(3, 3), num_filter=4, stride=(2, 2))
F.Pooling(z, (2, 2), "avg", pad=(1, 1))
F.Pooling(z, (3, 3), stride=(2, 2), pooling_convention="full"), F.Pooling(z, global_pool=True)
F.LRN(z, nsize=3), F.InstanceNorm(z, v, v), F.LeakyReLU(z, v, act_type="prelu")
F.UpSampling(z, scale=2, sample_type="nearest"), F.pad(z, "reflect", (0, 0, 0, 0, 1, 2, 2, 1))
F.depth_to_space(z, 2), F.space_to_depth(z, 2), F.im2col(z, (2, 2))
F.contrib.BilinearResize2D(z, height=4, width=9), F.contrib.AdaptiveAvgPooling2D(z, output_size=2)
F.contrib.MultiBoxPrior(z, sizes=(0.5,), ratios=(1, 2)), F.contrib.box_iou(m, m * 2)
F.contrib.box_nms(F.flatten(x).reshape((0, 2, 6)))
F.contrib.foreach(lambda row, s: (row * v + s[0], [s[0] + row]), m, [v])
F.contrib.foreach(lambda row, s: (F.dot(row, m), [s[0] + row]), F.swapaxes(x, 0, 1), [F.sum(y, 1)])
F.contrib.while_loop(lambda a, b: F.sum(a) < 1e9, lambda a, b: ([a * v], [a + 1, b * 2]), [v * 1, m], 3)
F.contrib.while_loop(lambda a: F.sum(a * a) < 50, lambda a: ([a], [a * 2]), [v], 9)[1]
F.contrib.while_loop(lambda a, b: F.sum(a * a) < 50, lambda a, b: ([], [a * 2, a]), [v, v + 1], 9)[1]
F.contrib.cond(F.sum(v) > 0, lambda: x * y, lambda: x - 1)
F.contrib.cond(F.sum(v) < 0, lambda: x * y, lambda: x - 1)
"""
# These can also be saved from Symbols, whose shapes are not known.
ON_SYMBOLS = """
(2 - x) * y / p**2 + np.exp(-abs(x)), np.where(0 < x, np.maximum(x, y), 1), x.clip(0, None).T
x.sum(axis=1, keepdims=True) + np.std(x, axis=1, keepdims=True, ddof=1), x.argmax(-1).astype("int32")
x[1, 1:][None], x[..., -1], x[:, ::2], np.split(np.concatenate([x, y], axis=1), [2], axis=1)
np.einsum("bij,jk", x.transpose(0, 1, 2), m).reshape(-1, 12), np.dot(x, m) + np.arange(4) + np.ones((4,))
npx.pick(npx.softmax(npx.relu(x), axis=1), i), npx.fully_connected(x, m, v, num_hidden=4, flatten=False)
np.linalg.norm(np.stack([x, y]), axis=-1), np.random.normal(x, 0), npx.batch_dot(x, y, transpose_b=True)
np.append(np.fliplr(x), np.flipud(np.fabs(y))), np.atleast_3d(m, v)
np.hsplit(m, [1]) + np.vsplit(m, 2) + np.dsplit(x, 2)
np.outer(v, m).sum() + np.vdot(x, y) + np.inner(x, m), np.average(x, 1, p, True), np.ediff1d(m, v, 2)
np.quantile(x, 0.3, axis=1, keepdims=True), np.linalg.cholesky(s) + np.linalg.pinv(s), np.linalg.slogdet(s)
np.random.lognormal(x, 0) * npx.constraint_check(p > 0).astype("float32"), np.unique(i, return_counts=True)
"""


def inputs(batch):
    """The arrays that expressions may name. Those with a batch axis have it first."""
    random = onp.random.RandomState(batch)

    def normal(*shape):
        return random.standard_normal(shape).astype("float32")

    m = normal(4, 4)
    return {
        "x": normal(batch, 3, 4),
        "y": normal(batch, 3, 4),
        "p": random.uniform(0.5, 2, (batch, 3, 4)).astype("float32"),
        "z": normal(batch, 4, 6, 6),
        "i": random.randint(0, 3, (batch, 3)).astype("int32"),
        "n": random.randint(1, 4, (batch,)).astype("float32"),
        "v": normal(4),
        "m": m,
        "s": m @ m.T + 4 * onp.eye(4, dtype="float32"),
        "k": normal(4, 4, 3, 3),
        "j": onp.array([1, 0], "int32"),
    }


BATCHED = "xypzin"


def listed(table):
    """The expressions of a table, one by one."""
    trees = (ast.parse(f"{line},", mode="eval").body for line in table.strip().splitlines())
    return list(dict.fromkeys(ast.unparse(item) for tree in trees for item in tree.elts))


def names_in(expression):
    """The inputs that an expression reads."""
    found = {node.id for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Name)}
    return sorted(found & inputs(1).keys())


def arrays_for(expression, batch, frontend):
    """Its inputs as arrays of ``mx.np`` or ``mx.nd``."""
    given = inputs(batch)
    return [frontend.array(given[name], dtype=given[name].dtype) for name in names_in(expression)]


def dynamic_axes(expression):
    """The ``dynamic_axes`` for the batch axis of its inputs ``data0``, ``data1``..."""
    names = enumerate(names_in(expression))
    return {f"data{i}": {0: "batch"} for i, name in names if name in BATCHED}


def _variables(count):
    return [mx.sym.var(f"data{i}" if count > 1 else "data") for i in range(count)]


def on_symbols(expression):
    """An expression as a Symbol, whose variables are named as in an export."""
    variables = [x.as_np_ndarray() for x in _variables(len(names_in(expression)))]
    return mx.sym.Group(_value(expression, variables, np=mx.sym.np, npx=mx.sym.npx))


def outputs_of(graph, expression, batch, is_np):
    """What gluonish makes of the JSON that MXNet exported for an expression."""
    with mx.np_shape(is_np), mx.util.np_array(is_np):
        arrays = arrays_for(expression, batch, mx.np if is_np else mx.nd)
        block = mx.gluon.SymbolBlock(mx.sym.fromjson(graph), _variables(len(arrays)))
        block.hybridize(False)
        return [x.asnumpy() for x in flat(block(*arrays))]


def flat(nest):
    """The arrays in nested lists."""
    return [x for part in nest for x in flat(part)] if isinstance(nest, list | tuple) else [nest]


def _assigned(x, key, value):
    x = x.copy()
    x[key] = value
    return x


def _value(expression, arrays, **modules):
    scope = dict(zip(names_in(expression), arrays, strict=True), at=onp.s_, assigned=_assigned)
    return flat(eval(expression, {**scope, **modules}))


class Modern(mx.gluon.HybridBlock):
    """An expression as a block with ``forward``."""

    def __init__(self, expression):
        super().__init__()
        self._expression = expression

    def forward(self, *arrays):
        return _value(self._expression, arrays, np=mx.np, npx=mx.npx, F=mx.nd)


class Legacy(mx.gluon.HybridBlock):
    """An expression as a block with ``hybrid_forward``."""

    def __init__(self, expression):
        super().__init__()
        self._expression = expression

    def hybrid_forward(self, F, *arrays):
        return _value(self._expression, arrays, np=F.np, npx=F.npx, F=F)
