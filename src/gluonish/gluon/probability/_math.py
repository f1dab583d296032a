"""Mathematics on operands, each of which is a number or an ``np`` array. Numbers give numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as onp

from gluonish import numpy as np, numpy_extension as npx
from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.ir.array_type import Shape, is_float
from gluonish._core.tracing.array import Array
from gluonish.numpy._ufunc import are_numbers

EULER = 0.5772156649015329
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def operand(x: Any) -> Any:
    """A number as it is, and any kind of array as an ``np`` array of floats."""
    if isinstance(x, Array):
        x = x if isinstance(x, np.ndarray) else x.as_np_ndarray()  # type: ignore[attr-defined]
    elif isinstance(x, list | tuple | onp.ndarray):
        x = np.array(x, getattr(x, "dtype", None))
    elif are_numbers(x):
        return x
    else:
        raise MXNetTypeError("bad operand.", expected="a number or an array", got=type(x).__name__)
    return x if is_float(x.dtype) else x.astype(np.float32)


def shape_of(x: Any) -> Shape:
    """The shape of an operand."""
    return getattr(x, "shape", ())


def _special(name: str) -> Callable[[Any], Any]:
    """A function that ``npx`` has for arrays, and SciPy for numbers."""
    of_array = getattr(npx, name)

    def function(x: Any) -> Any:
        if not are_numbers(x):
            return of_array(operand(x))
        import scipy.special  # JAX requires SciPy, but it is slow to import

        return getattr(scipy.special, name)(float(x))

    return function


digamma, erf, erfinv, gammaln = map(_special, ("digamma", "erf", "erfinv", "gammaln"))


def log(x: Any) -> Any:
    """``np.log``, with no warning for the number 0."""
    return -math.inf if are_numbers(x) and x == 0 else np.log(x)


def log1p(x: Any) -> Any:
    """``np.log1p``, with no warning for the number -1."""
    return -math.inf if are_numbers(x) and x == -1 else np.log1p(x)


def softplus(x: Any) -> Any:
    """``log(1 + exp(x))``, which does not overflow."""
    return np.logaddexp(x, 0) if are_numbers(x) else npx.activation(x, "softrelu")


def sigmoid(x: Any) -> Any:
    """``1 / (1 + exp(-x))``."""
    return np.exp(-softplus(-x)) if are_numbers(x) else npx.sigmoid(x)


def xlogy(x: Any, y: Any) -> Any:
    """``x * log(y)``. Where both are 0 it is 0, and has a finite gradient."""
    return x * log(np.where(np.logical_and(x == 0, y == 0), 1, y))


def xlog1py(x: Any, y: Any) -> Any:
    """``xlogy(x, 1 + y)``, which is accurate for a small ``y``."""
    return x * log1p(np.where(np.logical_and(x == 0, y == -1), 0, y))


def limits(x: Any) -> Any:
    """The ``finfo`` of an operand. A number counts as float32."""
    return np.finfo(onp.float32 if are_numbers(x) else x.dtype)


def finite(x: Any) -> Any:
    """``x`` with the largest floats for its infinities, so that a weight of 0 cancels them."""
    largest = float(limits(x).max)
    return np.clip(x, -largest, largest)


def log_beta(a: Any, b: Any) -> Any:
    """The logarithm of the beta function."""
    return gammaln(a) + gammaln(b) - gammaln(a + b)


def defined_if(condition: Any, formula: Callable[[], Any], otherwise: Any) -> Any:
    """``formula()`` where ``condition`` holds. For numbers it is not tried elsewhere."""
    if isinstance(condition, Array):
        return np.where(condition, formula(), otherwise)
    return formula() if condition else otherwise


def supported(x: Any, is_outside: Any, log_density: Callable[[Any], Any], inside: Any = 1) -> Any:
    """``log_density(x)``, and minus infinity outside the support. NaN stays NaN.

    The formula sees ``inside`` in place of such a value, whose gradient is then 0 and not NaN.
    """
    if not isinstance(is_outside, Array):
        return log_density(inside) - math.inf if is_outside else log_density(x)
    return np.where(is_outside, -math.inf, log_density(np.where(is_outside, inside, x)))


def sum_right_most(x: Any, ndim: int) -> Any:
    """The sum over the last ``ndim`` axes."""
    return x.sum(tuple(range(-ndim, 0))) if ndim else x


def matrix_vector(matrix: Any, vector: Any) -> Any:
    """The products of a stack of matrices with a stack of vectors, which broadcast."""
    return np.einsum("...ij,...j->...i", matrix, vector)


def diagonal(matrix: Any) -> Any:
    """The diagonal of each matrix in a stack."""
    return np.diagonal(matrix, 0, -2, -1)
