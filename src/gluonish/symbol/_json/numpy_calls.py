"""Calls of ``np`` and ``npx`` functions on Symbols, as the operators that MXNet would save for them.

No shapes are known here. ``export`` knows them, and so can write many more calls.
"""

from __future__ import annotations

import functools
import inspect
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gluonish import numpy as np
from gluonish._core.base.errors import UnsupportedError
from gluonish._core.ir.registry import unprefixed
from gluonish.symbol import _arguments, _operators
from gluonish.symbol._json import numpy_operators
from gluonish.symbol._json.numpy_operators.direct import PLAIN
from gluonish.symbol._json.numpy_operators.elementwise import BINARY, UNARY
from gluonish.symbol._json.numpy_operators.sampling import SAMPLERS
from gluonish.symbol._nodes import Slot, SymbolNode


class OperatorCall(NamedTuple):
    """An operator under 2.0's name. Each input is a ``Slot`` of the node, or a further call."""

    op: str
    inputs: Sequence[Any]
    attrs: dict[str, Any]


def _call(op: str, /, *inputs: Any, **attrs: Any) -> OperatorCall:
    if not all(isinstance(x, Slot | OperatorCall) for x in inputs):
        raise TypeError("an input is not a Symbol")
    return OperatorCall(
        op, inputs, {key: value for key, value in attrs.items() if value is not None}
    )


def _scalar(number: Any) -> dict[str, Any]:
    return {"scalar": float(number), "is_int": isinstance(number, numbers.Integral)}


_MIRRORED = {"less": "greater", "less_equal": "greater_equal"}
_MIRRORED |= {b: a for a, b in _MIRRORED.items()}
_ORDERED = """
    arctan2 bitwise_left_shift bitwise_right_shift copysign floor_divide fmod ldexp mod power
    subtract true_divide
""".split()  # noqa: SIM905


def _binary(name: str) -> Callable[..., OperatorCall]:
    def translate(x1: Any, x2: Any) -> OperatorCall:
        if isinstance(x2, numbers.Real):
            return _call(f"_npi_{name}_scalar", x1, **_scalar(x2))
        if isinstance(x1, numbers.Real):
            reflected = f"r{name}" if name in _ORDERED else _MIRRORED.get(name, name)
            return _call(f"_npi_{reflected}_scalar", x2, **_scalar(x1))
        return _call(f"_npi_{name}", x1, x2)

    return translate


def _given(function: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    """The arguments by name, but for those that restate a default of None."""
    signature = inspect.signature(function)
    bound = signature.bind(*args, **kwargs).arguments
    is_idle = lambda key: bound[key] is None and signature.parameters[key].default is None  # noqa: E731
    return {key: x for key, x in bound.items() if not is_idle(key) and key not in ("ctx", "device")}


def _plain(
    op: str, function: Callable[..., Any], count: int, *attributes: str
) -> Callable[..., OperatorCall]:
    def translate(*args: Any, **kwargs: Any) -> OperatorCall:
        given = _given(function, args, kwargs)
        inputs = [given.pop(key) for key in list(given)[:count]]
        if "correction" in given:
            given["ddof"] = given.pop("correction")
        if extra := given.keys() - set(attributes):
            raise TypeError(f"MXNet's operator has no {min(extra)}")
        return _call(op, *inputs, **given)

    return translate


def _sampler(name: str, parameters: Sequence[str]) -> Callable[..., OperatorCall]:
    function = getattr(np.random, name)

    def translate(*args: Any, **kwargs: Any) -> OperatorCall:
        defaults = {key: inspect.signature(function).parameters[key].default for key in parameters}
        given = {**defaults, **_given(function, args, kwargs)}
        inputs = [given[key] for key in parameters if type(given[key]) is Slot]
        return OperatorCall(
            f"_npi_{name}", inputs, {k: None if type(x) is Slot else x for k, x in given.items()}
        )

    return translate


def _concatenate(seq: Any, axis: int | None = 0) -> OperatorCall:
    if axis is None:
        return _concatenate([_reshape(x, -1) for x in seq])
    return _call("_npi_concatenate", *seq, num_args=len(seq), dim=axis)


def _joining(name: str) -> Callable[..., OperatorCall]:
    return lambda arrays: _call(f"_npi_{name}", *arrays, num_args=len(arrays))


def _of_each(name: str) -> Callable[..., OperatorCall]:
    return lambda *arrays: _joining(name)(arrays)


def _split(
    ary: Any, indices_or_sections: Any, axis: int = 0, op: str = "_split_v2"
) -> OperatorCall:
    if isinstance(indices_or_sections, tuple | list):
        return _call(op, ary, indices=(0, *indices_or_sections), axis=axis)
    return _call(op, ary, indices=(), sections=indices_or_sections, axis=axis)


def _average(a: Any, axis: Any = None, weights: Any = None, returned: bool = False) -> OperatorCall:
    inputs = [a] if weights is None else [a, weights]
    return _call("_npi_average", *inputs, axis=axis, returned=returned, weighted=len(inputs) > 1)


def _percentile(a: Any, q: Any, axis: Any = None, **options: Any) -> OperatorCall:
    if isinstance(q, numbers.Real):
        return _call("_npi_percentile", a, q_scalar=q, axis=axis, **options)
    return _call("_npi_percentile", a, q, axis=axis, **options)


def _quantile(a: Any, q: Any, *args: Any, **options: Any) -> OperatorCall:
    percent = 100 * q if isinstance(q, numbers.Real) else _binary("multiply")(q, 100)
    return _percentile(a, percent, *args, **options)


def _ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> OperatorCall:
    inputs, attrs = [ary], dict[str, Any]()
    for key, end in (("to_begin", to_begin), ("to_end", to_end)):
        is_number = isinstance(end, numbers.Real | None)
        attrs |= {f"{key}_scalar": end} if is_number else {f"{key}_arr_given": True}
        inputs += [] if is_number else [end]
    return _call("_npi_ediff1d", *inputs, **attrs)


def _reshape(a: Any, newshape: Any, order: str = "C", reverse: bool = False) -> OperatorCall:
    sizes = newshape if isinstance(newshape, tuple | list) else (newshape,)
    return _call("_npx_reshape", a, newshape=sizes, order=order, reverse=reverse)


def _where(condition: Any, x: Any, y: Any) -> OperatorCall:
    if type(x) is Slot and type(y) is Slot:
        return _call("_npi_where", condition, x, y)
    if type(x) is Slot:
        return _call("_npi_where_rscalar", condition, x, scalar=float(y))
    if type(y) is Slot:
        return _call("_npi_where_lscalar", condition, y, scalar=float(x))
    return _call("_npi_where_scalar2", condition, x=float(x), y=float(y))


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> OperatorCall:
    low, high = -np.inf if a_min is None else a_min, np.inf if a_max is None else a_max
    return _call("clip", a, a_min=float(low), a_max=float(high))


def _tensordot(a: Any, b: Any, axes: Any = 2) -> OperatorCall:
    if isinstance(axes, int):
        return _call("_npi_tensordot_int_axes", a, b, axes=axes)
    return _call("_npi_tensordot", a, b, a_axes_summed=axes[0], b_axes_summed=axes[1])


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> OperatorCall:
    flags = {None: -2 if axis is None else 1, "fro": 1, "nuc": 2, np.inf: 3, -np.inf: 4}
    axis = (axis,) if isinstance(axis, int) else axis
    attrs = {"ord": 2 if ord in flags else ord, "flag": flags.get(ord, -1)}
    return _call("_npi_norm", x, axis=axis, keepdims=keepdims, **attrs)


def _arange(
    start: float, stop: Any = None, step: float = 1, dtype: Any = None, ctx: Any = None
) -> OperatorCall:
    start, stop = (0, start) if stop is None else (start, stop)
    return _call("_npi_arange", start=start, stop=stop, step=step, dtype=dtype or "float32")


def _item(x: Any, key: Any) -> OperatorCall:
    """``x[key]``, axis by axis. Those after ``...`` are counted from the last."""
    items = list(key) if type(key) is tuple else [key]
    cut = next((i for i, item in enumerate(items) if item is ...), len(items))
    for part, direction in ((items[:cut], 1), (items[:cut:-1], -1)):
        axis = min(direction, 0)
        for item in part:
            if item is None:
                x = _call("expand_dims", x, axis=axis)
            elif isinstance(item, numbers.Integral):
                x = _call(
                    "_npi_squeeze", _sliced(x, axis, slice(item, item + 1 or None)), axis=axis
                )
                continue
            elif type(item) is Slot and len(items) == 1:
                x = _call("take", x, item, axis=axis, mode="wrap")
            elif item != slice(None):
                x = _sliced(x, axis, item)
            axis += direction
    return x if isinstance(x, OperatorCall) else _call("_npi_copy", x)


def _sliced(x: Any, axis: int, item: Any) -> OperatorCall:
    if type(item) is not slice or (item.step not in (None, 1) and axis < 0):
        raise TypeError("MXNet saves no such index")
    if item.step in (None, 1):
        return OperatorCall(
            "slice_axis", [x], {"axis": axis, "begin": item.start or 0, "end": item.stop}
        )
    skipped = [None] * axis
    return _call(
        "slice",
        x,
        begin=[*skipped, item.start],
        end=[*skipped, item.stop],
        step=[*skipped, item.step],
    )


def _one_or_many(sizes: Sequence[Any]) -> Any:
    return sizes[0] if len(sizes) == 1 else sizes


_TRANSLATIONS: dict[str, Callable[..., OperatorCall]] = {
    **{f"np.{name}": _plain(f"_npi_{name}", getattr(np, name), 1) for name in UNARY},
    **{f"np.{name}": _binary(name) for name in BINARY},
    **{f"np.random.{name}": _sampler(name, keys) for name, keys in SAMPLERS.items()},
    **{f"np.{name}": _joining(name) for name in ("column_stack", "dstack", "hstack", "vstack")},
    **{
        f"np.{name}": _plain(f"_npi_{name}", np.max, 1, "axis", "keepdims")
        for name in ("max", "min")
    },
    "np.mean": _plain("_npi_mean", np.mean, 1, "axis", "dtype", "keepdims"),
    "np.around": _plain("_npi_around", np.around, 1, "decimals"),
    "np.nan_to_num": _plain("_npi_nan_to_num", np.nan_to_num, 1, "nan", "posinf", "neginf"),
    "np.expand_dims": _plain("expand_dims", np.expand_dims, 1, "axis"),
    **{f"np.atleast_{n}d": _of_each(f"atleast_{n}d") for n in (1, 2, 3)},
    "np.append": lambda arr, values, axis=None: _concatenate([arr, values], axis),
    "np.arange": _arange,
    "np.argsort": lambda a, axis=-1: OperatorCall("argsort", [a], {"axis": axis, "dtype": "int64"}),
    "np.array_split": _split,
    "np.average": _average,
    "np.clip": _clip,
    "np.concatenate": _concatenate,
    "np.dsplit": functools.partial(_split, axis=2),
    "np.ediff1d": _ediff1d,
    "np.einsum": lambda text, *xs: _call("_npi_einsum", *xs, subscripts=text, num_args=len(xs)),
    "np.flip": lambda m, axis=None: OperatorCall("_npi_flip", [m], {"axis": axis}),
    "np.fliplr": lambda m: _call("_npi_flip", m, axis=1),
    "np.flipud": lambda m: _call("_npi_flip", m, axis=0),
    "np.full": lambda shape, fill_value, dtype="float32": _call(
        "_full", shape=shape, value=float(fill_value), dtype=dtype
    ),
    "np.hsplit": functools.partial(_split, op="_npi_hsplit"),
    "np.inner": lambda a, b: _tensordot(a, b, ((-1,), (-1,))),
    "np.linalg.cholesky": lambda a: _call("_npi_cholesky", a),
    "np.linalg.det": lambda a: _call("_linalg_det", a),
    "np.linalg.inv": lambda a: _call("_linalg_inverse", a),
    "np.linalg.norm": _norm,
    "np.linalg.pinv": lambda a, rcond=1e-15, hermitian=False: _call(
        "_npi_pinv_scalar_rcond", a, rcond=float(rcond), hermitian=hermitian
    ),
    "np.linalg.slogdet": lambda a: _call("_linalg_slogdet", a),
    "np.outer": lambda a, b: _tensordot(_reshape(a, -1), _reshape(b, -1), 0),
    "np.percentile": _percentile,
    "np.quantile": _quantile,
    "np.random.lognormal": lambda mean=0.0, sigma=1.0, *args, **options: _call(
        "_npi_exp", _TRANSLATIONS["np.random.normal"](mean, sigma, *args, **options)
    ),
    "np.ones_like": lambda a, dtype=None: _call("_npi_full_like", a, fill_value=1, dtype=dtype),
    "np.zeros_like": lambda a, dtype=None: _call("_npi_full_like", a, fill_value=0, dtype=dtype),
    "np.ravel": lambda x: _reshape(x, -1),
    "np.repeat": lambda a, repeats, axis=None: _call("repeat", a, repeats=int(repeats), axis=axis),
    "np.reshape": _reshape,
    "np.sort": lambda a, axis=-1: OperatorCall("sort", [a], {"axis": axis}),
    "np.split": _split,
    "np.stack": lambda arrays, axis=0: _call(
        "_npi_stack", *arrays, num_args=len(arrays), axis=axis
    ),
    "np.swapaxes": lambda a, axis1, axis2: _call("SwapAxis", a, dim1=axis1, dim2=axis2),
    "np.take": lambda a, indices, axis=None, mode="raise": _call(
        "take", _reshape(a, -1) if axis is None else a, indices, axis=axis or 0, mode=mode
    ),
    "np.tensordot": _tensordot,
    "np.tile": lambda A, reps: _call("tile", A, reps=reps),
    "np.vdot": lambda a, b: _tensordot(_reshape(a, -1), _reshape(b, -1), 1),
    "np.vsplit": functools.partial(_split, axis=0),
    "np.where": _where,
    "npx.constraint_check": lambda data, msg=None: _call("_npx_constraint_check", data, msg=msg),
    "npx.reshape": lambda a, newshape, reverse=False, order="C": _reshape(
        a, newshape, order, reverse
    ),
    "np.ndarray.T": lambda x: _call("_npi_transpose", x),
    "np.ndarray.__getitem__": _item,
    "np.ndarray.astype": lambda x, dtype, copy=True: _call("Cast", x, dtype=np.dtype(dtype)),
    "np.ndarray.clip": lambda x, min=None, max=None: _clip(x, min, max),
    "np.ndarray.flatten": lambda x: _reshape(x, -1),
    "np.ndarray.reshape": lambda x, *sizes, **options: _reshape(x, _one_or_many(sizes), **options),
    "np.ndarray.transpose": lambda x, *axes: _call(
        "_npi_transpose", x, axes=_one_or_many(axes) or None
    ),
}
for _name, _layout in PLAIN.items():
    _module, _, _last = _name.rpartition(".")
    _function = getattr(np.linalg if _module else np, _last)
    _TRANSLATIONS.setdefault(f"np.{_name}", _plain(f"_npi_{_last}", _function, *_layout))

_SYNONYMS = {"abs": "absolute", "amax": "max", "amin": "min", "divide": "true_divide"}
_SYNONYMS |= {"invert": "bitwise_not", "remainder": "mod", "round": "around"}
_SYNONYMS |= {"fabs": "absolute", "product": "prod", "round_": "around", "sometrue": "any"}
_TRANSLATIONS.update(
    {f"np.{name}": _TRANSLATIONS[f"np.{usual}"] for name, usual in _SYNONYMS.items()}
)

_OPERATORS = """
    add:add sub:subtract mul:multiply truediv:true_divide floordiv:floor_divide mod:mod pow:power
    matmul:matmul and:bitwise_and or:bitwise_or xor:bitwise_xor eq:equal ne:not_equal lt:less
    le:less_equal gt:greater ge:greater_equal neg:negative abs:absolute invert:bitwise_not
"""
for _method, _name in (pair.split(":") for pair in _OPERATORS.split()):
    _TRANSLATIONS[f"np.ndarray.__{_method}__"] = _usual = _TRANSLATIONS[f"np.{_name}"]
    _TRANSLATIONS[f"np.ndarray.__r{_method}__"] = lambda a, b, translate=_usual: translate(b, a)

# The ``npx`` functions whose classic operators have other names.
_CLASSIC = {
    "arange_like": "_contrib_arange_like",
    "batch_flatten": "Flatten",
    "rnn": "RNN",
    "roi_pooling": "ROIPooling",
    **{name: f"_contrib_{name}" for name in ("box_decode", "box_encode", "box_iou", "box_nms")},
    **{f"multibox_{x}": f"_contrib_MultiBox{x.title()}" for x in ("detection", "prior", "target")},
}


def _classic(
    operator: _operators.Operator, arrays: Sequence[Any], attrs: dict[str, Any]
) -> OperatorCall:
    """A classic operator on its inputs in order, with None for those that are absent."""
    inputs: Any = list(arrays)
    if not operator.is_variadic:
        inputs = dict(zip(operator.possible_inputs, arrays, strict=False))
        if len(inputs) < len(arrays):
            raise TypeError("MXNet's operator has fewer inputs")
        if inputs.get("bias") is None and "no_bias" in operator.parameters:
            attrs["no_bias"] = True
    return _call(
        operator.name, *(x for _, x in _arguments.completed(operator, inputs, attrs)), **attrs
    )


def _extension(node: SymbolNode, name: str, args: Any, kwargs: Any) -> OperatorCall:
    names = _CLASSIC.get(name, name), name.title().replace("_", "")
    operator = next(filter(None, map(_operators.find, names)), None)
    if operator is None:
        raise TypeError("MXNet has no such operator")
    given = _given(node.op.fn, args, kwargs)
    arrays = [given.pop(key) for key in list(given) if type(given[key]) is Slot]
    return _classic(operator, given.pop("args", arrays), given)


def _registered(name: str, arrays: Any, attrs: dict[str, Any]) -> OperatorCall:
    """One of our own operators, which an array function was about to apply to a Symbol."""
    attrs = {k: x for k, x in attrs.items() if k not in ("device", "kind", "out", "default_dtype")}
    if attrs.pop("rules", "np") == "nd" and name.startswith("_npi_"):
        raise TypeError("it is an nd function; use that of sym")
    if (plain := unprefixed(name)) in BINARY:
        return _binary(plain)(*arrays)
    if name == "_npi_power_scalar":
        return _binary("power")(*arrays, attrs["scalar"])
    attrs = {key: x for key, x in attrs.items() if x is not None and (x or key != "exclude")}
    while arrays and arrays[-1] is None:
        arrays = arrays[:-1]
    if numpy_operators.find(name):
        return _call(name, *arrays, **attrs)
    if (operator := _operators.find(name)) is None:
        raise TypeError("MXNet has no such operator")
    return _classic(operator, arrays, attrs)


def as_operator_call(node: SymbolNode) -> OperatorCall:
    """The operators for a node whose ``op`` is a ``Function``."""
    name, args, kwargs = node.op.name, node.attrs["args"], node.attrs["kwargs"]
    module, _, last = name.rpartition(".")
    try:
        if found := _TRANSLATIONS.get(name) or (
            module == "np.ndarray" and _TRANSLATIONS.get(f"np.{last}")
        ):
            return found(*args, **kwargs)
        if module == "npx":
            return _extension(node, last, args, kwargs)
        if module == "op":
            return _registered(last, args, kwargs)
        raise TypeError("MXNet has no such operator")
    except TypeError as error:
        raise unsaveable(node, str(error)) from None


def unsaveable(node: SymbolNode, reason: str) -> UnsupportedError:
    """The error for a node that MXNet's JSON cannot hold."""
    return UnsupportedError(
        f"the node {node.name} ({node.op.name.removeprefix('op.')}) cannot be saved: {reason}.",
        fix="make it a SymbolBlock and export(path, inputs=...), which knows the shapes",
    )
