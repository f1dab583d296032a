"""Elementwise functions of one operand. Each keeps the dtype, so integers are truncated."""

from __future__ import annotations

from typing import Any

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import cast_for_amp, invoke
from gluonish._ops import unary
from gluonish.ndarray._composites import composite
from gluonish.ndarray._variadic import check_variadic
from gluonish.ndarray.ndarray import NDArray


def abs(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The absolute value of each element."""
    ignore(stray)
    return invoke(unary.absolute, data, out=out)


def negative(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The negative of each element."""
    ignore(stray)
    return invoke(unary.negative, data, out=out)


def sign(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """-1, 0 or 1, by the sign of each element; 0 for NaN."""
    ignore(stray)
    return invoke(unary.sign, data, out=out)


def square(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The square of each element."""
    ignore(stray)
    return invoke(unary.square, data, out=out)


def reciprocal(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """``1 / x`` of each element, in its own dtype."""
    ignore(stray)
    return invoke(unary.reciprocal, data, out=out)


def sqrt(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The square root of each element."""
    ignore(stray)
    return invoke(unary.sqrt, data, rules="nd", out=out)


def rsqrt(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """``1 / sqrt(x)`` of each element.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.rsqrt(nd.array([4, 100])).asnumpy())
        [0.5 0.1]
    """
    ignore(stray)
    return invoke(unary.rsqrt, data, out=out)


def cbrt(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The cube root of each element."""
    ignore(stray)
    return invoke(unary.cbrt, data, rules="nd", out=out)


def rcbrt(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """``1 / cbrt(x)`` of each element.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.rcbrt(nd.array([8, -1])).asnumpy())
        [ 0.5 -1. ]
    """
    ignore(stray)
    return invoke(unary.rcbrt, data, out=out)


def exp(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The exponential of each element."""
    ignore(stray)
    return invoke(unary.exp, data, rules="nd", out=out)


def expm1(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """``exp(x) - 1`` of each element, accurate near 0."""
    ignore(stray)
    return invoke(unary.expm1, data, rules="nd", out=out)


def log(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The natural logarithm of each element."""
    ignore(stray)
    return invoke(unary.log, data, rules="nd", out=out)


def log2(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The base-2 logarithm of each element."""
    ignore(stray)
    return invoke(unary.log2, data, rules="nd", out=out)


def log10(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The base-10 logarithm of each element."""
    ignore(stray)
    return invoke(unary.log10, data, rules="nd", out=out)


def log1p(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """``log(1 + x)`` of each element, accurate near 0."""
    ignore(stray)
    return invoke(unary.log1p, data, rules="nd", out=out)


def sin(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The sine of each element."""
    ignore(stray)
    return invoke(unary.sin, data, rules="nd", out=out)


def cos(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The cosine of each element."""
    ignore(stray)
    return invoke(unary.cos, data, rules="nd", out=out)


def tan(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The tangent of each element."""
    ignore(stray)
    return invoke(unary.tan, data, rules="nd", out=out)


def arcsin(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The inverse sine of each element."""
    ignore(stray)
    return invoke(unary.arcsin, data, rules="nd", out=out)


def arccos(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The inverse cosine of each element."""
    ignore(stray)
    return invoke(unary.arccos, data, rules="nd", out=out)


def arctan(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The inverse tangent of each element."""
    ignore(stray)
    return invoke(unary.arctan, data, rules="nd", out=out)


def sinh(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The hyperbolic sine of each element."""
    ignore(stray)
    return invoke(unary.sinh, data, rules="nd", out=out)


def cosh(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The hyperbolic cosine of each element."""
    ignore(stray)
    return invoke(unary.cosh, data, rules="nd", out=out)


def tanh(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The hyperbolic tangent of each element."""
    ignore(stray)
    return invoke(unary.tanh, data, rules="nd", out=out)


def arcsinh(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The inverse hyperbolic sine of each element."""
    ignore(stray)
    return invoke(unary.arcsinh, data, rules="nd", out=out)


def arccosh(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The inverse hyperbolic cosine of each element."""
    ignore(stray)
    return invoke(unary.arccosh, data, rules="nd", out=out)


def arctanh(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The inverse hyperbolic tangent of each element."""
    ignore(stray)
    return invoke(unary.arctanh, data, rules="nd", out=out)


def degrees(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """Angles in radians converted to degrees."""
    ignore(stray)
    return invoke(unary.degrees, data, rules="nd", out=out)


def radians(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """Angles in degrees converted to radians."""
    ignore(stray)
    return invoke(unary.radians, data, rules="nd", out=out)


def ceil(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """Each element rounded up."""
    ignore(stray)
    return invoke(unary.ceil, data, out=out)


def floor(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """Each element rounded down."""
    ignore(stray)
    return invoke(unary.floor, data, out=out)


def trunc(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """Each element rounded toward zero."""
    ignore(stray)
    return invoke(unary.trunc, data, out=out)


def fix(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """Each element rounded toward zero."""
    ignore(stray)
    return invoke(unary.fix, data, rules="nd", out=out)


def rint(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The nearest whole number to each element; halves go down."""
    ignore(stray)
    return invoke(unary.rint, data, rules="nd", out=out)


def round(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The nearest whole number to each element; halves go away from zero."""
    ignore(stray)
    return invoke(unary.round, data, out=out)


def logical_not(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """1 where the element is zero, and 0 elsewhere."""
    ignore(stray)
    return invoke(unary.logical_not, data, rules="nd", out=out)


def erf(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """The error function of each element.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.erf(np.array([0, 1])))
        [0.        0.8427007]
    """
    ignore(stray)
    return invoke(unary.erf, data, out=out)


def erfinv(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """The inverse error function of each element.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.erfinv(np.array([0, 0.5])))
        [0.         0.47693628]
    """
    ignore(stray)
    return invoke(unary.erfinv, data, out=out)


def gamma(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """The gamma function of each element.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.gamma(np.array([4, 0.5])))
        [6.        1.7724539]
    """
    ignore(stray)
    return invoke(unary.gamma, data, out=out)


def gammaln(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """``log(abs(gamma(x)))`` of each element.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.gammaln(np.array([1, 3])))
        [0.        0.6931472]
    """
    ignore(stray)
    return invoke(unary.gammaln, data, out=out)


def digamma(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """The derivative of ``gammaln`` at each element.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.digamma(np.array([1, 2])))
        [-0.5772157   0.42278433]
    """
    ignore(stray)
    return invoke(unary.digamma, data, out=out)


def relu(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """Each element, or 0 if it is negative.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.relu(np.array([-1, 2])))
        [0. 2.]
    """
    ignore(stray)
    return invoke(unary.relu, data, out=out)


def sigmoid(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """``1 / (1 + exp(-x))`` of each element.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.sigmoid(np.array([0, 2])))
        [0.5      0.880797]
    """
    ignore(stray)
    return invoke(unary.sigmoid, data, out=out)


def log_sigmoid(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """``log(sigmoid(x))`` of each element, without overflow on the way.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.log_sigmoid(nd.array([0, -100])).asnumpy())
        [  -0.6931472 -100.       ]
    """
    ignore(stray)
    return invoke(unary.log_sigmoid, data, out=out)


def mish(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """``x * tanh(log(1 + exp(x)))`` of each element.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.mish(nd.array([0, 1])).asnumpy())
        [0.        0.8650984]
    """
    ignore(stray)
    return invoke(unary.mish, data, out=out)


def softsign(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """``x / (1 + abs(x))`` of each element.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.softsign(np.array([1, -3])))
        [ 0.5  -0.75]
    """
    ignore(stray)
    return invoke(unary.softsign, data, out=out)


def identity(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """A copy that gradients flow through."""
    ignore(stray)
    return invoke(unary.identity, data, out=out)


def stop_gradient(data: A, out: A | None = None, name: str | None = None, **stray: Any) -> A:
    """A copy whose gradient is zero.

    Returns:
        An array like ``data``.

    Examples:
        >>> x = np.array([1, 2])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = x * npx.stop_gradient(x)
        >>> y.backward()
        >>> print(x.grad)
        [1. 2.]
    """
    ignore(stray)
    return invoke(unary.stop_gradient, data, out=out)


def hard_sigmoid(
    data: NDArray,
    alpha: float = 0.2,
    beta: float = 0.5,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``alpha * x + beta`` of each element, clipped to [0, 1].

    Args:
        alpha, beta: the slope and the value at 0.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.hard_sigmoid(nd.array([-9, 0, 1])).asnumpy())
        [0.  0.5 0.7]
    """
    return invoke(unary.hard_sigmoid, data, alpha, beta, out=out)


def smooth_l1(data: A, scalar: float = 1.0, out: A | None = None, name: str | None = None) -> A:
    """A loss that is quadratic within ``1 / scalar**2`` of zero, and linear beyond.

    It is ``(scalar * x)**2 / 2`` within that, and ``abs(x) - 0.5 / scalar**2`` beyond.

    Args:
        scalar: sets where it turns linear.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.smooth_l1(np.array([0.5, 3])))
        [0.125 2.5  ]
    """
    return invoke(unary.smooth_l1, data, scalar, out=out)


def cast(data: A, dtype: DTypeLike, out: A | None = None, name: str | None = None) -> A:
    """The elements converted to ``dtype``; floats become integers by truncation.

    Args:
        dtype: the new one.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(npx.cast(np.array([1.9, -1.9]), "int32"))
        [ 1 -1]
    """
    return invoke(unary.cast, data, dtype=as_dtype(dtype), out=out)


def amp_cast(
    data: NDArray, dtype: DTypeLike, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """``cast`` for floats; other dtypes pass unchanged.

    Args:
        dtype: the new one.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.amp_cast(nd.ones(2), "float16").dtype)
        <class 'numpy.float16'>
    """
    if thread.state.capture is not None and out is None:  # as in a graph from ``convert_symbol``
        return cast_for_amp(data, as_dtype(dtype), unary.amp_cast)
    return invoke(unary.amp_cast, data, dtype=as_dtype(dtype), out=out)


def amp_multicast(
    *data: NDArray,
    num_outputs: int | None = None,
    cast_narrow: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The float arrays cast to the widest of their dtypes, or to the narrowest.

    Args:
        *data: the arrays.
        num_outputs: their number.
        cast_narrow: take the narrowest dtype.

    Returns:
        A list of arrays like them.

    Examples:
        >>> y = nd.amp_multicast(nd.ones(1, dtype="float16"), nd.ones(1), num_outputs=2)
        >>> [x.dtype.__name__ for x in y]
        ['float32', 'float32']
    """
    check_variadic(data, "num_outputs", num_outputs)
    results = invoke(unary.amp_multicast, *data, cast_narrow=cast_narrow, out=out)
    return results[0] if len(data) == 1 and out is None else results


@composite(like=unary.make_loss, outputs=("loss",))
def make_loss(
    data: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """A copy whose gradient is 1, whatever flows into it.

    Returns:
        An array like ``data``.

    Examples:
        >>> x = nd.array([1, 2])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = 5 * nd.make_loss(x)
        >>> y.backward()
        >>> print(x.grad.asnumpy())
        [1. 1.]
    """
    ignore(stray)
    return invoke(unary.make_loss, data, 1.0, 0.0, normalization="null", out=out)


def MakeLoss(
    data: NDArray,
    grad_scale: float = 1.0,
    valid_thresh: float = 0.0,
    normalization: str = "null",
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """A copy whose gradient is ``grad_scale``, whatever flows into it.

    ``normalization`` divides that by the batch size (``"batch"``), or by the number of elements
    above ``valid_thresh`` (``"valid"``).

    Args:
        grad_scale: the gradient.
        valid_thresh: the value above which an element counts as valid.
        normalization: ``"null"``, ``"batch"`` or ``"valid"``.

    Returns:
        An array like ``data``.

    Examples:
        >>> x = nd.array([1, 2])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = nd.MakeLoss(x * x, grad_scale=10)
        >>> y.backward()
        >>> print(x.grad.asnumpy())
        [20. 40.]
    """
    dense: Any = data._dense() if getattr(data, "_is_sparse", False) else data
    return invoke(
        unary.make_loss, dense, grad_scale, valid_thresh, normalization=normalization, out=out
    )


BlockGrad = stop_gradient
Cast = cast
