"""Turns the chosen columns of a sheet into cubes."""

import re
from dataclasses import replace

import numpy as np

from ..arrays import Integers, raise_for_rows
from ..feedback import NULL_FEEDBACK, Feedback
from ..messages import DataError, Message, format_list
from . import words
from .choices import CASES, POPULATION, Choices, Meaning
from .cube import Cube, Layout
from .headings import Series
from .keys import row_keys
from .labels import Labels, joined, normalise_text
from .numbers import Cells, Quantity, is_dash, read_cells
from .repeats import check_repeated
from .roles import Roles
from .sheet import Sheet
from .totals import standardise
from .words import AGE, AREA, SEX, TOTAL, YEAR

# Codes such as -9, -999 and the US Census Bureau's -666666666.
_CODE_FOR_MISSING = re.compile(r"(-(1|9+|(\d)\3{2,})|9{8,})(\.0+)?")
_DECLARED_CODE = re.compile(
    r"(?i)(?<![\w.-])(9{2,}|8{3,})\W{1,4}(?:means |indicates |denotes )?(?:suppress|missing|not av|unknown)"
)
_DASH_EXPLAINED = re.compile(
    r"(?i)(?:(?<![\w-])[-–—]{1,2}(?![\w-])|\bdash(?:es)?)\W{1,5}(?:means |indicates |denotes |represents )?(?:an? |"
    r"counts? [^\n]{0,30})?"
    r"(?:(?P<zero>zero|nil|none|no (?:cases|deaths|events)|nichts)|suppress|not av|missing|withheld)"
)
_IN_THOUSANDS = re.compile(r"(?i)thousands?|\b1[,. ]?000s\b|['(]000|x ?1[,. ]?000\b|\bmil\b|milliers|tausend")


def extract(
    sheet: Sheet, roles: Roles, measures: dict[str, Series], choices: Choices, feedback: Feedback
) -> list[Cube]:
    """A standardised cube for each measure."""
    keys = row_keys(sheet, roles, choices, feedback)
    layout = Layout(keys)
    repeated = layout.repeated_rows()
    if (repeated := repeated[~keys[AREA].among([normalise_text(TOTAL)])[repeated]] if repeated.size else repeated).size:
        real_columns = {heading: c for heading, c in sheet.columns.items() if not heading.startswith("#")}
        feedback.log_info(check_repeated(repeated, list(keys.values()), real_columns, sheet.name))
        if POPULATION in measures and not any(map(str.isdigit, name := keys[AREA].at(repeated[:1])[0])):
            raise DataError(
                "'{file}' has several rows for '{area}' that nothing tells apart. If they are different places, "
                "add a column with their codes or states.",
                file=sheet.name,
                area=name,
            )
    kinds = {axis: axis for axis in (SEX, AGE, YEAR)}
    cubes = []
    for role, series in measures.items():
        zero = _dash_is_zero(sheet, keys, series, choices.dash) if role == CASES else False
        cubes.append(_cube(sheet, keys, series, role, zero, feedback))
        if zero and any(map(is_dash, _texts(sheet, series).names)):
            feedback.log_info(Message("A dash in '{file}' is read as zero.", file=sheet.name, dash_value=0))
    together = all(cube.axes == cubes[0].axes for cube in cubes)
    return (
        standardise(cubes, kinds, feedback) if together else [standardise([cube], kinds, feedback)[0] for cube in cubes]
    )


def _texts(sheet: Sheet, series: Series) -> Labels:
    """The series' columns, one after the other."""
    return joined([sheet.columns[heading] for heading in series.columns])


def _population_texts(sheet: Sheet) -> Labels | None:
    found = (
        cells
        for heading, cells in sheet.columns.items()
        if words.POPULATION_HEADING.search(words.heading_words(heading))
    )
    return next(found, None)


def _long_keys(keys: dict[str, Labels], series: Series) -> dict[str, Labels]:
    """The keys of a wide table's cells, in the order of `_texts`."""
    rows, times = len(keys[AREA]), len(series.columns)
    long = {axis: Labels(np.tile(key.codes, times), key.names) for axis, key in keys.items()}
    for axis in series.axes:
        labels = Labels.from_texts([series.label(heading, axis) for heading in series.columns])
        if axis in keys and times > 1:
            raise DataError(
                "Both a column and the headings {headings} give the {axis}. Name the one column to use.",
                headings=series,
                axis=axis,
            )
        long.setdefault(axis, Labels(np.repeat(labels.codes, rows), labels.names))
    return long


def _cube(
    sheet: Sheet, keys: dict[str, Labels], series: Series, role: str, dash_is_zero: bool | None, feedback: Feedback
) -> Cube:
    texts, long = _texts(sheet, series), _long_keys(keys, series)

    def places(cells: Integers) -> str:
        return format_list(
            [
                ", ".join(key.at([cell])[0] for key in long.values())
                + f" (line {sheet.lines[cell % len(sheet.lines)]})"
                for cell in cells[:11]
            ]
        )

    declared = _DECLARED_CODE.findall(sheet.notes)
    codes = [name for name in texts.names if name in declared or _CODE_FOR_MISSING.fullmatch(name)]
    coded = np.flatnonzero(texts.where(codes.__contains__))
    if coded.size:
        feedback.log_info(
            Message(
                "In '{file}', {value} is a code for a missing value, so the {role} is unknown for: {places}.",
                file=sheet.name,
                value=texts.at(coded[:1])[0],
                role=role,
                places=places(coded),
            )
        )
        texts = replace(texts, names=["" if name in codes else name for name in texts.names])
    try:
        cells = read_cells(
            texts,
            Quantity.MEASURE if _IN_THOUSANDS.search(str(series)) else Quantity(role),
            str(series).strip("'"),
            dash_is_zero,
            _population_texts(sheet),
        )
        raise_for_rows(
            cells.values < 0, "'{name}' is negative in {areas}. Correct the values.", name=str(series).strip("'")
        )
    except DataError as error:
        raise DataError(error.message.template, **error.message.values, areas=places(error.message.rows)) from None
    cube = Layout(long).cube(cells)
    if "cumul" in series.name and any(axis not in (SEX, AGE) and len(cube.parts(axis)) > 1 for axis in cube.other_axes):
        raise DataError(
            "{series} is cumulative, and cannot be added up over time. Keep only the last date.", series=series
        )
    if role == POPULATION and _IN_THOUSANDS.search(str(series)):
        feedback.log_info(Message("{series} is in thousands, and is multiplied by 1,000.", series=series))
        return replace(cube, values=1000 * cube.values)
    return cube


def _dash_is_zero(sheet: Sheet, keys: dict[str, Labels], series: Series, meaning: Meaning) -> bool | None:
    """By the user's word, a footnote's, or the file's totals. None where nothing tells."""
    if meaning != Meaning.AUTOMATIC:
        return meaning == Meaning.ZERO
    if explained := _DASH_EXPLAINED.search(sheet.notes):
        return bool(explained["zero"])
    return _dashes_add_up(sheet, keys, series)


def _dashes_add_up(sheet: Sheet, keys: dict[str, Labels], series: Series) -> bool | None:
    """Whether the file's own totals are right if a dash is zero. None where they do not show it."""
    texts = _texts(sheet, series)
    if not any(map(is_dash, texts.names)):
        return None
    layout = Layout(_long_keys(keys, series))
    cube = _cube(sheet, keys, series, CASES, True, NULL_FEEDBACK)
    dashes = layout.cube(Cells.from_values(texts.where(is_dash).astype(float)))
    verdicts = []
    for axis, labels in cube.axes.items():
        totals = [label for label in labels if words.TOTAL_WORDS.search(words.letters(label))]
        if len(totals) == 1:
            parts, along = [label for label in labels if label not in totals], cube.number(axis)
            gap = cube.only(axis, parts).values.sum(along) - cube.at(axis, totals[0]).values
            tested = dashes.only(axis, parts).values.any(along) & cube.at(axis, totals[0]).present & ~np.isnan(gap)
            verdicts += (gap[tested] == 0).tolist()
    return all(verdicts) if verdicts else None
