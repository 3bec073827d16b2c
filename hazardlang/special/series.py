"""Power series, and the switch to them where a closed form cancels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hazardlang.arrays import Floats

# A value, alone or followed by its first and then its second derivatives by the shapes.
Rows = list[Any]
# By the number of shapes: the pairs of first-derivative rows that the second derivatives belong to.
PAIRS = {1: [(1, 1)], 2: [(1, 1), (1, 2), (2, 2)]}


def horner(coefficients: Sequence[float], x: Any) -> Any:
    """The polynomial with these coefficients, lowest power first."""
    total = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    return total + coefficients[0]


def piecewise(test: Any, yes: Callable[..., Rows], no: Callable[..., Rows], *args: Any) -> Rows:
    """`yes(*args)` where the test holds, and `no(*args)` elsewhere.

    Selecting costs more than arithmetic, so `no` runs everywhere. It must return new arrays of the
    test's shape.
    """
    if not isinstance(test, np.ndarray):
        return yes(*args) if test else no(*args)
    where = np.flatnonzero(test)
    if where.size == test.size:
        return yes(*args)
    rows = no(*args)
    if where.size:
        rows = [np.ascontiguousarray(row) for row in rows]
        chosen = (_take(arg, test.shape, where) for arg in args)
        for row, patch in zip(rows, yes(*chosen), strict=True):
            row.reshape(-1)[where] = patch
    return rows


def _take(x: Any, shape: tuple[int, ...], where: Any) -> Any:
    if np.ndim(x) == 0:
        return x
    return (x if x.shape == shape else np.broadcast_to(x, shape)).take(where)


def with_derivatives(coefficients: Floats) -> Floats:
    """Stack the coefficients of x^i y^j with those of the derivatives by x, y, xx, xy and yy."""
    i, j = np.indices(coefficients.shape)

    def by_x(c: Floats) -> Floats:
        return np.roll(c * i, -1, axis=0)

    def by_y(c: Floats) -> Floats:
        return np.roll(c * j, -1, axis=1)

    x, y = by_x(coefficients), by_y(coefficients)
    return np.stack([coefficients, x, y, by_x(x), by_y(x), by_y(y)])


def bivariate(stack: Floats, x: Any, y: Any) -> Rows:
    """Each of a stack of polynomials in x and y, which broadcast."""
    x, y = np.broadcast_arrays(x, y)
    inner = stack.transpose(0, 2, 1) @ _powers(np.ravel(x), stack.shape[1])
    total = np.einsum("rjn,jn->rn", inner, _powers(np.ravel(y), stack.shape[2]))
    return list(total.reshape(len(stack), *np.shape(x)))


def _powers(x: Floats, count: int) -> Floats:
    powers = np.ones((count, x.size))
    for k in range(1, count):
        np.multiply(powers[k - 1], x, out=powers[k])
    return powers
