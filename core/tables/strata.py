"""Gives the strata of a table one spelling each, and tells their parts from their totals and subtotals."""

from collections.abc import Sequence

import numpy as np

from ..feedback import Feedback
from ..messages import DataError, Message, format_list
from . import words
from .bands import Band, age_band, age_bands, band_from_date, covers, finest_partition, format_period, period
from .cube import Cube
from .numbers import is_marker
from .words import AGE, SEX, TOTAL, UNKNOWN, YEAR

_ROUNDING = 0.02
_CODES_FOR_UNKNOWN_AGE = ("999", "998", "9999", "-1", "-9", "-99")


def kind_of(heading: str, labels: Sequence[str]) -> str | None:
    """Whether a column holds sex, age or year, by its heading and its labels together."""
    name = words.heading_words(heading)
    if len(labels) > 300 or words.NOT_A_COUNT_HEADING.search(name):
        return None
    real = [label for label in labels if not (words.is_total(label) or _is_unknown(label))]
    measure = words.CASES_HEADING.search(name) or words.POPULATION_HEADING.search(name)
    if words.SEX_HEADING.search(name) and not measure and len(real) <= 6 and "both" not in name:
        return SEX
    if real and all(map(words.sex_of, real)):
        return SEX
    in_words = [label for label in real if not label.replace(".", "").isdecimal()]
    if all(map(period, real)) and (words.YEAR_HEADING.search(name) if len(real) < 2 or not in_words else True):
        return None if words.POPULATION_HEADING.search(name) and not in_words else YEAR
    mostly_words = len([label for label in in_words if not is_marker(label) or age_band(label)]) > len(real) / 2
    is_banded = mostly_words and len(real) > 1 and all(map(age_band, real)) and not all(map(band_from_date, real))
    # 'Age 0-4', 'All ages' and 'Age unknown' head counts, not ages.
    heads_counts = measure or any(map(str.isdecimal, name.split())) or words.is_total(name) or words.is_unknown(name)
    if words.AGE_HEADING.search(name) and (not heads_counts or (mostly_words and not all(map(is_marker, in_words)))):
        return AGE
    return AGE if is_banded and not heads_counts else None


def _is_unknown(label: str) -> bool:
    return words.is_unknown(label) or label.strip() in _CODES_FOR_UNKNOWN_AGE


def standardise_axis(cubes: Sequence[Cube], axis: str, kind: str | None, feedback: Feedback) -> list[Cube]:
    """The cubes share their axes. Afterwards an axis has parts that do not overlap, and at most one TOTAL."""
    labels = cubes[0].axes[axis]
    totals = [label for label in labels if words.is_total(label)]
    real = [label for label in labels if label not in totals and not _is_unknown(label)]
    spelling, order = _spellings(cubes, axis, kind, real, feedback)
    understood = [label for label in real if order and (kind != SEX or spelling[label] in (words.MALE, words.FEMALE))]
    unexplained = [label for label in labels if not label.strip() or (label in real and label not in understood)]
    if not totals and len(labels) <= 100:
        totals = [label for label in unexplained if _adds_up(cubes, axis, label)][:1]
        for label in filter(str.strip, totals):
            feedback.log_info(
                Message("'{label}' in '{axis}' is the sum of the others, so it is a total.", label=label, axis=axis)
            )
    # Of several labels for the total, the one that is filled in most often.
    best = max(totals, key=lambda label: cubes[0].at(axis, label).present.sum(), default=None)
    renamed = [
        TOTAL if label == best else None if label in totals else spelling.get(label, UNKNOWN) for label in labels
    ]
    order = order and [label for label in (*order, UNKNOWN, TOTAL) if label in renamed]
    cubes = [cube.relabel(axis, renamed, order) for cube in cubes]
    shares = [_parts_over_total(cube, axis) for cube in cubes] if best is not None else [1.0]
    if min(shares) < 1 / (1 + _ROUNDING) or (kind == YEAR and max(shares) > 1 + _ROUNDING):
        feedback.log_info(
            Message("The totals in '{axis}' are not those of the groups listed, and are ignored.", axis=axis)
        )
        return [cube.only(axis, cube.parts(axis)) for cube in cubes]
    if max(shares) > 1 + _ROUNDING and kind is None:
        feedback.log_info(
            Message("The groups in '{axis}' add up to more than their total, so only the total is used.", axis=axis)
        )
        return [cube.only(axis, [TOTAL]) for cube in cubes]
    return cubes


def _spellings(
    cubes: Sequence[Cube], axis: str, kind: str | None, labels: list[str], feedback: Feedback
) -> tuple[dict[str, str | None], list[str] | None]:
    """Each label's standard spelling, or None for a subtotal; and their order, where the labels are understood."""
    if kind == SEX and any(words.sexes_of(labels)):
        sexes = {label: sex or label for label, sex in zip(labels, words.sexes_of(labels))}
        return dict(sexes), sorted(set(sexes.values()), key=lambda sex: (sex != words.MALE, sex))
    found = age_bands(labels) if kind == AGE else [period(label) if kind == YEAR else None for label in labels]
    bands = {label: band for label, band in zip(labels, found) if band}
    if not bands or len(bands) < len(labels):
        return {label: label for label in labels}, None
    if dates := [f"{label} = {band.label}" for label, band in bands.items() if kind == AGE and band_from_date(label)]:
        feedback.log_info(
            Message(
                "A spreadsheet turned some age bands into dates. They are read as: {dates}.", dates=format_list(dates)
            )
        )
    parts = finest_partition(bands.values())
    if subtotals := {label: band for label, band in bands.items() if band not in parts}:
        if kind == YEAR and all(band.end == band.start + 2 for band in bands.values()):
            raise DataError(
                "The periods in '{axis}' overlap: {labels}. If each is one season or financial year, write them as in "
                "2019/20. Otherwise keep only periods that do not overlap.",
                axis=axis,
                labels=format_list(labels),
            )
        _refuse_lone_subtotals(cubes[0], axis, subtotals, {label: b for label, b in bands.items() if b in parts})
        feedback.log_info(
            Message(
                "Left out of '{axis}', because they overlap other groups: {labels}.",
                axis=axis,
                labels=format_list(list(subtotals)),
            )
        )
    names = {band: format_period(band) if kind == YEAR else band.label for band in parts}
    return {label: names.get(band) for label, band in bands.items()}, list(names.values())


def _refuse_lone_subtotals(cube: Cube, axis: str, subtotals: dict[str, Band], parts: dict[str, Band]) -> None:
    """A group may be left out only if the others hold its cases."""
    for label, band in subtotals.items():
        within = cube.only(axis, [name for name, part in parts.items() if part.overlaps(band)])
        if not covers(parts.values(), band):
            raise DataError(
                "In '{axis}', the group '{label}' overlaps {others}, so cases would be lost or counted twice. "
                "Keep only groups that do not overlap.",
                axis=axis,
                label=label,
                others=format_list(within.axes[axis]),
            )
        alone = (cube.at(axis, label).values > 0) & ~within.present.any(cube.number(axis))
        if alone.any():
            raise DataError(
                "The areas do not all use the same groups in '{axis}': {area} has '{label}', where others have "
                "{others}. Give all areas the same groups.",
                axis=axis,
                area=cube.areas[np.nonzero(alone)[0][0]],
                label=label,
                others=format_list(within.axes[axis]),
            )


def _adds_up(cubes: Sequence[Cube], axis: str, label: str) -> bool:
    """Whether a label that does not say 'total' is one. A blank needs less proof than a name."""
    others = [other for other in cubes[0].axes[axis] if other != label]
    named = bool(label.strip())
    if len(others) < 1 + named:
        return False
    agreeing = 0
    for cube in cubes:
        total, rest = cube.at(axis, label), cube.only(axis, others).values
        known = total.present & (total.values > 0)
        margin = 1e-9 + (0 if named else _ROUNDING) * total.values
        if (known & (np.nansum(rest, cube.number(axis)) > total.values + margin)).any():
            return False
        gap = np.abs(rest.sum(cube.number(axis)) - total.values)
        comparable, equal = np.count_nonzero(known & ~np.isnan(gap)), np.count_nonzero(known & (gap <= margin))
        if equal < (0.8 if named else 0.3) * comparable:
            return False
        agreeing += int(equal)
    return agreeing >= (4 if named else 1)


def _parts_over_total(cube: Cube, axis: str) -> float:
    """Under 1 for bands from 55 up beside 'All ages'; over 1 for groups that overlap; 1 where nothing shows."""
    parts, total, along = cube.only(axis, cube.parts(axis)), cube.at(axis, TOTAL), cube.number(axis)
    summed = parts.values.sum(along)
    whole = parts.present.all(along) & total.present & ~np.isnan(summed + total.values)
    above, below = summed[whole].sum(), total.values[whole].sum()
    return float(above / below) if cube.parts(axis) and below and abs(above - below) > whole.sum() / 2 else 1.0
