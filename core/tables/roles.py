"""Decides what each column of a sheet holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..messages import DataError, format_list
from . import words
from .body import FROM_TITLES
from .choices import CASES, NONE, POPULATION, Choices
from .codes import bare_codes
from .headings import Series, series_in
from .labels import Labels, normalise_text
from .numbers import digits_of
from .sheet import Sheet, is_numeric
from .strata import kind_of
from .words import AGE, AREA, SEX, YEAR


@dataclass(frozen=True)
class Roles:
    keys: dict[str, str]
    """The heading for the area, and for sex, age and year where the sheet has them."""
    area_candidates: list[str]
    series: list[Series]
    spare: list[str]
    """The columns that are neither keys nor numbers."""


def find_roles(sheet: Sheet, choices: Choices) -> Roles:
    chosen = {role: _chosen(sheet, choices, role) for role in (AREA, SEX, AGE, YEAR, CASES, POPULATION)}
    free = [heading for heading in sheet.columns if heading not in chosen.values()]
    kinds = {heading: kind_of(heading, sheet.columns[heading].names) for heading in free}
    keys = {}
    for kind in (SEX, AGE, YEAR):
        # Of 'Sex' and 'Sex Code', the labels say more than the codes.
        found = sorted(
            (h for h in free if kinds[h] == kind), key=lambda h: bool(words.CODE_HEADING.search(words.heading_words(h)))
        )
        if heading := chosen[kind] or ("" if NONE in choices.named(kind) else next(iter(found), "")):
            keys[kind] = heading
    free = [heading for heading in free if not kinds[heading]]
    numeric = [heading for heading in free if is_numeric(sheet.columns[heading]) or _is_plainly_a_count(sheet, heading)]
    candidates = [chosen[AREA]] if chosen[AREA] else _area_candidates(sheet, free, numeric)
    area = sheet.columns[candidates[0]]
    if AGE in keys and not chosen[AGE] and len(area.names) == len(area) and is_numeric(sheet.columns[keys[AGE]]):
        # With one row an area, a number called age describes the area.
        keys = {
            role: heading
            for role, heading in keys.items()
            if role != AGE or not all(n.replace(".", "").isdecimal() for n in sheet.columns[heading].names)
        }
    counts = [h for h in numeric if h not in candidates and _may_count(h)] + [
        h for h in (chosen[CASES], chosen[POPULATION]) if h
    ]
    keys = {AREA: candidates[0], **keys}
    spare = [heading for heading in sheet.columns if heading not in keys.values() and heading not in counts]
    return Roles(keys, candidates, series_in([h for h in sheet.columns if h in counts]), spare)


def _chosen(sheet: Sheet, choices: Choices, role: str) -> str:
    return next((heading for heading in sheet.columns if normalise_text(heading) in choices.named(role)), "")


def _is_plainly_a_count(sheet: Sheet, heading: str) -> bool:
    """Its text is then an error to point out, not a reason to pass it over."""
    name = words.heading_words(heading)
    says_so = words.CASES_HEADING.fullmatch(name) or words.POPULATION_HEADING.fullmatch(name)
    return bool(says_so) and any(map(digits_of, sheet.columns[heading].names))


def _may_count(heading: str) -> bool:
    name = words.heading_words(heading)
    not_counts = (words.NOT_A_COUNT_HEADING, words.CODE_HEADING, words.REMARK_HEADING)
    is_category = any(v.fullmatch(name) for v in (words.GROUP_HEADING, words.SUBJECT_HEADING, words.AREA_HEADING))
    return not (
        "%" in heading
        or (heading.startswith("#") and heading[1:].isdecimal())
        or is_category
        or any(v.search(name) for v in not_counts)
    )


def _area_candidates(sheet: Sheet, free: list[str], numeric: list[str]) -> list[str]:
    """The columns that could name the areas: the finest first, and a code before a name."""

    def says(heading: str, *vocabularies: words.Vocabulary) -> bool:
        return any(vocabulary.search(words.heading_words(heading)) for vocabulary in vocabularies)

    other_things = (words.SUBJECT_HEADING, words.GROUP_HEADING, words.REMARK_HEADING, words.NOT_A_COUNT_HEADING)
    measures = (words.CASES_HEADING, words.POPULATION_HEADING, words.MAYBE_CASES_HEADING, words.TOTAL_WORDS)
    usable = [
        heading
        for heading in free
        if any(sheet.columns[heading].names)
        and (says(heading, words.AREA_HEADING) or not says(heading, *other_things))
        and not (
            heading in numeric
            and (says(heading, *measures, *other_things) or _is_size(heading, sheet.columns[heading]))
        )
    ]
    named = [heading for heading in usable if says(heading, words.AREA_HEADING)]
    coded = [
        h
        for h in usable
        if (says(h, words.CODE_HEADING) or words.letters(h) == "name") and not _is_numbering(sheet.columns[h])
    ]
    unnamed = [heading for heading in usable if heading not in numeric and not heading.endswith(FROM_TITLES)]
    found = (
        list(dict.fromkeys(named + coded)) or unnamed[:1] or [h for h in usable[:1] if h == next(iter(sheet.columns))]
    )
    if not found:
        raise DataError(
            "Cannot tell which column of '{file}' names the areas. Under 'Area column', type one of: {headings}.",
            file=sheet.name,
            headings=format_list(list(sheet.columns), max_count=30),
        )
    # States hold counties, unless a column such as 'State-county' is the finest that there is.
    local = [
        h
        for h in found
        if not words.PARENT_HEADING.fullmatch(re.sub(r" ?(code|fips|name|id)\b", "", words.heading_words(h)))
    ]
    if any(says(heading, words.AREA_HEADING) for heading in local):
        found = local
    finest = max(_distinct(sheet.columns[heading]) for heading in found)

    def rank(heading: str) -> tuple[bool, bool, int]:
        column = sheet.columns[heading]
        return _distinct(column) < 0.7 * finest, not _holds_codes(column), -_distinct(column)

    return sorted(found, key=rank)


def _distinct(column: Labels) -> int:
    return sum(1 for name in column.names if name and (name.isdecimal() or not words.is_total(name)))


def _holds_codes(column: Labels) -> bool:
    codes = bare_codes(column.names[:200])
    return sum(any(map(str.isdigit, code)) and " " not in code for code in codes) > len(codes) / 2


def _is_size(heading: str, column: Labels) -> bool:
    return not words.CODE_HEADING.search(words.heading_words(heading)) and any(
        "." in name.rstrip("0").rstrip(".") for name in column.names
    )


def _is_numbering(column: Labels) -> bool:
    return len(column.names) == len(column) and set(column.names) in (
        {str(row + first) for row in range(len(column))} for first in (0, 1)
    )


def choose_series(sheet: Sheet, roles: Roles, choices: Choices, role: str, alone: bool) -> Series | None:
    """The columns for cases or for population. `alone` says that the sheet was given for this role only."""
    if picked := _picked(roles.series, choices.named(role)):
        return picked
    other = POPULATION if role == CASES else CASES
    taken = _picked(roles.series, choices.named(other))
    series = [each for each in roles.series if not (taken and each.columns.keys() & taken.columns.keys())]
    people = [each for each in series if each.says(words.POPULATION_HEADING) and not each.says(words.CASES_HEADING)]
    events = [each for each in series if each.says(words.CASES_HEADING)]
    if not people and not (role == CASES and (alone or taken)):
        maybe = [
            each
            for each in series
            if each not in events and (each.says(words.MAYBE_POPULATION_HEADING) or not each.name)
        ]
        # 'Births' is the population of 'Preterm births'.
        people = [
            each for each in maybe if not any(o.name and set(o.name.split()) < set(each.name.split()) for o in maybe)
        ]
        people = people if len(series) > 1 or alone or taken else []
    rest = [each for each in series if each not in people]
    if role == POPULATION:
        by_stratum = [each for each in series if not each.name and len(each.columns) > 1]
        found = (
            (by_stratum if alone else []) or people or ([each for each in rest if each not in events] if alone else [])
        )
    else:
        found = events or [each for each in rest if words.MAYBE_CASES_HEADING.fullmatch(each.name)] or rest
        # Beside a count, the 'Value' is its rate.
        found = [each for each in found if each.name != "value"] or found
        if len(found) == 1 and not events:
            _refuse_rates(sheet, found[0])
    if len(found) > 1:
        raise DataError(
            "'{file}' has several columns that could be the {role}: {headings}. Different measures are never added "
            "up. Type the one that you want under '{parameter}'.",
            file=sheet.name,
            role=role,
            headings=format_list(found, max_count=30),
            parameter="Cases column" if role == CASES else "Population column",
        )
    return found[0] if found else None


def _refuse_rates(sheet: Sheet, series: Series) -> None:
    """For columns whose heading does not say that they are cases."""
    texts = [name for heading in series.columns for name in sheet.columns[heading].names]
    fractional = sum(1 for text in texts if re.search(r"[.,]\d\d?$", text) and not re.search(r"[.,]0+$", text))
    title = words.letters(sheet.notes.partition("\n")[0])
    if fractional > len(texts) / 2 or (not series.name and words.RATE_WORDS.search(title)):
        raise DataError(
            "In '{file}', {series} seems to hold rates, not numbers of cases. Download the counts. If these are "
            "counts, type the heading under 'Cases column'.",
            file=sheet.name,
            series=series,
        )


def _picked(series: Sequence[Series], names: list[str]) -> Series | None:
    """A measure by its name, or else just the columns named."""
    for each in series:
        if each.name and each.name in map(words.heading_words, names):
            return each
        if columns := {heading: labels for heading, labels in each.columns.items() if normalise_text(heading) in names}:
            return Series(each.name, columns)
    return None
