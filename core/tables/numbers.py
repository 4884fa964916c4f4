"""Numbers that arrive as text, with thousands marks, decimal commas and markers for hidden values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from ..arrays import Floats, Mask
from ..messages import DataError
from .labels import Labels, normalise_text


class Quantity(Enum):
    """What a column holds decides what '1.234' means."""

    CASES = "cases"
    POPULATION = "population"
    MEASURE = "measure"


@dataclass(frozen=True)
class Cells:
    """`values` is NaN where a cell is missing or `suppressed`."""

    values: Floats
    suppressed: Mask

    @classmethod
    def from_values(cls, values: Floats) -> Cells:
        return cls(values, np.zeros(values.shape, bool))


BLANK, TEXT, MARKER, NUMBER = range(4)

_SUPPRESSED = re.compile(
    r"[\[(]?(supp?r[ei]\w*|supp?|masked|redacted|withheld|confidential|c|d|f|s|x|ds|dne|dsu|lne|[*†‡^~#]+)\.?[\])]?"
    r"|(<=?|≤|under|less than|fewer than) ?\d+\**|\d+ ?(-|–|to) ?\d+|: ?c"
)
_MISSING = re.compile(
    r"[\[(]?(|#?n[./]?a\.?|n[./]?d\.?|null|none|nan|missing|unknown|no data|not (applicable|available|reported|stated)"
    r"|: ?[a-z]{0,3}|\.{1,3}|\?)[\])]?|\[[xzu]\]|\(x\)"
)
_DASH = re.compile(r"[-–—]{1,3}")
# Statistical offices put letters after a value for 'provisional', 'estimated' and the like.
_NUMBER = re.compile(r"'?([-+−]?[\d.,][\d.,'’ ]*(?:e[-+]?\d+)?)(?: [bdeprsu]{1,3}| ?[*†‡]+| ?\(unreliable\))?")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d\d)*([{mark}]\d{{3}})+") for mark in ".,"}
_SPACE_GROUPED = re.compile(r"[-+]?\d{1,3}([ '’]\d{3})+([.,]\d+)?")


def is_marker(text: str) -> bool:
    """Whether a cell holds no number but stands where one would."""
    text = normalise_text(text)
    return bool(_MISSING.fullmatch(text) or _SUPPRESSED.fullmatch(text) or _DASH.fullmatch(text))


def is_dash(text: str) -> bool:
    return bool(_DASH.fullmatch(text.strip()))


def digits_of(text: str) -> str | None:
    """A number's digits, sign, dots and commas; None for any other text."""
    if text.isdecimal():
        return text
    match = _NUMBER.fullmatch(normalise_text(text))
    if not match or not any(map(str.isdigit, match[1])):
        return None
    number = match[1].strip().replace("−", "-")
    if _SPACE_GROUPED.fullmatch(number):
        # The trailing zeros show that any mark left is a decimal one.
        return re.sub("[ '’]", "", number) + ("" if number[-4] in " '’" else "0000")
    return None if re.search("[ '’]", number) else number


def content_of(text: str) -> int:
    """BLANK, TEXT, MARKER or NUMBER."""
    return BLANK if not text else NUMBER if digits_of(text.rstrip("%")) else MARKER if is_marker(text) else TEXT


def read_cells(
    column: Labels, quantity: Quantity, field: str, dash_is_zero: bool | None = None, beside: Labels | None = None
) -> Cells:
    """Read a whole column by one convention, and stop where it could be read in two ways.

    The population `beside` a column of cases settles what a doubtful mark means.
    """

    def stop(template: str, name: int) -> DataError:
        return DataError(template, np.flatnonzero(column.codes == name), name=field, value=column.names[name])

    percent = "%" if quantity is Quantity.MEASURE else ""
    numbers = [digits_of(name.rstrip(percent)) for name in column.names]
    thousands = _thousands_mark([number for number in numbers if number], quantity)
    if thousands is None and beside is not None:
        marked = [number for number in map(digits_of, beside.names) if number and not number.isdecimal()]
        thousands = _thousands_mark(marked, Quantity.POPULATION) if marked else None
    values, suppressed = np.full(len(numbers), np.nan), np.zeros(len(numbers), bool)
    dashes = []
    for name, number in enumerate(numbers):
        if number is None and is_marker(text := normalise_text(column.names[name])):
            suppressed[name] = bool(_SUPPRESSED.fullmatch(text)) and not _MISSING.fullmatch(text)
            dashes += [name] if _DASH.fullmatch(text) else []
        elif number and thousands is None and not number.isdecimal():
            raise stop(
                "'{name}' holds '{value}' in {areas}, where the mark could be a decimal or a thousands mark. "
                "Save the numbers without thousands marks, and decimals with a dot and four places.",
                name,
            )
        elif number and (value := _value(number, thousands or ",")) is not None and abs(value) < np.inf:
            values[name] = value
        else:
            raise stop(
                "'{name}' holds '{value}' in {areas}, which is not a number. "
                "Correct it, empty the cell if the value is unknown, or choose another field.",
                name,
            )
    if dash_is_zero:
        values[dashes] = 0
    elif dashes and dash_is_zero is None and quantity is Quantity.CASES and not (values == 0).any():
        raise stop(
            "'{name}' holds '{value}' in {areas}, which some agencies use for zero and others for unknown. "
            "Say which it is in Import Health Table, under 'A dash means'.",
            dashes[0],
        )
    return Cells(values[column.codes], suppressed[column.codes])


def _value(number: str, thousands: str) -> float | None:
    whole, _, fraction = number.partition("." if thousands == "," else ",")
    if thousands in fraction or (thousands in whole and not _GROUPED[thousands].fullmatch(whole)):
        return None
    try:
        return float(whole.replace(thousands, "") + ("." + fraction if fraction else ""))
    except ValueError:
        return None


def _thousands_mark(numbers: Sequence[str], quantity: Quantity) -> str | None:
    """Which of '.' and ',' is not the decimal mark; None where the column does not show it."""
    doubtful = set()
    for number in numbers:
        last = max(number.rfind("."), number.rfind(","))
        if last < 0:
            continue
        mark = number[last]
        if not _GROUPED[mark].fullmatch(number):
            return "," if mark == "." else "."
        if number.count(mark) > 1:
            return mark
        doubtful.add(mark)
    if len(doubtful) != 1:
        return None if doubtful else ","
    (mark,) = doubtful
    if quantity is Quantity.POPULATION:
        return mark
    if quantity is Quantity.MEASURE:
        return "," if mark == "." else None
    # Counts in the thousands have company in the hundreds; shared-out fractions of a case have not.
    unmarked = [float(number) for number in numbers if number.isdecimal()]
    largest = max(unmarked, default=0)
    if largest >= 1000:
        return "," if mark == "." else "."
    return mark if largest >= 100 or mark == "," else None


def refuse_misread_thousands(counts: Floats, field: str) -> None:
    """Stop where 950 stands beside 12.345: a program has taken the thousands mark for a decimal one."""
    known = counts[(counts > 0) & np.isfinite(counts)]
    fractional, whole = known[known % 1 > 0], known[known % 1 == 0]
    three_places = np.allclose(fractional, fractional.round(3), rtol=1e-12, atol=0)
    if not (fractional.size and whole.size and three_places and known.max() < 1000 and fractional.min() > 1):
        return
    if np.median(whole) > 5 * np.median(fractional) and (fractional.round(2) != fractional.round(3)).any():
        raise DataError(
            "'{name}' mixes numbers such as {whole:g} and {fraction:g}, so thousands marks seem to have been read as "
            "decimal marks. Load the original file again with this field as text.",
            name=field,
            whole=whole.max(),
            fraction=fractional[0],
        )
