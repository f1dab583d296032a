"""The three transforms of Winograd's convolution, at the points 0, ±1, ±2 and infinity.

Six inputs and a kernel of ``r`` give ``7 - r`` results, as
``collected(spread(inputs) * evaluated(kernel), 7 - r)``. With the results' gradients in the kernel's
place, the same gives the kernel's. Along an axis where the kernel has one tap, each is the identity.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gluonish._kernels.language import Float, fma

POINTS = 6
Line = Sequence[Float]


def spread(d: Line) -> Line:
    if len(d) == 1:
        return d
    a, b, c, e = fma(d[2], -4.0, d[4]), fma(d[1], -4.0, d[3]), d[4] - d[2], d[3] - d[1]
    return (
        fma(d[0] - d[2], 4.0, c),
        a + b,
        a - b,
        fma(e, 2.0, c),
        fma(e, -2.0, c),
        fma(e, -4.0, d[5] - d[3]),
    )


def evaluated(coefficients: Line) -> Line:
    """A polynomial's values at the points."""
    if len(coefficients) == 1:
        return coefficients

    def halves(square: float) -> list[Float]:
        found = []
        for terms in (coefficients[::2], coefficients[1::2]):
            total = terms[-1]
            for term in terms[-2::-1]:
                total = total + term if square == 1 else fma(total, square, term)
            found.append(total)
        return found

    (even, odd), (even2, odd2) = halves(1), halves(4.0)
    at_two = fma(odd2, 2.0, even2), fma(odd2, -2.0, even2)
    return coefficients[0], even + odd, even - odd, *at_two, coefficients[-1]


def collected(v: Line, count: int) -> Line:
    """The transpose of ``evaluated``, after dividing each point by its distances from the others."""
    if len(v) == 1:
        return v
    at_one, at_two = (
        ((v[1] + v[2]) * (-1 / 6), (v[1] - v[2]) * (-1 / 6)),
        (v[3] + v[4], v[3] - v[4]),
    )
    found = [fma(at_two[i % 2], 2**i / 24, at_one[i % 2]) for i in range(count)]
    found[0] = fma(v[0], 1 / 4, found[0])
    found[-1] += v[5]
    return found


def on_both_axes(
    grid: Line, width: int, down: Callable[[Line], Line], along: Callable[[Line], Line]
) -> list[Float]:
    """A grid, row by row, with each column transformed and then each row."""
    columns = [down(grid[j::width]) for j in range(width)]
    return [x for row in zip(*columns, strict=True) for x in along(row)]
