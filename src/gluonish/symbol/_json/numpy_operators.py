"""The operators that MXNet's ``np`` and ``npx`` leave in saved graphs, on our functions of those names.

In each function the inputs are positional, and the keywords are the attributes as files spell them.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gluonish import numpy as np
from gluonish import numpy_extension as npx
from gluonish._arrays import subscripts
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.registry import Attrs
from gluonish.symbol._nodes import numbered_outputs
from gluonish.symbol._operators import Operator

Face = Callable[..., Any]


class NumpyOperator(Operator):
    """One of them. It has as many inputs as its function has positional parameters."""

    possible_inputs = ()

    def output_names(self, attrs: Attrs, count: int = 1) -> list[str]:
        listed = _OUTPUTS.get(self.name, 1)
        count = listed(attrs) if callable(listed) else listed
        return ["output"] if count == 1 else numbered_outputs(count)

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Any:
        return self.fn(*arrays, **attrs)


def _parts(attrs: Attrs) -> Any:
    return attrs.get("sections") or len(attrs["indices"])


_OUTPUTS: dict[str, Any] = {
    **{f"_npi_{name}": 2 for name in ("eig", "eigh", "qr", "slogdet", "tril_indices")},
    **{f"_npi_{name}split": _parts for name in ("h", "d")},
    **{f"_{v}_atleast_{n}d": lambda a: a["num_args"] for v in ("np", "npi") for n in (1, 2, 3)},
    "_npi_svd": 3,
    "_npi_lstsq": 4,
    "_npi_average": lambda attrs: 2 if attrs.get("returned") else 1,
    "_npi_unique": lambda attrs: 1 + sum(bool(x) for k, x in attrs.items() if k != "axis"),
}
_FACES: dict[str, Face] = {}


def _face(*names: str) -> Callable[[Face], Face]:
    def register(function: Face) -> Face:
        _FACES.update({f"_npi_{name}": function for name in names})
        return function

    return register


def _plain(function: Face, inputs: int, *attributes: str, **renamed: str) -> Face:
    """``function`` of so many inputs, and of attributes that are its keywords or are renamed to them."""
    keywords = {**{name: name for name in attributes}, **renamed}

    def face(*arrays: Any, **attrs: Any) -> Any:
        return function(*arrays, **{keywords[key]: value for key, value in attrs.items()})

    kind = inspect.Parameter
    parameters = [kind(f"input{i}", kind.POSITIONAL_ONLY) for i in range(inputs)]
    parameters += [kind(name, kind.KEYWORD_ONLY, default=None) for name in keywords]
    face.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return face


def _with_scalar(function: Face, is_first: bool) -> Face:
    def face(data: Any, /, *, scalar: float = 1, is_int: bool = True) -> Any:
        number = int(scalar) if is_int and float(scalar).is_integer() else float(scalar)
        if (
            is_legacy()
            and not is_int
            and data.dtype.kind in "iu"
            and function is not np.true_divide
        ):
            data = data.astype("float64")  # 1.9's graphs do, though its arrays truncate the number
        return function(number, data) if is_first else function(data, number)

    return face


UNARY = """
    absolute arccos arccosh arcsin arcsinh arctan arctanh bitwise_not cbrt ceil copy cos cosh degrees
    exp expm1 fix floor isfinite isinf isnan isneginf isposinf log log10 log1p log2 logical_not
    negative radians reciprocal rint sign sin sinh sqrt square tan tanh trunc
""".split()  # noqa: SIM905
BINARY = """
    add arctan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign
    equal floor_divide fmax fmin fmod gcd greater greater_equal hypot lcm ldexp less less_equal
    logaddexp logical_and logical_or logical_xor maximum minimum mod multiply not_equal power
    subtract true_divide
""".split()  # noqa: SIM905
for _name in UNARY:
    _face(_name)(_plain(getattr(np, _name), 1))
for _name in BINARY:
    _face(_name)(_plain(getattr(np, _name), 2))
    _face(f"{_name}_scalar")(_with_scalar(getattr(np, _name), is_first=False))
    _face(f"r{_name}_scalar")(_with_scalar(getattr(np, _name), is_first=True))

# By name: the number of inputs, then the attributes, which are keywords of the function too.
PLAIN: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["dot", "kron", "matmul", "polyval", "linalg.solve"], (2,)),
    **dict.fromkeys(["all", "any", "argmax", "argmin"], (1, "axis", "keepdims")),
    **dict.fromkeys(["sum", "prod"], (1, "axis", "dtype", "keepdims", "initial")),
    **dict.fromkeys(["std", "var"], (1, "axis", "dtype", "ddof", "keepdims")),
    **dict.fromkeys(["diag", "diagflat", "tril", "triu"], (1, "k")),
    **dict.fromkeys(["diagonal", "trace"], (1, "offset", "axis1", "axis2")),
    **dict.fromkeys(["blackman", "hamming", "hanning"], (0, "M", "dtype")),
    **dict.fromkeys(["eye", "tri"], (0, "N", "M", "k", "dtype")),
    **dict.fromkeys(["flip", "squeeze"], (1, "axis")),
    **dict.fromkeys(["ones", "zeros"], (0, "shape", "dtype")),
    **dict.fromkeys(["linalg.eig", "linalg.eigvals", "linalg.qr", "linalg.svd"], (1,)),
    **dict.fromkeys(["linalg.eigh", "linalg.eigvalsh"], (1, "UPLO")),
    "broadcast_to": (1, "shape"),
    "cross": (2, "axisa", "axisb", "axisc"),
    "cumsum": (1, "axis", "dtype"),
    "diff": (1, "n", "axis"),
    "full_like": (1, "fill_value", "dtype"),
    "indices": (0, "dimensions", "dtype"),
    "logspace": (0, "start", "stop", "num", "endpoint", "base", "dtype"),
    "moveaxis": (1, "source", "destination"),
    "roll": (1, "shift", "axis"),
    "rollaxis": (1, "axis", "start"),
    "rot90": (1, "k", "axes"),
    "transpose": (1, "axes"),
    "tril_indices": (0, "n", "k", "m"),
    "unique": (1, "return_index", "return_inverse", "return_counts", "axis"),
    "linalg.tensorinv": (1, "ind"),
}
for _name, _layout in PLAIN.items():
    _module, _, _last = _name.rpartition(".")
    _face(_last)(_plain(getattr(np.linalg if _module else np, _last), *_layout))

_face("around")(_plain(np.around, 1, "decimals", decimal="decimals"))  # 2.0 writes the second
_face("tensorsolve")(_plain(np.linalg.tensorsolve, 2, a_axes="axes"))
_face("pinv_scalar_rcond")(_plain(np.linalg.pinv, 1, "rcond", "hermitian"))
_face("tensordot_int_axes")(_plain(np.tensordot, 2, "axes"))
_FACES["_np_reshape"] = _plain(npx.reshape, 1, "newshape", "order")
_FACES["_npx_reshape"] = _plain(npx.reshape, 1, "newshape", "reverse", "order")
_FACES["_npx_nonzero"] = _plain(npx.nonzero, 1)
_FACES["_npx_index_add"] = _plain(npx.index_add, 3)
_FACES["_npx_index_update"] = _plain(npx.index_update, 3)


def _constraint_check(x: Any, /, *, msg: str = "Constraint violated.") -> Any:
    return npx.constraint_check(x, msg)


_FACES["_npx_constraint_check"] = _constraint_check


def _without_initial(function: Face, *attributes: str) -> Face:
    def reduced(a: Any, initial: float | None = None, **attrs: Any) -> Any:
        if initial is not None:
            raise MXNetError(f"{function.__name__} takes no initial value.", got=initial)
        return function(a, **attrs)

    return _plain(reduced, 1, "axis", "keepdims", "initial", *attributes)


_face("max")(_without_initial(np.max))
_face("min")(_without_initial(np.min))
_face("mean")(_without_initial(np.mean, "dtype"))


def _joining(function: Face) -> Face:
    def face(*arrays: Any, num_args: int | None = None, dim: int | None = None) -> Any:
        return function(arrays)  # MXNet has dim in these, and no use for it

    return face


def _of_each(function: Face) -> Face:
    return lambda *arrays, num_args: function(*arrays)


def _splitting(function: Face) -> Face:
    def face(
        data: Any, /, *, indices: Any, sections: int = 0, axis: int = 1, squeeze_axis: bool = False
    ) -> Any:
        if squeeze_axis:
            raise MXNetError(f"{function.__name__} cannot squeeze its parts.")
        return function(data, sections or indices[1:])  # the function knows its axis

    return face


for _name in ("column_stack", "dstack", "hstack", "vstack"):
    _face(_name)(_joining(getattr(np, _name)))
for _name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    _face(_name)(_of_each(getattr(np, _name)))
for _name in ("dsplit", "hsplit"):
    _face(_name)(_splitting(getattr(np, _name)))


@_face("concatenate")
def _concatenate(*arrays: Any, num_args: int | None = None, axis: Any = 0, dim: Any = ...) -> Any:
    return np.concatenate(arrays, axis=axis if dim is ... else dim)


@_face("stack")
def _stack(*arrays: Any, num_args: int | None = None, axis: int = 0) -> Any:
    return np.stack(arrays, axis=axis)


@_face("where")
def _where(condition: Any, x: Any, y: Any, /) -> Any:
    return np.where(condition, x, y)


@_face("where_lscalar")
def _where_number_first(condition: Any, y: Any, /, *, scalar: float = 0) -> Any:
    return np.where(condition, scalar, y)


@_face("where_rscalar")
def _where_number_second(condition: Any, x: Any, /, *, scalar: float = 0) -> Any:
    return np.where(condition, x, scalar)


@_face("where_scalar2")
def _where_numbers(condition: Any, /, *, x: float = 0, y: float = 0) -> Any:
    return np.where(condition, x, y)


@_face("nan_to_num")
def _nan_to_num(
    x: Any, /, *, copy: bool = True, nan: float = 0, posinf: Any = None, neginf: Any = None
) -> Any:
    return np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)  # a graph writes to no input


@_face("average")
def _average(
    a: Any,
    weights: Any = None,
    /,
    *,
    axis: Any = None,
    returned: bool = False,
    weighted: bool = True,
) -> Any:
    return np.average(a, axis=axis, weights=weights if weighted else None, returned=returned)


@_face("percentile")
def _percentile(
    a: Any,
    q: Any = None,
    /,
    *,
    axis: Any = None,
    interpolation: str = "linear",
    keepdims: bool = False,
    q_scalar: float | None = None,
) -> Any:
    q = q_scalar if q is None else q
    return np.percentile(a, q, axis=axis, interpolation=interpolation, keepdims=keepdims)


@_face("norm")
def _norm(
    x: Any, /, *, ord: float = 2, axis: Any = None, keepdims: bool = False, flag: int = -1
) -> Any:
    """``flag`` stands for the orders that are no finite number."""
    orders = {-2: None, -1: ord, 0: ord, 1: None, 2: "nuc", 3: np.inf, 4: -np.inf}
    if flag not in orders:
        raise MXNetError("bad flag.", expected=list(orders), got=flag)
    return np.linalg.norm(x, orders[flag], axis, keepdims)


@_face("ediff1d")
def _ediff1d(
    data: Any,
    /,
    *ends: Any,
    to_begin_arr_given: bool = False,
    to_end_arr_given: bool = False,
    to_begin_scalar: float | None = None,
    to_end_scalar: float | None = None,
) -> Any:
    first = ends[0] if to_begin_arr_given else to_begin_scalar
    return np.ediff1d(data, ends[-1] if to_end_arr_given else to_end_scalar, first)


@_face("interp")
def _interp(
    xp: Any,
    fp: Any,
    x: Any = None,
    /,
    *,
    left: float | None = None,
    right: float | None = None,
    period: float | None = None,
    x_scalar: float = 0,
    x_is_scalar: bool = False,
) -> Any:
    return np.interp(x_scalar if x_is_scalar else x, xp, fp, left, right, period)


@_face("bincount")
def _bincount(
    x: Any, weights: Any = None, /, *, minlength: int = 0, has_weights: bool = False
) -> Any:
    return np.bincount(x, weights if has_weights else None, minlength)


@_face("repeats", "repeat")
def _repeats(data: Any, /, *, repeats: Any, axis: int | None = None) -> Any:
    is_one = isinstance(repeats, tuple) and len(repeats) == 1
    return np.repeat(data, repeats[0] if is_one else repeats, axis)


@_face("pad")
def _pad(
    data: Any,
    /,
    *,
    pad_width: Any,
    mode: str = "constant",
    constant_value: float = 0,  # 1.9's name for the next
    constant_values: float = 0,
    reflect_type: str = "even",
) -> Any:
    options: dict[str, Any] = {}
    if mode == "constant":
        options["constant_values"] = constant_value or constant_values
    elif mode in ("reflect", "symmetric"):
        options["reflect_type"] = reflect_type
    return np.pad(data, pad_width, mode, **options)


def _place(int_ind: int | None = None, **bounds: Any) -> Any:
    return slice(*map(bounds.get, ("start", "stop", "step"))) if int_ind is None else int_ind


def _delete(arr: Any, obj: Any = None, axis: int | None = None, **place: Any) -> Any:
    return np.delete(arr, _place(**place) if obj is None else obj, axis)


def _insert(*arrays: Any, val: float | None = None, axis: int | None = None, **place: Any) -> Any:
    arr, values, *where = arrays if val is None else (arrays[0], val, *arrays[1:])
    return np.insert(arr, where[0] if where else _place(**place), values, axis)


def _any_inputs(face: Face) -> Face:
    """A ``_plain`` face without inputs, made to take any number."""
    signature = inspect.signature(face)
    rest = inspect.Parameter("arrays", inspect.Parameter.VAR_POSITIONAL)
    face.__signature__ = signature.replace(parameters=[rest, *signature.parameters.values()])  # type: ignore[attr-defined]
    return face


_PLACE = ("start", "stop", "step", "int_ind", "axis")
_face("delete")(_any_inputs(_plain(_delete, 0, *_PLACE)))
_face("insert_scalar", "insert_slice", "insert_tensor")(
    _any_inputs(_plain(_insert, 0, "val", *_PLACE))
)


@_face("advanced_indexing")
def _index(data: Any, index: Any, /) -> Any:
    return data[index]


@_face("advanced_indexing_multiple")
def _index_axes(data: Any, indices: Any, /) -> Any:
    return data[tuple(indices[i] for i in range(indices.shape[0]))]


@_face("boolean_mask_assign_scalar")
def _fill_masked(data: Any, mask: Any, /, *, value: Any, start_axis: int = 0) -> Any:
    return subscripts.with_item(data, (*[slice(None)] * start_axis, mask.astype(bool)), value)


@_face("boolean_mask_assign_tensor")
def _assign_masked(data: Any, mask: Any, value: Any, /, *, start_axis: int = 0) -> Any:
    return _fill_masked(data, mask, value=value, start_axis=start_axis)


@_face("fill_diagonal")
def _fill_diagonal(a: Any, /, *, val: Any, wrap: bool = False) -> Any:
    filled = a.copy()
    np.fill_diagonal(filled, val, wrap)
    return filled


@_face("diag_indices_from")
def _diag_indices(data: Any, /) -> Any:
    return np.stack(np.diag_indices_from(data))


@_face("einsum")
def _einsum(*operands: Any, subscripts: str, num_args: int | None = None, optimize: int = 0) -> Any:
    return np.einsum(subscripts, *operands, optimize=bool(optimize))


@_face("tensordot")
def _tensordot(a: Any, b: Any, /, *, a_axes_summed: Any, b_axes_summed: Any) -> Any:
    return np.tensordot(a, b, (a_axes_summed, b_axes_summed))


@_face("cholesky")
def _cholesky(a: Any, /, *, lower: bool = True) -> Any:
    return np.linalg.cholesky(a, upper=not lower)


@_face("pinv")
def _pinv(a: Any, rcond: Any, /, *, hermitian: bool = False) -> Any:
    return np.linalg.pinv(a, rcond=rcond, hermitian=hermitian)


@_face("matrix_rank", "matrix_rank_none_tol")
def _rank(
    a: Any,
    tol: Any = None,
    /,
    *,
    hermitian: bool = False,
    finfoEps32: float = 0,
    finfoEps64: float = 0,
) -> Any:
    return np.linalg.matrix_rank(a, tol=tol, hermitian=hermitian)  # it knows each dtype's epsilon


@_face("lstsq")
def _lstsq(
    a: Any,
    b: Any,
    /,
    *,
    rcond: float = -1,
    new_default: bool = False,
    finfoEps32: float = 0,
    finfoEps64: float = 0,
) -> Any:
    return np.linalg.lstsq(a, b, None if new_default else rcond)


@_face("arange")
def _arange(
    *,
    start: float,
    stop: float | None = None,
    step: float = 1,
    repeat: int = 1,
    infer_range: bool = False,
    dtype: Any = None,
) -> Any:
    if infer_range:
        raise MXNetError("np.arange cannot infer where it stops.")
    values = np.arange(start, stop, step, dtype=dtype or "float32")
    return values if repeat == 1 else np.repeat(values, repeat)


@_face("identity")
def _identity(*, shape: Any, dtype: Any = None) -> Any:
    return np.identity(shape[0], dtype)


@_face("full")
def _full(
    *,
    shape: Any,
    dtype: Any = None,
    value_type: int = 2,
    int_value: int = 0,
    uint_value: int = 0,
    double_value: float = 0,
) -> Any:
    return np.full(shape, _typed(value_type, int_value, uint_value, double_value), dtype=dtype)


def _typed(value_type: int, signed: int, unsigned: int, real: float) -> float:
    """2.0 has a field for each kind of number."""
    return signed if value_type == 0 else unsigned if value_type == 1 else real


@_face("linspace")
def _linspace(
    *,
    num: int,
    endpoint: bool = True,
    dtype: Any = None,
    value_type: int = 0,
    start_int: int = 0,
    stop_int: int = 0,
    start_uint: int = 0,
    stop_uint: int = 0,
    start_double: float = 0,
    stop_double: float = 0,
) -> Any:
    start = _typed(value_type, start_int, start_uint, start_double)
    stop = _typed(value_type, stop_int, stop_uint, stop_double)
    return np.linspace(start, stop, num, endpoint, dtype=dtype)


def _sampler(function: Face, *parameters: str, **others: str) -> Face:
    """A sampler's parameters are attributes, but for those that are None: they are its inputs."""

    def sample(*arrays: Any, **attrs: Any) -> Any:
        inputs = list(arrays)
        values = [attrs.pop(name, None) for name in parameters]
        if values.count(None) != len(inputs):
            raise MXNetError(
                "wrong number of inputs.", expected=values.count(None), got=len(inputs)
            )
        return function(*(inputs.pop(0) if x is None else x for x in values), **attrs)

    return _any_inputs(_plain(sample, 0, *parameters, **{"size": "size", **others}))


# By name, a sampler's parameters. Those of the first group also take a dtype.
SAMPLERS = {
    "uniform": ("low", "high"),
    "gamma": ("shape", "scale"),
    **dict.fromkeys(["normal", "laplace"], ("loc", "scale")),
    **dict.fromkeys(["gumbel", "logistic"], ("loc", "scale")),
    **dict.fromkeys(["exponential", "rayleigh"], ("scale",)),
    **dict.fromkeys(["pareto", "weibull"], ("a",)),
}
for _name, _parameters in SAMPLERS.items():
    _function = getattr(np.random, _name)
    _dtype = {"dtype": "dtype"} if "dtype" in inspect.signature(_function).parameters else {}
    _face(_name)(_sampler(_function, *_parameters, **_dtype))
_face("powerd")(_sampler(np.random.power, "a"))
_face("multinomial")(_sampler(np.random.multinomial, "n", "pvals"))
_face("uniform_n")(_sampler(npx.random.uniform_n, "low", "high", size="batch_shape", dtype="dtype"))
_face("normal_n")(_sampler(npx.random.normal_n, "loc", "scale", size="batch_shape", dtype="dtype"))


@_face("bernoulli")
def _bernoulli(
    given: Any = None,
    /,
    *,
    is_logit: bool,
    prob: float | None = None,
    logit: float | None = None,
    size: Any = None,
    dtype: Any = None,
) -> Any:
    chance: Any = {"logit": logit} if is_logit else {"prob": prob}
    chance = chance if given is None else dict.fromkeys(chance, given)
    return npx.random.bernoulli(**chance, size=size, dtype=dtype)


@_face("choice")
def _choice(
    *arrays: Any,
    a: int | None = None,
    size: Any = None,
    replace: bool = True,
    weighted: bool = False,
) -> Any:
    """It draws positions, which a further node takes from the array."""
    count = arrays[0].shape[0] if a is None else a
    return np.random.choice(count, size, replace, arrays[-1] if weighted else None)


# 1.9 gives these the prefix ``_np_``.
RENAMED_IN_2_0 = {
    f"_np_{name}": f"_npi_{name}"
    for name in """
    all any atleast_1d atleast_2d atleast_3d copy cumsum diag diagflat diagonal dot max min moveaxis
    prod roll squeeze sum trace transpose
    """.split()  # noqa: SIM905
}
_FACES.update({old: _FACES[new] for old, new in RENAMED_IN_2_0.items()})


@functools.cache
def _operator(name: str) -> NumpyOperator:
    return NumpyOperator(name, _FACES[name])


def find(name: str) -> NumpyOperator | None:
    """The operator of this name, if it is one of these."""
    return _operator(name) if name in _FACES else None
