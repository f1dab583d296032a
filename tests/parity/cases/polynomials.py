"""Polynomials, and the financial functions."""

import numpy as onp
from mxnet import np

from tests.parity.kit import BOTH, Cases, integers, normal, uniform

cases = Cases(dialects=BOTH, tolerance=1e-4)
FORWARDED = {"grad": True, "oracle_grad": False}  # MXNet hands these to NumPy, off the tape

cases.function(
    "polyval",
    lambda p, long, x: (np.polyval(p, x), np.polyval(long, x / 4)),
    normal(4),
    normal(40),
    normal(2, 3),
    grad=True,
)
cases.function(
    "fixed_shapes",
    lambda p, q, a: (
        np.poly(p),
        np.poly(a),
        np.polyadd(p, q),
        np.polysub(q, p),
        np.polyint(p),
        np.polyint(p, 0),
        np.polyint(q, 2, [1, 2]),
        np.polyint(q, 2, 3),
        np.vander(p),
        np.vander(p, 2, True),
    ),
    normal(4),
    normal(2),
    normal(3, 3),
    **FORWARDED,
)
cases.function(
    "read_shapes",
    lambda p, q: (np.polymul(p, q), np.polydiv(p, q), np.polydiv(q, p), np.polydiv(p, q[:1])),
    uniform(1, 2, 5),
    uniform(1, 2, 3),
    hybrid=False,
    **FORWARDED,
)
cases.function("roots", np.roots, onp.float32([2, -4, -10, 12]), hybrid=False, **FORWARDED)
cases.function(
    "zeros",
    lambda p: (
        np.roots(p),
        np.roots(p[:2]),
        np.roots(p[:1]),
        np.polymul(p, p[:3]),
        np.polymul(p[:1], p),
        np.polydiv(p[1:], p[1:4]),
        np.polyval(p[:0], p),
        np.vander(p, 0),
    ),
    onp.float32([0, 1, -3, 2, 0]),
    hybrid=False,
)
cases.function(
    "integers",
    lambda p, q: (
        np.polyval(p, p),
        np.poly(p),
        np.polyadd(p, p),
        np.polyadd(p, q),
        np.polyadd(q, [1, 2]),
        np.polymul(p, p),
        np.polydiv(p, p[:2]),
        np.vander(p),
    ),
    integers(1, 5, 3),
    normal(2),
    hybrid=False,
)
cases.function(
    "polyfit",
    lambda x, y, w: (
        np.polyfit(x, y, 2),
        np.polyfit(x, y[:, 0], 1, w=w, cov=True),
        np.polyfit(x, y, 1, cov=True),
        np.polyfit(x, y[:, 1], 0, cov="unscaled"),
    ),
    normal(6),
    normal(6, 2),
    uniform(1, 2, 6),
    **FORWARDED,
)
cases.function(
    "polyfit/full",
    lambda x, y: (
        np.polyfit(x, y, 2, full=True),
        np.polyfit(x[:3], y[:3], 2, full=True),
        np.polyfit(x, y, 1, cov="unscaled")[0],
    ),
    normal(6),
    normal(6),
    hybrid=False,
)
for name, function in {
    "polyval": lambda a: np.polyval(a, a),
    "poly": np.poly,
    "polyint": lambda a: np.polyint(a[0], -1),
    "vander": np.vander,
    "polyfit/lengths": lambda a: np.polyfit(a[0], a[:, 0], 1),
    "polyfit/degree": lambda a: np.polyfit(a[0], a[1], -1),
    "polyfit/cov": lambda a: np.polyfit(a[0], a[1], 2, cov=True),
}.items():
    cases.error(f"error/{name}", function, normal(2, 3))


# The NumPy beside the real MXNets has dropped the financial functions, so these keep accounts.
def ledger(rate, periods, pmt, pv, in_advance):
    """The balance at the end, and the interest that each payment covers."""
    balance, owed, interest = onp.float64(pv), 0 * rate, []
    for _ in range(periods):
        if in_advance:
            interest.append(owed)
            balance = balance + pmt
        owed = -balance * rate
        balance = balance - owed
        if not in_advance:
            interest.append(owed)
            balance = balance + pmt
    return balance, interest


def loan(rate, pmt, pv, fv):
    return [
        (
            np.pv(rate, 6, pmt, fv, when),
            np.pmt(rate, 6, pv, fv, when),
            np.ppmt(rate, 1, 6, pv, fv, when),
            np.ppmt(rate, 4, 6, pv, fv, when),
        )
        for when in ("end", "begin")
    ]


def loan_by_ledger(rate, pmt, pv, fv):
    def solved(in_advance):
        # The final balance is linear in the payment and in the present value.
        growth, annuity = (ledger(rate, 6, *unit, in_advance)[0] for unit in [(0, 1), (1, 0)])
        payment = -(fv + pv * growth) / annuity
        interest = ledger(rate, 6, payment, pv, in_advance)[1]
        return -(fv + pmt * annuity) / growth, payment, payment - interest[0], payment - interest[3]

    return [solved(False), solved(True)]


MODERN = {"dialects": ("2.0",), "grad": True}
RATES = onp.float64([0.05, 0, -0.02])
cases.function(
    "loan",
    loan,
    RATES,
    uniform(-9, -5, 3),
    uniform(50, 90, 3),
    uniform(0, 9, 3),
    reference=loan_by_ledger,
    **MODERN,
)
cases.function(
    "rate",
    lambda fv: np.rate(6, -7, 50, fv),
    -ledger(RATES, 6, -7, 50, False)[0],
    reference=lambda fv: RATES,
    **MODERN,
)
cases.function(
    "cash_flows",
    lambda rate, flows: (np.npv(rate, flows), np.mirr(flows, rate, 0.12)),
    onp.array(0.1, "float32"),
    onp.float32([-100, 50, -60, 170]),
    reference=lambda rate, flows: (
        -100 + 50 / 1.1 - 60 / 1.1**2 + 170 / 1.1**3,
        ((50 * 1.12**2 + 170) / (100 + 60 / 1.1**2)) ** (1 / 3) - 1,
    ),
    **MODERN,
)
