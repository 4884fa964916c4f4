"""The columns that say which area and group a row is for, without ever adding up different subjects."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Mask
from ..feedback import Feedback
from ..messages import DataError, Message, format_list
from . import words
from .bands import age_band, find_period
from .choices import Choices, items
from .codes import bare_codes, code_key
from .cube import Cube, Layout
from .labels import Labels, crossed, is_digits, normalise_text
from .roles import Roles
from .sheet import Sheet
from .words import AGE, AREA, SEX, TOTAL, YEAR

# The parts of a US Census code, and their digits.
_CENSUS_PARTS = {"state": 2, "county": 3, "tract": 6}


def row_keys(sheet: Sheet, roles: Roles, choices: Choices, feedback: Feedback) -> dict[str, Labels]:
    """Area, sex, age and year, then any further columns whose groups may be added up."""
    keys = {role: sheet.columns[heading].tidied() for role, heading in roles.keys.items()}
    # A row may say 'Total' only in a column of notes or names, and leave its keys blank.
    says_total = np.zeros(len(sheet.lines), bool)
    if any("" in key.names for key in keys.values()):
        for heading in roles.spare:
            says_total |= sheet.columns[heading].where(lambda text: words.TOTAL_WORDS.search(words.letters(text)))
    in_order = sorted(keys, key=lambda role: list(sheet.columns).index(roles.keys[role]))
    for place, role in enumerate(in_order):
        if "" in keys[role].names:
            keys[role] = _without_blanks(keys[role], says_total, [keys[other] for other in in_order[place + 1 :]])
    keys[AREA] = _areas(sheet, roles, Labels(keys[AREA].codes, bare_codes(keys[AREA].names)).tidied(), feedback)
    measures = [heading for series in roles.series for heading in series.columns]
    # A number with a plain heading and few values may be a coded group.
    coded = [h for h in measures if len(measures) <= 3 and 2 * len(sheet.columns[h].names) <= len(sheet.lines)]
    for heading in [*roles.spare, *(heading for heading in coded if not _heads_a_count(heading))]:
        _add_if_key(keys, sheet, heading, choices, feedback)
    return merge_area_spellings(keys, feedback)


def merge_area_spellings(keys: Mapping[str, Labels], feedback: Feedback) -> dict[str, Labels]:
    """Make one area of 01001 and 1001, or of 'St. Louis' and 'St Louis', unless their rows would then collide."""
    areas = keys[AREA]
    if len(keys) == 1:
        return dict(keys)
    merged = {**keys, AREA: areas.merged([words.letters(code_key(name)) or name for name in areas.names])}
    if len(merged[AREA].names) == len(areas.names) or _count_cells(merged) < _count_cells(keys):
        return dict(keys)
    spellings = sorted(set(areas.names) - set(merged[AREA].names))
    feedback.log_info(
        Message(
            "These are taken as other spellings of an area in the same table: {names}.", names=format_list(spellings)
        )
    )
    return merged


def _count_cells(keys: Mapping[str, Labels]) -> int:
    return len(crossed(list(keys.values()), len(keys[AREA])).names)


def _without_blanks(key: Labels, says_total: Mask, inner: Sequence[Labels]) -> Labels:
    blank = key.where(lambda name: not name)
    codes = np.where(blank & says_total, len(key.names), key.codes)
    blank &= ~says_total
    # A pivot table or a merged cell names each group once, at its first row.
    if inner and not blank[0] and (blank & inner[-1].where(bool)).mean() > 0.3:
        codes = codes[np.maximum.accumulate(np.where(blank, 0, np.arange(len(key))))]
    return Labels(codes, [*key.names, TOTAL]).take(np.arange(len(key))).tidied()


def _areas(sheet: Sheet, roles: Roles, areas: Labels, feedback: Feedback) -> Labels:
    """Whole codes or names, with wider areas marked as totals where a column gives the level."""
    strata = [name for name in areas.names[:100] if not is_digits(name) and _names_a_group(name)]
    if len([name for name in strata if len(name) > 2]) > 1:
        raise DataError(
            "The column '{name}' mixes areas with groups such as {labels}. Give the groups a column of their own; "
            "in a pivot table, choose the tabular layout.",
            name=roles.keys[AREA],
            labels=format_list(strata, max_count=3),
        )
    if whole := _census_codes(sheet) or _with_their_states(sheet, roles, areas):
        areas = whole
        feedback.log_info(
            Message("The area is put together from several columns, as in '{example}'.", example=areas.names[-1])
        )
    for heading in roles.spare:
        levels = sheet.columns[heading]
        if words.LEVEL_HEADING.search(words.heading_words(heading)):
            finest = levels.names[np.bincount(levels.codes).argmax()]
            is_wider = levels.where(lambda level: words.WIDER_PLACES.search(words.letters(level)))
            wider = set(areas.take(is_wider & ~levels.among([normalise_text(finest)])).names)
            areas = replace(areas, names=[f"{name} ({TOTAL})" if name in wider else name for name in areas.names])
    return areas


def _names_a_group(label: str) -> bool:
    band = age_band(label)
    return bool(words.sex_of(label) or (band and band.end > band.start + 1 and not label[0].isalpha()))


def _bare_heading(heading: str) -> str:
    return re.sub(r" ?(code|fips|fp|ce|name)\b", "", words.heading_words(heading))


def _census_codes(sheet: Sheet) -> Labels | None:
    """State 37 and county 1 make 37001."""
    parts = []
    for part, digits in _CENSUS_PARTS.items():
        found = (column for heading, column in sheet.columns.items() if _bare_heading(heading) == part)
        column = next((c for c in found if all(is_digits(name) and len(name) <= digits for name in c.names)), None)
        if column is None:
            break
        parts.append(Labels(column.codes, [name.zfill(digits) for name in column.names]))
    if len(parts) < 2:
        return None
    whole = crossed(parts, len(sheet.lines))
    return Labels(whole.codes, [name.replace(", ", "") for name in whole.names]).tidied()


def _with_their_states(sheet: Sheet, roles: Roles, areas: Labels) -> Labels | None:
    """A name alone could be another state's county."""
    if any(map(str.isdigit, "".join(areas.names[:50]))):
        return None
    for heading in roles.spare:
        states = sheet.columns[heading]
        if _bare_heading(heading) in ("state", "st", "uf") and len(set(states.names) - {""}) > 1:
            return _within(areas, states)
    return None


def _within(areas: Labels, parents: Labels) -> Labels:
    rows = np.arange(len(areas))
    return Labels.from_texts([area and f"{area}, {parent}" for area, parent in zip(areas.at(rows), parents.at(rows))])


def _heads_a_count(heading: str) -> bool:
    vocabularies = (words.CASES_HEADING, words.POPULATION_HEADING, words.MAYBE_CASES_HEADING)
    return any(vocabulary.search(words.heading_words(heading)) for vocabulary in vocabularies)


def _add_if_key(keys: dict[str, Labels], sheet: Sheet, heading: str, choices: Choices, feedback: Feedback) -> None:
    column, name = sheet.columns[heading].tidied(), words.heading_words(heading)
    values = list(filter(None, column.names))
    if len(values) < 2 or words.NOT_A_COUNT_HEADING.search(name) or words.REMARK_HEADING.search(name):
        return
    splits, allowed = Layout(keys).differ_in(column), _may_add_up(heading, values, choices)
    years = [found[0].label for value in values if (found := find_period(words.letters(value)[:4]))]
    if splits and YEAR not in keys and len(set(years)) == len(column.names) and words.YEAR_HEADING.search(name):
        keys[YEAR] = Labels(column.codes, years)
        feedback.log_info(Message("Each date in '{name}' stands for its year.", name=heading))
    elif splits and words.PARENT_HEADING.search(name) and not words.SUBJECT_HEADING.search(name):
        keys[AREA] = _within(keys[AREA], column)
        feedback.log_info(
            Message("The area is put together from several columns, as in '{example}'.", example=keys[AREA].names[-1])
        )
    elif splits and (allowed or words.GROUP_HEADING.search(name) or words.PART_OF_YEAR_HEADING.search(name)):
        keys[heading] = column
        feedback.log_info(
            Message("The groups in '{name}' are added up: {values}.", name=heading, values=format_list(values))
        )
    elif splits or (words.SUBJECT_HEADING.fullmatch(name) and not allowed and not further_axes(keys)):
        raise DataError(
            "The column '{name}' of '{file}' holds several things: {values}. Different diseases or measures are "
            "never added up. Type the one that you want under 'Keep only rows with'. If they are parts of one "
            "whole, name the column under 'Columns to add up'.",
            name=heading,
            file=sheet.name,
            values=format_list([f"'{value}'" for value in values], max_count=20),
        )


def _may_add_up(heading: str, values: list[str], choices: Choices) -> bool:
    kept = [item.rpartition("=")[2].strip() for item in items(choices.keep)]
    return normalise_text(heading) in items(choices.add_up) or all(normalise_text(value) in kept for value in values)


def further_axes(axes: Iterable[str]) -> list[str]:
    return [axis for axis in axes if axis not in (AREA, SEX, AGE, YEAR)]


def people_added_up(population: Cube, except_axis: str = "") -> Cube:
    """Races add up. The same people stand beside each cause, and must count once."""
    for axis in further_axes(population.axes):
        name, parts = words.heading_words(axis), population.only(axis, population.parts(axis))
        if axis == except_axis:
            continue
        if words.GROUP_HEADING.search(name) or not parts.axes[axis]:
            population = population.collapse(axis)
        elif population.is_constant_along(axis):
            population = replace(parts.collapse(axis), values=parts.values.max(parts.number(axis)))
        elif words.PART_OF_YEAR_HEADING.search(name):
            raise DataError(
                "The population changes with '{name}', so it cannot be counted once. Give a population file with "
                "one value for each year.",
                name=axis,
            )
        else:
            population = population.collapse(axis)
    return population
