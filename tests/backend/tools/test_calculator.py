import math
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fireside.tools.builtin.arithmetic import OF_ONE, OF_SEVERAL
from fireside.tools.builtin.calculator import calculate
from fireside.values.errors import InputError

VALUES = {
    "0.1 + 0.2": "0.3",
    "123456789 * 987654321": "121932631112635269",
    "2^100": str(2**100),
    "1000!": str(math.factorial(1000)),
    "-2^2": "-4",
    "2^3^2": "512",
    "2**-2": "0.25",
    "10 - 4 - 3": "3",
    "7 // 2 + 7 % 4 + 7 mod 5": "8",
    "10 % -3": "-2",
    "0xff + 0b11 + 10x10": "358",
    "floor(pi * 1e20)": "3.14159265359e+20 (rounded)",
    "math.log(8, 2) + math.log(1) * 1,000": "3 (rounded)",
    "1/3": "0.333333333333 (rounded; exactly 1/3)",
    "10^15 / 3": "333333333333333.3333 (rounded; exactly 1000000000000000/3)",
    "1/3 * 3": "1",
    "1.5e3 + 1E-2": "1500.01",
    "1e-30": "1e-30",
    "sqrt(2)": "1.41421356237 (rounded)",
    "sqrt(2)^2 - 2": "0 (rounded)",
    "ceil(sqrt(2)^2) * 10 + floor(sqrt(3)^2)": "23",
    "sqrt(3)^2 // 3": "1",
    "sqrt(3)^2 mod 3": "0 (rounded)",
    "ceil(pi / 10^20) + floor(-pi)": "-3",
    "sqrt(6.25) + 27^(2/3) + cbrt(-8)": "9.5",
    "1000 * (1 + 0.05/365)^(365*30)": "4481.22868852 (rounded)",
    "round(2.5) + round(-2.5) + round(2.675, 2)": "2.68",
    "round(sqrt(2), 2)": "1.41",
    "log(1000) + log(8, 2) + log2(1024) + log10(0.01)": "14",
    "math.log(math.e)": "1 (rounded)",
    "sin(pi)": "0 (rounded)",
    "sin(30°) + cos(60 degrees)": "1 (rounded)",
    "comb(52, 5) + gcd(12, 18)": "2598966",
    "What is 12 x 12?": "144",
    "12x12 =": "144",
    "3 × 4 ÷ 2 \u2212 1": "5",
    "$1,234.50 * 2": "2469",
    "1_000 + 1.5 million": "1501000",
    "max(1,200)": "200",
    "max(1,200, 900)": "1200",
    "sqrt(1,000,000)": "1000",
    "sum([1, 2, 3]) + average((1 + 1) * 2, 6)": "11",
    "15% of 80": "12",
    "80 * 15%": "12",
    "80 - 15%": "68",
    "5% + 10%": "0.15",
    "2(3 + 4)(2)": "28",
    "2π": "6.28318530718 (rounded)",
    "√16 + 3² + 2⁻¹ + 1½": "15",
    "\uff11\uff12\uff0a\uff13": "36",
    "7 times 6 minus 2 squared": "38",
    "square root of 144": "12",
    r"\(\frac{1}{2} \times \sqrt{16}\)": "2",
    "Math.pow(2, 10);": "1024",
}
FAULTS = {
    "": "incomplete",
    "(1 + 2": "incomplete",
    "1 +": "incomplete",
    "1,5 + 2": "decimals with a point",
    "1 000": "'000' is not understood",
    "2x + 3 = 7": "'x' is not understood",
    "5 km": "'km' is not understood",
    "__import__('os')": "not understood",
    "1/0": "division by zero",
    "0^-1": "division by zero",
    "tan(90°)": "undefined",
    "sqrt(-1)": "not a real number",
    "ln(0)": "undefined",
    "2.5!": "whole number",
    "sqrt(1, 2)": "does not take 2",
    "9^9^9^9": "too large",
    "99999999!": "too large",
    "1e999999999": "too large",
    "comb(10^3000, 10^2000)": "too large",
    "perm(10^3000, 3000)": "too large",
    "round(1, 10^3000)": "too large",
    "0.5^(10^9)": "too close to zero",
    "sin(10^20)": "too large",
    "(" * 499 + "1" + ")" * 499: "nested too deeply",
    "1+" * 600: "over the limit",
}


@pytest.mark.parametrize("expression", VALUES)
def test_an_expression_has_its_value(expression):
    assert calculate(expression) == VALUES[expression]


@pytest.mark.parametrize("expression", FAULTS, ids=lambda it: it[:30])
def test_what_has_no_value_is_refused_with_the_cause(expression):
    with pytest.raises(InputError, match=FAULTS[expression]):
        calculate(expression)


@given(st.lists(st.decimals(-1000, 1000, places=3), min_size=4, max_size=4))
def test_decimals_are_exact(numbers):
    a, b, c, d = map(Fraction, numbers)
    assert Fraction(calculate("{} + {} * {} - {}".format(*numbers))) == a + b * c - d


PIECES = [*"+-*/^()!%,.°019e", "9999", "1e3999", "0.5", "pi", "frac", " "]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES * 3 + [f"{it}(" for it in OF_ONE | OF_SEVERAL])))
def test_any_text_gives_a_number_or_a_message(pieces):
    text = "".join(pieces)
    with suppress(InputError):
        Fraction(calculate(text + ")" * (text.count("(") - text.count(")"))).split()[0])
