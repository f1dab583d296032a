"""Making arrays, in np, npx and nd."""

import numpy as onp
from mxnet import nd, np, npx

from tests.parity.kit import BOTH, Cases, integers, normal

cases = Cases(dialects=BOTH)
NEW = ("2.0",)


def from_data(hybridize, x):
    sources = [1, [True, False], [[]], range(3), onp.int32(3), onp.float64(1), x, [x, x], [x[0], 1]]
    sources += [onp.ones(2, dtype) for dtype in ("bool", "uint8", "int64", "float16", "float64")]
    typed = [([1.7, -1.7], "int32"), ([300, -1], "uint8"), ([2**24 + 1], "int64"), ([1], float)]
    return [np.array(source) for source in sources], [np.array(*pair) for pair in typed]


def from_data_classic(hybridize, x):
    sources = [[1, 2], [[True]], range(2), x, onp.ones(2, "int64"), onp.ones((1, 2))]
    return [nd.array(source) for source in sources], nd.array([1.7], dtype="int8")


def wide_defaults(hybridize):
    npx.set_np(dtype=True)
    try:
        return (
            [np.array([1]), np.array(onp.ones(1, "int32")), np.array(onp.ones(1, "float32"))],
            [np.zeros(1), np.full(1, 1.5), np.eye(1), np.arange(2), np.linspace(0, 1, 2)],
        )
    finally:
        npx.set_np()


cases.script("array", from_data, integers(0, 9, 2), hybrid=False)
cases.script("array/nd", from_data_classic, integers(0, 9, 2), frontend="nd", hybrid=False)
cases.script("float64 by default", wide_defaults, dialects=NEW, hybrid=False)
cases.function(
    "asarray",
    lambda x: [np.asarray(a) for a in (1, 1.5, [1, 2], onp.ones(1), x)] + [np.asarray(x) is x],
    integers(0, 9, 2),
    dialects=NEW,
    hybrid=False,
)
cases.function("copies", lambda x: (np.array(x), np.copy(x)), normal(2, 3), grad=True)
cases.function(
    "nested arrays",
    lambda x, y: np.array([[x[0], 2], y, [x[1] * y[0], x[0]]]),
    normal(2),
    normal(2),
    grad=True,
    reference=lambda x, y: onp.array([[x[0], 2], y, [x[1] * y[0], x[0]]]),
)
cases.function(
    "filled",
    lambda x: (
        [np.zeros(shape) for shape in ((), 2, (0, 3), [2, 1])],
        [np.ones(2, dtype) for dtype in ("bool", "int8", "float16", float, int)],
        [np.full(2, value) for value in (1, 1.5, True, onp.int32(3), onp.float64(2))],
        [np.full((2, 2), x), np.full(2, 2.7, "int32"), np.empty((0, 2))],
        [np.zeros_like(x), np.ones_like(x, "float16"), np.full_like(x, 2.7)],
    ),
    integers(0, 9, 2),
)
cases.function(
    "filled/gradients",
    lambda x: (np.full((2, 3), x), np.ones_like(x), npx.arange_like(x)),
    normal(3),
    grad=True,
)
cases.function(
    "filled/nd",
    lambda x: (
        [nd.zeros(2), nd.ones((1, 2), dtype="int32"), nd.full(2, 1), nd.full(2, 1.5, dtype="int8")],
        [nd.zeros_like(x), nd.ones_like(x), nd.zeros(2, name="state", __layout__="NC")],
        [nd.eye(2), nd.eye(2, 3, 1), nd.eye(3, 2, -1, dtype="int32")],
    ),
    normal(2, dtype="float16"),
    frontend="nd",
)
cases.function(
    "ranges",
    lambda x: (
        [np.arange(*bounds) for bounds in ((3,), (3, 0), (5, 0, -2), (0.1, 0.9, 0.2), (-1.5, 1))],
        [np.arange(1.5, 5, 1.5, "int32"), np.arange(253, 258, dtype="uint8")],
        [np.linspace(0, 1, n, end) for n in (0, 1, 4) for end in (True, False)],
        [np.linspace(-5, 5, 4, dtype="int32"), np.linspace(2, 1, 3, retstep=True)],
        [np.logspace(0, 2, 3), np.logspace(-1, 1, 4, False, 2, "float64")],
        [npx.arange_like(x), npx.arange_like(x, 1, 0.5, 2), npx.arange_like(x, start=2, axis=-1)],
    ),
    normal(2, 3),
)
cases.function(
    "ranges/nd",
    lambda x: (
        [nd.arange(3), nd.arange(3, 0, -1, 2), nd.arange(1.5, 5, 1.5, dtype="int32")],
        [nd.linspace(0, 1, 3), nd.linspace(0, 1, 2, False, dtype="float64")],
        [nd.contrib.arange_like(x, start=1.5, step=1.5, axis=-1, repeat=2)],
        [nd.contrib.index_array(x), nd.contrib.index_array(x, axes=(-1,))],
        [nd.shape_array(x), nd.size_array(x)],
    ),
    integers(0, 9, 2, 3),
    frontend="nd",
)
cases.function(
    "ranges/between arrays",
    lambda a, b: (np.linspace(a, b, 4, axis=-1), np.logspace(a, 1, 3, False, 2)),
    normal(2),
    normal(3, 1),
    grad=True,
    reference=lambda a, b: (onp.linspace(a, b, 4, axis=-1), onp.logspace(a, 1, 3, False, 2)),
)
cases.function(
    "patterns",
    lambda x: (
        [np.eye(2), np.eye(2, 3, 1, "int32"), np.eye(2, 0), np.eye(2, k=5), np.eye(1, dtype=float)],
        [np.identity(2), np.indices((2, 3)), np.indices((2,), "float32"), npx.shape_array(x)],
        [window(n) for window in (np.hanning, np.hamming, np.blackman) for n in (0, 1, 6)],
        [np.diag_indices_from(x), np.tril_indices_from(x), np.triu_indices_from(x, 1)],
    ),
    normal(3, 3),
)
cases.function(
    "triangles",
    lambda x: (
        np.tri(2),
        np.tri(3, 2, -1, "int32"),
        np.tril_indices(3, -1),
        np.triu_indices(2, 0, 3),
    ),
    normal(1),
    dialects=NEW,
)
cases.function(
    "meshgrid",
    lambda a, b, c: (np.meshgrid(a), np.meshgrid(a, b), np.meshgrid(a, b, c, indexing="ij")),
    normal(2),
    normal(3),
    integers(0, 9, 2, 1),
    grad=True,
    oracle_grad=False,
)
cases.script(
    "genfromtxt",
    lambda hybridize: np.genfromtxt(["a,b", "1,2", "3,"], delimiter=",", skip_header=1),
    hybrid=False,
)

for name, mistake in {
    "ragged": lambda: np.array([[1], [1, 2]]),
    "text": lambda: np.array("a"),
    "negative size": lambda: np.zeros(-1),
    "float size": lambda: np.zeros(2.0),
    "order": lambda: np.zeros(2, order="F"),
    "identity": lambda: np.identity(-1),
    "zero step": lambda: np.arange(0, 3, 0),
    "negative num": lambda: np.linspace(0, 1, -1),
    "unknown argument": lambda: nd.zeros(2, colour=1),
}.items():
    cases.error(f"error/{name}", mistake)
cases.error("error/unknown size", lambda: nd.zeros((0, 2)), frontend="nd", dialects=("1.9",))
