"""NumPy rules for the primitives that compute: elementwise functions, reductions, products."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base.jax_internals import JaxprEqn
from gluonish._core.engine.host.blas import matmul
from gluonish._core.engine.host.interpreter import RULES, Rule, largest_array, rule
from gluonish._core.ir.array_type import is_float

_FEW = 1 << 12  # terms, which float64 adds up about as soon


def _widened(x: np.ndarray) -> np.ndarray:
    """Half-precision floats as float32, in which XLA accumulates them."""
    return x.astype(np.float32) if x.itemsize == 2 and is_float(x.dtype) else x


def _divide(a: np.ndarray, b: np.ndarray) -> Any:
    if a.dtype.kind not in "iu":
        return a / b
    return np.where(b == 0, ~np.zeros_like(a), (a - np.fmod(a, b)) // b)


def _remainder(a: np.ndarray, b: np.ndarray) -> Any:
    return np.fmod(a, b) if is_float(a.dtype) else np.where(b == 0, a, np.fmod(a, b))


def _shift_right(kind: str, a: np.ndarray, b: np.ndarray) -> Any:
    dtype = f"{kind}{a.itemsize}"
    return (a.view(dtype) >> b.view(dtype)).astype(a.dtype)


def _polynomial(x: np.ndarray, *coefficients: np.ndarray) -> Any:
    """The constant comes first."""
    *lower, highest = coefficients
    start = highest if lower else highest + np.zeros_like(x)
    return functools.reduce(lambda total, c: total * x + c, lower[::-1], start)


def _special(name: str, *operands: np.ndarray) -> Any:
    import scipy.special  # JAX requires SciPy, but it is slow to import

    return getattr(scipy.special, name)(*map(_widened, operands))


_CHEAP: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "add": np.add,
    "add_any": np.add,
    "and": np.bitwise_and,
    "ceil": np.ceil,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "div": _divide,
    "eq": np.equal,
    "floor": np.floor,
    "ge": np.greater_equal,
    "gt": np.greater,
    "is_finite": np.isfinite,
    "le": np.less_equal,
    "lt": np.less,
    "max": np.maximum,
    "min": np.minimum,
    "mul": np.multiply,
    "ne": np.not_equal,
    "neg": np.negative,
    "nextafter": np.nextafter,
    "not": np.invert,
    "or": np.bitwise_or,
    "polynomial": _polynomial,
    "rem": _remainder,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "shift_left": np.left_shift,
    "shift_right_arithmetic": functools.partial(_shift_right, "i"),
    "shift_right_logical": functools.partial(_shift_right, "u"),
    "sign": np.sign,
    "sqrt": np.sqrt,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "square": np.square,
    "sub": np.subtract,
    "xor": np.bitwise_xor,
}
_TRANSCENDENTAL: dict[str, Callable[..., Any]] = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "atanh": np.arctanh,
    "bessel_i0e": functools.partial(_special, "i0e"),
    "bessel_i1e": functools.partial(_special, "i1e"),
    "cbrt": lambda x: np.cbrt(x, dtype=np.float64),  # in float32 it misses exact cubes
    "cos": np.cos,
    "cosh": np.cosh,
    "digamma": functools.partial(_special, "digamma"),
    "erf": functools.partial(_special, "erf"),
    "erf_inv": functools.partial(_special, "erfinv"),
    "erfc": functools.partial(_special, "erfc"),
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "lgamma": functools.partial(_special, "gammaln"),
    "log": np.log,
    "log1p": np.log1p,
    "logistic": lambda x: 1 / (1 + np.exp(-_widened(x))),
    "polygamma": functools.partial(_special, "polygamma"),
    "pow": np.power,
    "sin": np.sin,
    "sinh": np.sinh,
    "tan": np.tan,
    "tanh": np.tanh,
}


def _is_real_and_closed(equation: JaxprEqn) -> bool:
    is_real = all(var.aval.dtype.kind != "c" for var in equation.invars)
    return is_real and equation.params.get("out_dtype") is None


for _table, _weight in ((_CHEAP, 1), (_TRANSCENDENTAL, 4)):
    for _name, _function in _table.items():
        _work = functools.partial(lambda weight, eqn: weight * largest_array(eqn), _weight)
        RULES[_name] = Rule(_function, _work, _is_real_and_closed, False, broadcasts=True)


@rule("integer_pow", broadcasts=True)
def _integer_power(x: np.ndarray, *, y: int) -> Any:
    # Beyond squares NumPy calls `pow`, which takes as long as fifty multiplications.
    power = math.prod([x] * (abs(y) - 1), start=x) if 2 < abs(y) <= 8 else x ** abs(y)
    return power if y >= 0 else 1 / power


@rule("round")
def _round(x: np.ndarray, *, rounding_method: Any) -> Any:
    if rounding_method == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
        return np.rint(x)
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


@rule("select_n", broadcasts=True)
def _select(which: np.ndarray, *cases: np.ndarray) -> Any:
    if which.dtype.kind == "b" and len(cases) == 2:
        if not which.ndim and cases[0].shape == cases[1].shape:
            return cases[bool(which)]
        return np.where(which, cases[1], cases[0])
    return np.choose(which.astype(np.intp), cases, mode="clip")


@rule("convert_element_type", applies=_is_real_and_closed, broadcasts=True)
def _convert(x: np.ndarray, *, new_dtype: np.dtype, **_: Any) -> Any:
    if new_dtype.kind not in "iu" or not is_float(x.dtype):
        return x.astype(new_dtype, copy=False)
    if new_dtype.kind == "i" and x.size and float(abs(x).max()) < 1 << 8 * new_dtype.itemsize - 1:
        return x.astype(new_dtype)
    # XLA saturates, and takes NaN to 0.
    limits, x = np.iinfo(new_dtype), x.astype(np.float64)
    inside = np.where((x > limits.min) & (x < limits.max), x, 0).astype(new_dtype)
    return np.where(x >= limits.max, limits.max, np.where(x <= limits.min, limits.min, inside))


@rule("bitcast_convert_type", applies=lambda e: e.invars[0].aval.shape == e.outvars[0].aval.shape)
def _bitcast(x: np.ndarray, *, new_dtype: np.dtype) -> Any:
    return x.view(new_dtype)


def _reduce(ufunc: np.ufunc, x: np.ndarray, *, axes: Sequence[int], **_: Any) -> Any:
    # NumPy sums along an outer axis one term at a time, which loses precision in float32.
    is_pairwise = x.size > _FEW and len(axes) == 1 and x.strides[axes[0]] == x.itemsize
    is_wide = ufunc is np.add and x.dtype.kind not in "biu" and not is_pairwise
    return ufunc.reduce(_widened(x), tuple(axes), np.float64 if is_wide else None)


def _accumulate(ufunc: np.ufunc, x: np.ndarray, *, axis: int, reverse: bool) -> Any:
    wide = np.float64 if is_float(x.dtype) else None
    if reverse:
        return np.flip(ufunc.accumulate(np.flip(_widened(x), axis), axis, wide), axis)
    return ufunc.accumulate(_widened(x), axis, wide)


def _has_elements(equation: JaxprEqn) -> bool:
    return all(equation.invars[0].aval.shape[axis] for axis in equation.params["axes"])


_ufunc: np.ufunc
for _name, _ufunc in {"max": np.maximum, "min": np.minimum}.items():
    RULES[f"reduce_{_name}"] = Rule(functools.partial(_reduce, _ufunc), applies=_has_elements)
    RULES[f"cum{_name}"] = Rule(functools.partial(_accumulate, _ufunc))
for _name, _ufunc in {"sum": np.add, "prod": np.multiply}.items():
    RULES[f"reduce_{_name}"] = Rule(functools.partial(_reduce, _ufunc))
    RULES[f"cum{_name}"] = Rule(functools.partial(_accumulate, _ufunc))
RULES["reduce_and"] = Rule(functools.partial(_reduce, np.bitwise_and))
RULES["reduce_or"] = Rule(functools.partial(_reduce, np.bitwise_or))
RULES["argmax"] = Rule(lambda x, *, axes, **_: np.argmax(_widened(x), axes[0]))
RULES["argmin"] = Rule(lambda x, *, axes, **_: np.argmin(_widened(x), axes[0]))


def _product_work(equation: JaxprEqn) -> float:
    (contracted, _), _ = equation.params["dimension_numbers"]
    left = equation.invars[0].aval
    terms = math.prod(equation.outvars[0].aval.shape) * math.prod(left.shape[i] for i in contracted)
    # Only floats go to BLAS.
    return largest_array(equation) + terms / (80 if is_float(left.dtype) else 1)


@functools.cache
def _as_matmul(dimension_numbers: Any, *ranks: int) -> tuple[bool, bool] | None:
    """For a product of two stacks of matrices, whether each is read transposed."""
    (a_summed, b_summed), batches = dimension_numbers
    stack = tuple(range(ranks[0] - 2))
    if ranks != (len(stack) + 2,) * 2 or batches != (stack, stack) or len(a_summed) != 1:
        return None
    return a_summed == (len(stack),), b_summed != (len(stack),)


@rule("dot_general", work=_product_work)
def _dot(
    a: np.ndarray, b: np.ndarray, *, dimension_numbers: Any, preferred_element_type: Any, **_: Any
) -> Any:
    (a_summed, b_summed), (a_batch, b_batch) = dimension_numbers
    are_for_blas = a.dtype == b.dtype and a.dtype.char in "fd"
    if are_for_blas and (flips := _as_matmul(dimension_numbers, a.ndim, b.ndim)):
        return matmul(a.swapaxes(-1, -2) if flips[0] else a, b.swapaxes(-1, -2) if flips[1] else b)
    a_free = [i for i in range(a.ndim) if i not in (*a_summed, *a_batch)]
    b_free = [i for i in range(b.ndim) if i not in (*b_summed, *b_batch)]
    shape = [*(a.shape[i] for i in (*a_batch, *a_free)), *(b.shape[i] for i in b_free)]

    def matrices(x: np.ndarray, *groups: Sequence[int]) -> np.ndarray:
        sizes = [math.prod(x.shape[i] for i in group) for group in groups]
        x = x.transpose([i for group in groups for i in group]).reshape(sizes)
        return _widened(x if is_float(x.dtype) else x.astype(preferred_element_type or x.dtype))

    a, b = matrices(a, a_batch, a_free, a_summed), matrices(b, b_batch, b_summed, b_free)
    return matmul(a, b).reshape(shape)


def _sorting_work(equation: JaxprEqn) -> float:
    return 50 * largest_array(equation)


@rule("sort", work=_sorting_work)
def _sort(*operands: np.ndarray, dimension: int, num_keys: int, **_: Any) -> Any:
    if len(operands) == 1 and not is_float(operands[0].dtype):
        return [np.sort(operands[0], dimension)]
    order = np.lexsort([_widened(key) for key in operands[:num_keys][::-1]], axis=dimension)
    return [np.take_along_axis(x, order, dimension) for x in operands]


@rule("top_k", work=_sorting_work)
def _top(x: np.ndarray, *, k: int, axis: int = -1, **_: Any) -> Any:
    # Sorting the reversed axis and reversing back puts the first of equal elements first.
    order = np.flip(np.argsort(np.flip(_widened(x), axis), axis, kind="stable"), axis)
    order = x.shape[axis] - 1 - order.take(range(k), axis)
    return np.take_along_axis(x, order, axis), order
