"""The calculator: a parser that works an expression out as it reads it. No code is run."""

import decimal
import math
from fractions import Fraction

from fireside.tools.builtin import arithmetic
from fireside.tools.builtin.arithmetic import CONSTANTS, OF_ONE, OF_SEVERAL, Number, bounded
from fireside.tools.builtin.notation import tokens_of
from fireside.values.errors import InputError

LONGEST = 1000
_SHOWN_DIGITS, _LONGEST_DECIMAL = 12, 60
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_FUNCTIONS = OF_ONE | OF_SEVERAL
_END = ""


def calculate(expression: str) -> str:
    """Return an expression's value, marked if it is rounded, or raise `InputError`."""
    if len(expression) > LONGEST:
        raise InputError(f"The expression is over the limit of {LONGEST:,} characters.")
    try:
        return _written(_Parser(tokens_of(expression)).whole())
    except ZeroDivisionError as error:
        raise InputError("It is undefined: there is a division by zero.") from error
    except OverflowError as error:
        raise InputError(arithmetic.TOO_LARGE) from error
    except ValueError as error:
        raise InputError("It is undefined, or is not a real number.") from error
    except RecursionError as error:
        raise InputError("The expression is nested too deeply.") from error


class _Parser:
    """One method for each level of precedence, from the loosest."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens, self._at = [*tokens, _END, _END], 0

    def whole(self) -> Number:
        value = self._sum()
        self._expect(_END)
        return value

    def _sum(self) -> Number:
        value = self._product()
        is_percentage = self._tokens[self._at - 1] == "%"
        while sign := self._take("+", "-"):
            start, term = self._at, self._product()
            if self._tokens[start + 1 : self._at] == ["%"] and not is_percentage:
                term *= value  # 80 - 15% is 68, as on a desk calculator.
            value = bounded(arithmetic.add(value, term if sign == "+" else -term))
        return value

    def _product(self) -> Number:
        value = self._signed()
        while True:
            if self._take("/"):
                value /= self._signed()
            elif self._take("//"):
                value = arithmetic.quotient(value, self._signed())
            elif self._take("%", "mod"):
                value = arithmetic.remainder(value, self._signed())
            elif self._take("*", "of") or self._is_implied_factor():
                value *= self._signed()
            else:
                return value
            value = bounded(value)

    def _signed(self) -> Number:
        if sign := self._take("+", "-"):
            return self._signed() if sign == "+" else -self._signed()
        value = self._suffixed()
        return bounded(arithmetic.power(value, self._signed())) if self._take("^") else value

    def _suffixed(self) -> Number:
        value = self._operand()
        if self._take("!"):
            value = arithmetic.factorial(value)
        elif scale := self._take(*_SCALES):
            value *= _SCALES[scale]
        elif self._take("°"):
            value = math.radians(value)
        elif not _opens_operand(self._tokens[self._at + 1]) and self._take("%"):
            value /= 100
        return bounded(value)

    def _operand(self) -> Number:
        if self._take("("):
            value = self._sum()
            self._expect(")")
            return value
        if not _opens_operand(token := self._tokens[self._at]):
            raise self._unexpected()
        self._at += 1
        if token in CONSTANTS:
            return CONSTANTS[token]
        if token == "frac":
            return bounded(self._operand() / self._operand())
        return self._call(token) if token in _FUNCTIONS else _number(token)

    def _call(self, name: str) -> Number:
        arguments = self._arguments() if self._take("(") else [self._suffixed()]
        try:
            return bounded(_FUNCTIONS[name](*arguments))
        except TypeError as error:
            raise InputError(f"{name} does not take {len(arguments)} arguments.") from error

    def _arguments(self) -> list[Number]:
        start = self._at
        if self._take("(") and self._is_list():  # As in sum([1, 2]).
            values = self._arguments()
        else:
            self._at = start
            values = [self._sum()]
            while self._take(","):
                values.append(self._sum())
        self._expect(")")
        return values

    def _is_list(self) -> bool:
        """Whether the bracket that was just opened has a comma of its own."""
        depth = 0
        for token in self._tokens[self._at :]:
            depth += (token == "(") - (token == ")")
            if depth < 0 or (token == "," and depth == 0):
                return depth == 0
        return False

    def _is_implied_factor(self) -> bool:
        """As in 2(3 + 4) and 2 pi. Two numbers side by side are more likely a mistake."""
        token = self._tokens[self._at]
        return _opens_operand(token) and not _is_number(token) and token != "frac"

    def _take(self, *wanted: str) -> str:
        if (token := self._tokens[self._at]) not in wanted:
            return ""
        self._at += 1
        return token

    def _expect(self, wanted: str) -> None:
        if self._tokens[self._at] != wanted:
            raise self._unexpected()
        self._at += 1

    def _unexpected(self) -> InputError:
        """The model reads this, so it says how to do better."""
        token = self._tokens[self._at]
        if token == _END:
            return InputError("The expression is incomplete.")
        if token == ",":
            return InputError("A comma is out of place. Write decimals with a point, as in 1.5.")
        return InputError(
            f"{token[:30]!r} is not understood there. Use only numbers, + - * / ^ ( ) and "
            "functions such as sqrt, with no variables, units or equations."
        )


def _is_number(token: str) -> bool:
    return token.lstrip(".")[:1].isdecimal()


def _opens_operand(token: str) -> bool:
    return _is_number(token) or token in ("(", "frac") or token in CONSTANTS or token in _FUNCTIONS


def _number(token: str) -> Number:
    if abs(int(token.partition("e")[2] or 0)) > arithmetic.MOST_DIGITS:
        raise OverflowError
    return bounded(Fraction(token))


def _written(value: Number) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.{_SHOWN_DIGITS}g} (rounded)"
    if value.denominator == 1:
        return str(value)
    exact = decimal.Context(_LONGEST_DECIMAL)
    number = exact.divide(*value.as_integer_ratio())
    if not exact.flags[decimal.Inexact]:
        return f"{number:f}" if number.adjusted() > -_SHOWN_DIGITS else f"{number:e}"
    digits = max(_SHOWN_DIGITS, number.adjusted() + 5)  # All of the whole part, and four places.
    near = decimal.Context(digits).divide(*value.as_integer_ratio())
    fraction = f"; exactly {value}" if value.denominator < 10**6 else ""
    return f"{near:g} (rounded{fraction})"
