"""What no MXNet can vouch for: slopes at hard points, second derivatives, bfloat16, exactness."""

import jax
import numpy as onp
import pytest

import gluonish
from gluonish import autograd, gluon, nd, np, npx
from gluonish.base import MXNetError
from tests.pure import purely

INF, NAN = onp.inf, onp.nan


def derivatives(function, values):
    """The gradient of the sum of a function's results, and its Hessian times a fixed vector."""
    x = np.array(values, dtype="float64")
    x.attach_grad()
    with autograd.record():
        (gradient,) = autograd.grad(function(x).sum(), [x], create_graph=True)
        # The second term ties the result to x even if the gradient is constant.
        along = (gradient * np.array(direction(values), dtype="float64") + 0 * x).sum()
    along.backward()
    return gradient.asnumpy(), x.grad.asnumpy()


def direction(values):
    return onp.arange(1.0, len(values) + 1)


def classic(function):
    return lambda x: function(x.as_nd_ndarray()).as_np_ndarray()


HARD_POINTS = {  # function, point, gradient, Hessian times (1, 2, ...); from the formulas
    "prod with a zero": (np.prod, [2, 0, 5], [0, 10, 0], [10, 11, 4]),
    "prod with two zeros": (np.prod, [0, 0, 5], [0, 0, 0], [10, 5, 0]),
    "nanprod": (classic(nd.nanprod), [2, 0, 5], [0, 10, 0], [10, 11, 4]),
    "cumprod": (np.cumprod, [2, 0, 5], [1, 12, 0], [12, 12, 4]),
    "powers of 0": (lambda x: x ** np.arange(4), [0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 6, 0]),
    "fixed powers of 0": (lambda x: x**0 + x**1 + x**2 + x**7, [0], [1], [2]),
    "0 to a power": (lambda y: np.power(0, y), [0.5, 2], [0, 0], [0, 0]),
    "power at exponent 0": (lambda x: x[0] ** x[1], [onp.e, 0], [0, 1], [2 / onp.e, 2 + 1 / onp.e]),
    "negative base": (lambda x: x ** np.array([3]), [-2], [12], [-12]),
    "hypot on an axis": (lambda x: np.hypot(x[0], x[1]), [0, 2], [0, 1], [0.5, 0]),
    "logaddexp of equals": (lambda x: np.logaddexp(x[0], x[1]), [0, 0], [0.5, 0.5], [-0.25, 0.25]),
    "i0 at 0": (np.i0, [0], [0], [0.5]),
    "log_sigmoid at 0": (classic(nd.log_sigmoid), [0], [0.5], [-0.25]),
    "softsign at 1": (npx.softsign, [1], [0.25], [-0.25]),
    "norm with a zero": (npx.norm, [0, 2], [0, 1], [0.5, 0]),
    "sort": (lambda x: np.sort(x) ** 2 * np.arange(3), [3, 1, 2], [12, 0, 4], [4, 0, 6]),
}


@pytest.mark.parametrize("name", HARD_POINTS)
def test_derivatives_at_hard_points(name):
    function, point, *wanted = HARD_POINTS[name]
    onp.testing.assert_allclose(derivatives(function, point), wanted, atol=1e-12)


NO_SLOPE = {
    "norm": npx.norm,
    "std": np.std,
    "hypot": lambda x: np.hypot(x, x),
    "arctan2": lambda x: np.arctan2(x, x),
    "remainder by 0": lambda x: np.mod(1, x),
}


@pytest.mark.parametrize("name", NO_SLOPE)
def test_the_gradient_is_zero_at_a_singular_origin(name):
    gradient, curvature = derivatives(NO_SLOPE[name], [0, 0])
    assert not gradient.any() and onp.isfinite(curvature).all()


SMOOTH = {
    "log2": np.log2,
    "log10": np.log10,
    "cbrt": np.cbrt,
    "gamma": npx.gamma,
    "erfinv": npx.erfinv,
    "i0": np.i0,
    "abs": lambda x: np.abs(x - 0.5) ** 3,
    "max": lambda x: np.max(x * x) * x,
    "maximum": lambda x: np.maximum(x * x, x[::-1] ** 3),
    "power": lambda x: x ** x[::-1],
    "hypot": lambda x: np.hypot(x, x[::-1] ** 2),
    "arctan2": lambda x: np.arctan2(x, x[::-1] ** 2),
    "ldexp": lambda x: np.ldexp(x, 5 * x),
    "std": np.std,
    "median": lambda x: np.median(x) ** 3,
    "smooth_l1": lambda x: npx.smooth_l1(x, 1.5),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_second_derivatives_match_finite_differences(name):
    point = onp.array([0.3, 0.9, 0.55])
    step = 1e-6 * direction(point)
    ahead, behind = (derivatives(SMOOTH[name], point + sign * step)[0] for sign in (1, -1))
    found = derivatives(SMOOTH[name], point)[1]
    assert found.any()
    onp.testing.assert_allclose(found, (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-7)


def test_a_constant_exponent_keeps_nan_out_of_forward_mode():
    from gluonish._ops.arithmetic import power

    _, slope = jax.jvp(lambda x: power(x, jax.numpy.float32(3)), [-2.0], [1.0])
    assert slope == 12


class Compiled(gluon.HybridBlock):
    def __init__(self, function):
        super().__init__()
        self._function = function
        self.hybridize()

    def forward(self, x):
        return self._function(x)


@pytest.fixture(params=["imperative", "hybridized"])
def run(request):
    """Applies a function to an array, in NumPy's tier or through XLA."""
    return lambda function, x: (function if request.param == "imperative" else Compiled(function))(
        x
    )


EXACT = {  # function, input, result
    "log2": (np.log2, 2.0 ** onp.arange(-40, 41), onp.arange(-40, 41)),
    "log10": (np.log10, 10.0 ** onp.arange(11), onp.arange(11)),
    "cbrt": (np.cbrt, onp.arange(-20, 21) ** 3, onp.arange(-20, 21)),
    "gamma": (npx.gamma, [1, 2, 3, 4, 5, 11], [1, 1, 2, 6, 24, 3628800]),
    "ldexp": (lambda x: np.ldexp(2.0**-10, x), [13, 25, 137], [8, 2.0**15, 2.0**127]),
    "around": (lambda x: np.around(x, 2), [0.123, 5.678, 3e38, INF], [0.12, 5.68, 3e38, INF]),
    "around too far": (lambda x: np.around(x, -50), [1, 3e38], [0, 0]),
    "divide": (lambda x: x / 41, 41 * onp.arange(50), onp.arange(50)),
    "floor_divide": (lambda x: x // 41, 41 * onp.arange(50), onp.arange(50)),
    "mean": (np.mean, onp.ones(41), 1),
    "percentile": (lambda x: np.percentile(x, 30, interpolation="higher"), onp.arange(11), 3),
    "top of nan and zeros": (lambda x: npx.topk(x, k=4), [-0.0, -NAN, 0, 1], [1, 3, 0, 2]),
}


@pytest.mark.parametrize("name", EXACT)
def test_results_that_must_be_exact(name, run):
    function, given, wanted = EXACT[name]
    onp.testing.assert_array_equal(run(function, np.array(given)).asnumpy(), onp.float32(wanted))


ANY_FLOAT = """abs sqrt cbrt exp log2 log1p tan arcsinh rint around degrees i0 nan_to_num spacing sum
    prod max var std average cumsum cumprod nansum nanmax nanstd nanmedian sort diff trapz unwrap"""
ANY_TWO_FLOATS = (
    "add divide power mod fmax hypot arctan2 logaddexp copysign ldexp heaviside convolve"
)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_keeps_its_dtype_and_stays_close(dtype):
    functions = {name: getattr(np, name) for name in ANY_FLOAT.split() if name != "spacing"}
    for name in ANY_TWO_FLOATS.split():
        functions[name] = lambda x, name=name: getattr(np, name)(x, x[::-1])
    functions.update(erf=npx.erf, gamma=npx.gamma, norm=npx.norm, smooth_l1=npx.smooth_l1)
    functions["topk"] = lambda x: npx.topk(x, k=2, ret_typ="value")
    x = np.array([0.25, 1.125, 0.75, 2])
    results = [function(x.astype(dtype)) for function in functions.values()]
    for (name, function), result in zip(functions.items(), results, strict=True):
        assert result.dtype == dtype, name
        onp.testing.assert_allclose(result.astype("float32"), function(x), rtol=2e-2, err_msg=name)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_sums_accumulate_in_float32(dtype, run):
    results = run(
        lambda x: [x.sum(), x.mean(), x.cumsum()[-1], npx.norm(64 * x)], np.ones(4096, dtype)
    )
    assert [result.item() for result in results] == [4096, 1, 4096, 4096]


def test_mean_keeps_float64():
    assert np.mean(np.array([1, 1 + 2**-40], dtype="float64")).item() == 1 + 2**-41


def test_the_default_dtype_applies_to_quotients_and_means():
    npx.set_np(dtype=True)
    whole = np.array([1, 2], dtype="int32")
    assert np.divide(whole, 3).dtype == np.mean(whole).dtype == "float64"


def test_a_python_int_is_not_truncated():
    assert nd.sqrt(2).asnumpy() == pytest.approx(2**0.5)


def test_ufunc_keywords():
    x, out = np.array([1, 4]), np.full((2,), 9.0)
    assert np.sqrt(x, dtype="float64", casting="same_kind").dtype == "float64"
    assert np.add(x, 1, out, where=x > 2) is out
    assert out.tolist() == [9, 5]


def test_nan_to_num_in_place():
    x = np.array([NAN, 1])
    assert np.nan_to_num(x, copy=False) is x
    assert x.tolist() == [0, 1]


def test_undefined_results_are_marked_where_nothing_raises():
    assert purely(lambda x: np.nanargmax(x, 1), [[NAN, NAN], [NAN, 1]]).tolist() == [-1, 1]
    assert np.isnan(np.nanmax(np.array([NAN])))
    assert onp.isnan(purely(lambda q: np.quantile(q, q), [0.5, 1.5])).tolist() == [False, True]


REFUSALS = {
    "where= would leave elements unset": lambda x: np.exp(x, where=x > 0),
    "casting= cannot be changed": lambda x: np.exp(x, casting="no"),
    "x and y go together": lambda x: np.where(x, x),
    "correction and ddof": lambda x: np.std(x, correction=1, ddof=1),
    "structured dtype": lambda x: np.sort(x, order="name"),
    "unknown kind": lambda x: np.sort(x, kind="bubble"),
    "only rise or only fall": lambda x: np.digitize(x, [1, 3, 2]),
    "edges of the bins must rise": lambda x: np.histogram(x, [1, 3, 2]),
    "bad range": lambda x: np.histogram(x, 2, (1, 0)),
    "too many bins": lambda x: np.bincount(np.array([2**40], dtype="int64")),
    "between bool arrays": lambda x: (x > 0) - (x > 1),
    "num_arrays is not the number": lambda x: nd.multi_sum_sq(x.as_nd_ndarray(), num_arrays=2),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(MXNetError, match=message):
        REFUSALS[message](np.ones(3))


def test_calls_that_run_once_compile_nothing(counted):
    x = np.array(onp.linspace(0.1, 0.9, 13))
    whole = np.arange(13, dtype="int32")
    gluonish.waitall()
    counted()
    x.attach_grad()
    with autograd.record():
        results = [getattr(np, name)(x) for name in f"{ANY_FLOAT} median cov gradient".split()]
        results += [
            getattr(np, name)(x, x) for name in ANY_TWO_FLOATS.split() if name != "convolve"
        ]
        results += [npx.digamma(x), np.interp(x, x, x)]
        if jax.__version_info__ < (0, 12):  # later, this is a primitive that only XLA has
            results.append(np.frexp(x)[0])
    for result in results:
        result.backward()
        x.grad.asnumpy()
    for result in whole**whole, np.histogram(x)[0], np.argsort(x), npx.topk(x):
        result.asnumpy()
    assert counted() == 0


@pytest.mark.parametrize("length", [5, 5000])
def test_extremes_pass_nan_on(length, run):
    x = np.array(onp.where(onp.arange(length) == 3, NAN, onp.arange(length)))
    assert all(np.isnan(y) for y in run(lambda x: [np.max(x), np.min(x)], x))
