"""Operators that work element by element, on arrays and on numbers."""

from __future__ import annotations

from typing import Any

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.dialect import is_legacy
from gluonish.ndarray._composites import composite
from gluonish.symbol._json.numpy_operators.registry import FRONTENDS, Frontend, frontend, plain


def _with_scalar(function: Frontend, is_first: bool) -> Frontend:
    @composite(same_shape=(0,))
    def call(data: Any, /, *, scalar: float = 1, is_int: bool = True) -> Any:
        number = int(scalar) if is_int and float(scalar).is_integer() else float(scalar)
        if (
            is_legacy()
            and not is_int
            and data.dtype.kind in "iu"
            and function is not np.true_divide
        ):
            data = data.astype("float64")  # 1.9's graphs do, though its arrays truncate the number
        return function(number, data) if is_first else function(data, number)

    return call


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
    frontend(_name)(plain(getattr(np, _name), 1))
for _name in BINARY:
    frontend(_name)(plain(getattr(np, _name), 2))
    frontend(f"{_name}_scalar")(_with_scalar(getattr(np, _name), is_first=False))
    frontend(f"r{_name}_scalar")(_with_scalar(getattr(np, _name), is_first=True))


frontend("around")(plain(np.around, 1, "decimals", decimal="decimals"))  # 2.0 writes the second


@frontend("where")
def _where(condition: Any, x: Any, y: Any, /) -> Any:
    return np.where(condition, x, y)


@frontend("where_lscalar")
def _where_number_first(condition: Any, y: Any, /, *, scalar: float = 0) -> Any:
    return np.where(condition, scalar, y)


@frontend("where_rscalar")
def _where_number_second(condition: Any, x: Any, /, *, scalar: float = 0) -> Any:
    return np.where(condition, x, scalar)


@frontend("where_scalar2")
def _where_numbers(condition: Any, /, *, x: float = 0, y: float = 0) -> Any:
    return np.where(condition, x, y)


@frontend("nan_to_num")
def _nan_to_num(
    x: Any, /, *, copy: bool = True, nan: float = 0, posinf: Any = None, neginf: Any = None
) -> Any:
    return np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)  # a graph writes to no input


@frontend("interp")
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


def _constraint_check(x: Any, /, *, msg: str = "Constraint violated.") -> Any:
    return npx.constraint_check(x, msg)


FRONTENDS["_npx_constraint_check"] = _constraint_check
