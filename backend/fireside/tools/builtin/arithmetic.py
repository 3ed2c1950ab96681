"""The calculator's operations. A number is an exact fraction for as long as it can be one."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction

from fireside.values.errors import InputError

Number = Fraction | float
MOST_DIGITS = 4000  # Python prints no integer of over 4,300.
TOO_LARGE = f"A number is too large: exact ones have up to {MOST_DIGITS:,} digits, others 308."
_MOST_BITS = int(MOST_DIGITS * math.log2(10))
_HIGHEST_EXACT_ROOT = 100
_NOISE = 1e-15


def bounded(value: Number | int) -> Number:
    """Keep a result small enough for the next operation to be quick."""
    if isinstance(value, float):
        if not math.isfinite(value):
            raise OverflowError
        return value
    exact = Fraction(value)
    return exact if _bits(exact) <= _MOST_BITS else _rounded(exact)


def add(one: Number, other: Number) -> Number:
    """What is left of two rounded numbers that cancel, as in sqrt(2)^2 - 2, is noise."""
    total = one + other
    return 0.0 if isinstance(total, float) and abs(total) < _NOISE * math.fabs(one) else total


def power(base: Number, exponent: Number) -> Number:
    if isinstance(exponent, Fraction):
        if base < 0 and exponent.denominator > 1 and exponent.denominator % 2:
            return power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
        root = _exact_root(base, exponent.denominator) if isinstance(base, Fraction) else None
        if root is not None and (_bits(root) - 1) * abs(exponent.numerator) <= _MOST_BITS:
            return root**exponent.numerator
    if base == 0 and exponent < 0:
        raise ZeroDivisionError
    if (result := math.pow(base, exponent)) == 0 and base != 0:
        raise InputError("A number is too close to zero to be worked out.")
    return result


def quotient(one: Number, other: Number) -> Number:
    return bounded(_floor(one / other))


def remainder(one: Number, other: Number) -> Number:
    return add(one, -quotient(one, other) * other)


def factorial(value: Number) -> Number:
    if (whole := _whole(value)) > MOST_DIGITS:
        raise OverflowError
    return Fraction(math.factorial(whole))


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _rounded(value: Fraction) -> float:
    if (near := float(value)) == 0:
        raise InputError("A number is too close to zero to be worked out.")
    return near


def _exact_root(value: Fraction, degree: int) -> Fraction | None:
    if degree == 1 or value == 0:
        return value
    if value < 0 or degree > _HIGHEST_EXACT_ROOT:
        return None
    root = Fraction(*(_whole_root(each, degree) for each in value.as_integer_ratio()))
    return root if root**degree == value else None


def _whole_root(value: int, degree: int) -> int:
    """Newton's method, from above."""
    root = 1 << -(-value.bit_length() // degree)
    while (better := ((degree - 1) * root + value // root ** (degree - 1)) // degree) < root:
        root = better
    return root


def _whole(value: Number) -> int:
    if value != int(value) or (isinstance(value, float) and abs(value) > 1 / _NOISE):
        raise InputError("A whole number is needed there.")
    return int(value)


def _round(value: Number, places: Number = 0) -> Number:
    """Halves go away from zero, as people expect and Python's `round` does not."""
    scale = bounded(power(Fraction(10), Fraction(_whole(places))))
    nearest = math.floor(abs(Fraction(value)) * scale + Fraction(1, 2))
    result = (nearest if value >= 0 else -nearest) / scale
    return float(result) if isinstance(value, float) and abs(nearest) > 1 / _NOISE else result


def _log(value: Number, base: Number = 10) -> Number:
    result = _ln(value) / _ln(base)
    is_exact = isinstance(value, Fraction) and isinstance(base, Fraction | int)
    whole = Fraction(round(result))
    is_whole = is_exact and math.isclose(result, whole) and power(Fraction(base), whole) == value
    return whole if is_whole else result


def _natural_log(value: Number, base: Number = math.e) -> Number:
    """It stands for Python's `math.log` too, which takes a base."""
    return _log(value, base)


def _ln(value: Number) -> float:
    if isinstance(value, Fraction) and _bits(value) > 1000:  # It may not fit a float.
        return math.log(value.numerator) - math.log(value.denominator)
    return math.log(value) if math.fabs(value - 1) > 0.5 else math.log1p(value - 1)


def _wave(function: Callable[[float], float]) -> Callable[[Number], float]:
    """Pi is rounded, so sin(pi) is not quite zero."""

    def of(angle: Number) -> float:
        if math.fabs(angle) > 1e6:
            raise InputError("An angle is too large to be worked out.")
        result = function(float(angle))
        return 0.0 if abs(result) < _NOISE * math.fabs(angle) else result

    return of


def _counting(function: Callable[[int, int], int]) -> Callable[[Number, Number], int]:
    def of(among: Number, chosen: Number) -> int:
        if _whole(chosen) * _whole(among).bit_length() > 10 * _MOST_BITS:
            raise OverflowError
        return function(_whole(among), _whole(chosen))

    return of


def _to_whole(function: Callable[[Number], int]) -> Callable[[Number], Number | int]:
    """The last digits of a rounded number are noise, which must not move it to the next whole."""

    def of(value: Number) -> Number | int:
        if isinstance(value, float) and abs(value) > 1 / _NOISE:
            return value  # It stays marked as rounded.
        return function(value) if add(value, Fraction(-round(value))) else round(value)

    return of


def _folded(join: Callable[[Number, Number], Number | int]) -> Callable[..., Number]:
    return lambda *values: functools.reduce(lambda one, other: bounded(join(one, other)), values)


_sum, _floor = _folded(add), _to_whole(math.floor)
_sin, _cos = _wave(math.sin), _wave(math.cos)
CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
OF_ONE: dict[str, Callable[[Number], Number | int]] = {
    "sqrt": lambda x: power(x, Fraction(1, 2)),
    "cbrt": lambda x: power(x, Fraction(1, 3)),
    "abs": lambda x: max(x, -x),
    "floor": _floor,
    "ceil": _to_whole(math.ceil),
    "factorial": factorial,
    "exp": lambda x: power(math.e, x),
    "log10": _log,
    "log2": lambda x: _log(x, 2),
    "sin": _sin,
    "cos": _cos,
    "tan": lambda x: _sin(x) / _cos(x),
    "asin": math.asin,
    "acos": math.acos,
    "atan": math.atan,
    "sinh": math.sinh,
    "cosh": math.cosh,
    "tanh": math.tanh,
    "radians": math.radians,
    "degrees": math.degrees,
}
OF_SEVERAL: dict[str, Callable[..., Number | int]] = {
    "pow": power,
    "log": _log,
    "ln": _natural_log,
    "round": _round,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sum": _sum,
    "mean": lambda *values: _sum(*values) / len(values),
    "gcd": lambda *values: math.gcd(*map(_whole, values)),
    "lcm": _folded(lambda one, other: math.lcm(_whole(one), _whole(other))),
    "comb": _counting(math.comb),
    "perm": _counting(math.perm),
}
