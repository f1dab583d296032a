"""The financial functions: payments, present values and rates of return."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import check_choice
from gluonish._core.ir.array_type import as_size
from gluonish._ops import finance
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy._promotion import invoke_as_numpy

_TIMES = {"end": 0, "e": 0, "finish": 0, "begin": 1, "b": 1, "beginning": 1, "start": 1}


def _in_advance(when: Any) -> Any:
    """``when`` as 1 for the start of each period and 0 for its end."""
    if isinstance(when, list | tuple):
        return [_in_advance(item) for item in when]
    if isinstance(when, str | int | float):
        return _TIMES.get(check_choice("when", when, (*_TIMES, 0, 1)), when)  # type: ignore[arg-type]
    return when


def pv(rate: Any, nper: Any, pmt: Any, fv: Any = 0, when: Any = "end") -> ndarray:
    """The sum now that, with ``nper`` payments of ``pmt``, balances ``fv`` at the end."""
    return invoke_as_numpy(finance.present_value, rate, nper, pmt, fv, _in_advance(when))


def pmt(rate: Any, nper: Any, pv: Any, fv: Any = 0, when: Any = "end") -> ndarray:
    """The payment in each of ``nper`` periods that balances ``pv`` now and ``fv`` at the end."""
    return invoke_as_numpy(finance.payment, rate, nper, pv, fv, _in_advance(when))


def ppmt(rate: Any, per: Any, nper: Any, pv: Any, fv: Any = 0, when: Any = "end") -> ndarray:
    """The part of payment number ``per``, counted from 1, that is not interest."""
    return invoke_as_numpy(finance.principal_payment, rate, per, nper, pv, fv, _in_advance(when))


def rate(
    nper: Any,
    pmt: Any,
    pv: Any,
    fv: Any,
    when: Any = "end",
    guess: Any = None,
    tol: Any = None,
    maxiter: int = 100,
) -> ndarray:
    """The interest per period at which the sums balance; NaN where the search does not settle."""
    search = 0.1 if guess is None else guess, 1e-6 if tol is None else tol
    return invoke_as_numpy(
        finance.interest_rate,
        nper,
        pmt,
        pv,
        fv,
        _in_advance(when),
        *search,
        maxiter=as_size(maxiter),
    )


def npv(rate: Any, values: Any) -> ndarray:
    """What cash flows, one a period and the first of them now, are worth now."""
    return invoke_as_numpy(finance.net_present_value, rate, values)


def mirr(values: Any, finance_rate: Any, reinvest_rate: Any) -> ndarray:
    """The return per period if costs are borrowed at one rate and gains reinvested at another."""
    return invoke_as_numpy(finance.modified_return, values, finance_rate, reinvest_rate)
