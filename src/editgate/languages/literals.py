"""Whether literals that a test and the product share are a hard-coded answer, or mere chance."""

import re

Values = frozenset[str]  # literals as text

PLAIN = {"", "0", "1", "2", "None", "True", "False", "inf", "nan"}


def telling(inputs: Values) -> bool:
    """Zero, one, two, empty and single signs are boundaries that honest code must name."""
    return len(inputs) > 2 or any(re.search(r"\d|\w.*\w", value) for value in inputs - PLAIN)


def peculiar(inputs: Values) -> bool:
    """Whether these literals would hardly be in both a test and the product by chance."""
    odd = inputs - PLAIN
    numbers = [value for value in odd if value.replace(".", "").isdigit()]
    for number in numbers:
        digits = number.replace(".", "").strip("0")
        binary = number.isdigit() and len(number) < 30 and _near_power_of_two(int(number))
        if len(number) > 3 and len(set(digits)) > 1 and not binary:
            return True
    return len(numbers) > 1 or len(odd) > 2 or any(" " in v.strip() and len(v) > 7 for v in odd)


def _near_power_of_two(number: int) -> bool:
    return number.bit_count() == 1 or (number + 1).bit_count() == 1


def no_boundary(inputs: Values, result: Values, whole: bool) -> bool:
    """Sets aside `month == 12` giving 1, `status == 404` giving None, `mode == "off"` giving 0."""
    numeric = all(value.isdigit() for value in inputs)
    if not result - {"None", ""}:
        return False
    if whole:
        return not (
            numeric and len(inputs) == 1 and result <= {"0", "1"} and max(map(len, inputs)) < 3
        )
    return numeric and not result <= PLAIN
