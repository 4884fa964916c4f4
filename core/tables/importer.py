"""From an agency's files to cases and population by area and stratum."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..feedback import NULL_FEEDBACK, Feedback
from ..messages import DataError, Message, format_list
from . import words
from .absences import hide_absent_cells, hides_rows, settle_absent_areas, settle_absent_periods, settle_absent_strata
from .align import align_areas, align_strata
from .area_counts import StratifiedCounts, area_counts
from .bands import Band
from .choices import CASES, NONE, POPULATION, Choices, Meaning, PopulationUnit, items
from .codes import bare_codes, match_areas
from .cube import Cube
from .extract import extract
from .footnotes import is_wonder_export
from .headings import Series
from .keys import further_axes, people_added_up
from .labels import normalise_text
from .ledger import Ledger
from .omitted_zeros import resolve_omitted_zeros
from .person_time import PersonTime, TimeContext
from .roles import Roles, choose_series, find_roles
from .selection import list_kept_values, parse_conditions, require_matches, select_rows
from .sheet import Sheet
from .subject import Subject, find_sex, find_topic, format_years
from .time_context import add_case_context, add_table_evidence, create_time_context
from .totals import without_outweighing
from .words import AGE, AREA, SEX, TOTAL
from .years import convert_to_person_time, find_subannual_axis, get_periods, pool_years, within_years


@dataclass(frozen=True)
class Imported:
    counts: StratifiedCounts
    time: PersonTime
    subject: Subject


@dataclass(frozen=True)
class _Part:
    """The rows and columns that hold one measure."""

    sheet: Sheet
    roles: Roles
    series: Series
    unread_row_count: int


def import_counts(
    cases: Sequence[Sheet],
    population: Sequence[Sheet],
    choices: Choices,
    feedback: Feedback = NULL_FEEDBACK,
    case_periods: Sequence[Band] = (),
) -> Imported:
    """Each file comes as the tables on its sheets. Either may be absent; cases alone must hold the population too.

    Without `cases`, the population is converted to person-years for `case_periods`, or else for all of its years.
    """
    _check_choices([*cases, *population], choices)
    cases_part = _find(cases, CASES, bool(population), choices) if cases else None
    people_part = _find(population or cases, POPULATION, bool(population), choices)
    same_rows = not population and cases_part is not None and _same_rows(cases_part.sheet, people_part.sheet)
    if cases_part and not same_rows:
        cases_part, people_part = _with_matching_areas(cases_part, people_part)
    feedback.set_progress(0.2)

    parts = {role: part for role, part in ((CASES, cases_part), (POPULATION, people_part)) if part}
    for role, part in parts.items():
        feedback.log_info(_what_was_taken(role, part))
    if same_rows:
        measures = {role: part.series for role, part in parts.items()}
        cubes = extract(people_part.sheet, people_part.roles, measures, choices, feedback)
    else:
        cubes = [
            extract(part.sheet, part.roles, {role: part.series}, choices, feedback)[0] for role, part in parts.items()
        ]
    feedback.set_progress(0.7)
    people = people_added_up(cubes[-1], find_subannual_axis(cubes[-1]))
    context = create_time_context(people_part.sheet, people_part.series, choices)
    if not cases_part:
        return _import_population(
            people, replace(context, case_periods=case_periods, has_case_dates=True), choices, feedback
        )

    sheet = cases_part.sheet
    if same_rows:
        cases_heading, population_heading = (next(iter(part.series.columns)) for part in parts.values())
        context = add_table_evidence(context, cases_heading, population_heading, lambda: sheet.columns)
    context = add_case_context(context, sheet, cases_part.series, cubes[0], people, choices)
    if not same_rows and is_wonder_export(sheet.notes):
        context = replace(context, find_unit=lambda years: _compare_populations(cases_part, people, choices, years))
    counts, time = _joined(cubes[0], people, sheet.notes, context, choices, feedback)
    counts = replace(counts, ledger=replace(counts.ledger, unread_row_count=cases_part.unread_row_count))
    topic = find_topic(sheet.columns, cases_part.series, list_kept_values(choices.keep, sheet.columns), sheet.notes)
    years = format_years(time.periods) if time.are_cases_dated else ""
    return Imported(counts, time, Subject(topic, find_sex(cubes[0].groups(SEX), sheet.notes), years))


def _import_population(people: Cube, context: TimeContext, choices: Choices, feedback: Feedback) -> Imported:
    people = people if context.case_periods else within_years(people, choices)
    if not context.case_periods and len(periods := get_periods(people)) > 1:
        context = replace(context, case_periods=periods)
    people, time = convert_to_person_time(people.area_totals(), people, context, feedback)
    people = people.collapse(*further_axes(people.axes))
    unknown, people = pool_years(people.unknown_where(people.present), people)
    counts = area_counts(unknown, people, [axis for axis in (SEX, AGE) if axis in people.axes])
    return Imported(counts, time, Subject(years=format_years(time.periods)))


def _compare_populations(cases_part: _Part, people: Cube, choices: Choices, duration: float) -> PopulationUnit:
    """The unit of `people`, from its ratio to the person-years that a CDC WONDER export of cases holds."""
    with suppress(DataError):
        part = _part(cases_part.sheet, POPULATION, False, replace(choices, keep="", columns={}))
        (person_years,) = extract(part.sheet, cases_part.roles, {POPULATION: part.series}, choices, NULL_FEEDBACK)
        own, given = (
            cube.known_by_area() for cube in align_areas(within_years(person_years, choices), people, NULL_FEEDBACK)
        )
        if (is_known := (own > 0) & (given > 0)).any():
            is_summed = np.median(own[is_known] / given[is_known]) < duration**0.5
            return PopulationUnit.PERSON_YEARS if is_summed else PopulationUnit.HEAD_COUNT
    return PopulationUnit.AUTOMATIC


def _joined(
    cases: Cube, people: Cube, notes: str, context: TimeContext, choices: Choices, feedback: Feedback
) -> tuple[StratifiedCounts, PersonTime]:
    same_rows = context.is_same_table
    why_hidden = hides_rows(cases, notes, choices.absent)
    if why_hidden and (hidden := hide_absent_cells(cases)).suppressed.sum() > cases.suppressed.sum():
        feedback.log_info(Message("Absent rows are unknown, not zero, because {doubt}.", doubt=why_hidden))
        cases, people = hidden, hide_absent_cells(people) if same_rows else people
    if same_rows:
        cases, people = resolve_omitted_zeros(cases, people, choices.absent, feedback)
    else:
        (cases,) = without_outweighing([cases], lambda area: not match_areas([area], people.areas).found, feedback)
    every_year = _cases_in(cases)
    cases = within_years(cases, choices)
    people = within_years(people, choices) if same_rows else people
    other_years = every_year - _cases_in(cases)
    people, time = convert_to_person_time(cases, people, context, feedback)
    cases, people = align_areas(cases, people, feedback)
    if choices.absent == Meaning.AUTOMATIC:
        cases = settle_absent_periods(cases, people, feedback)
    cases, people = pool_years(*(cube.collapse(*further_axes(cube.axes)) for cube in (cases, people)))
    pooled = _cases_in(cases)
    cases, people = align_strata(cases, people, feedback)
    if choices.absent == Meaning.AUTOMATIC:
        cases = settle_absent_strata(cases, people, feedback)
    cases = settle_absent_areas(cases, people, why_hidden, choices.absent, feedback)
    # Cases in a stratum that the population lacks only here point to a gap in the population.
    elsewhere = people.present.any(axis=0, keepdims=True) & people.area_totals().present.reshape(
        -1, *[1] * len(people.other_axes)
    )
    is_cell = np.ones_like(elsewhere)
    for axis in people.axes:
        is_cell = is_cell & people.along(axis, TOTAL.__ne__)
    people = people.unknown_where(is_cell & elsewhere & ~people.present & (cases.values != 0))
    counts = area_counts(cases, people, [axis for axis in (SEX, AGE) if axis in cases.axes], feedback)
    ledger = (
        Ledger(every_year, counts.ledger.left_out)
        .less("Outside the chosen years", [other_years])
        .less("In an area with some counts missing", [every_year - other_years - pooled, pooled - counts.ledger.read])
    )
    return replace(counts, ledger=ledger), time


def _same_rows(first: Sheet, second: Sheet) -> bool:
    return first.name == second.name and np.array_equal(first.lines, second.lines)


def _cases_in(cube: Cube) -> float:
    return float(cube.only(AREA, cube.parts(AREA)).known_by_area().sum())


def _check_choices(sheets: Sequence[Sheet], choices: Choices) -> None:
    """A mistyped heading must not leave the guess in force."""
    headings = list(dict.fromkeys(heading for sheet in sheets for heading in sheet.columns))
    known = [words.heading_words(heading) for heading in headings]
    named = [(role, name) for role in choices.columns for name in choices.named(role) if name != NONE]
    for role, name in [*named, *(("", name) for name in items(choices.add_up))]:
        is_measure = role in (CASES, POPULATION) and any(f" {words.heading_words(name)} " in f" {k} " for k in known)
        if name not in map(normalise_text, headings) and not is_measure:
            raise DataError(
                "There is no column '{name}'. The columns are: {headings}.",
                name=name,
                headings=format_list(headings, max_count=40),
            )
    require_matches(choices.keep, *(sheet.columns for sheet in sheets))


def _kept_rows(sheet: Sheet, choices: Choices, except_in: str = "") -> Sheet:
    conditions = parse_conditions(choices.keep, sheet.columns)
    conditions.pop(except_in, None)
    return sheet.take(select_rows(conditions, sheet.columns, sheet.name)) if conditions else sheet


def _find(sheets: Sequence[Sheet], role: str, alone: bool, choices: Choices) -> _Part:
    found, problems = [], []
    for sheet in sheets:
        try:
            found.append(_part(sheet, role, alone, choices))
        except DataError as problem:
            problems.append(problem)
    vocabulary = words.CASES_HEADING if role == CASES else words.POPULATION_HEADING
    found = [
        p
        for p in found
        if p.series.says(vocabulary) or vocabulary.search(words.letters(p.sheet.name.rpartition(": ")[2]))
    ] or found
    if len(found) > 1:
        raise DataError(
            "Several sheets could hold the {role}: {sheets}. Name one under the advanced parameters.",
            role=role,
            sheets=format_list([f"'{part.sheet.name}'" for part in found]),
        )
    if not found:
        raise problems[-1]
    return found[0]


def _part(whole: Sheet, role: str, alone: bool, choices: Choices) -> _Part:
    sheet = _kept_rows(whole, choices)
    unread_row_count = len(whole.lines) - len(sheet.lines)
    roles = find_roles(sheet, choices)
    measure_column = "" if alone or len(roles.series) != 1 else _measure_column(whole, roles)
    if measure_column:
        # One column of values, and another that says whether a row is cases or population.
        sheet = _kept_rows(whole, choices, measure_column) if role == POPULATION else sheet
        is_people = sheet.columns[measure_column].where(_says_population)
        return _Part(sheet.take(is_people == (role == POPULATION)), roles, roles.series[0], unread_row_count)
    series = choose_series(sheet, roles, choices, role, alone)
    if series is None:
        remedy = (
            "If each row is one case, use Count Cases in Areas. Otherwise type its heading under 'Cases column'."
            if role == CASES
            else "Choose a population file, or type the heading under 'Population column'."
        )
        raise DataError(
            "No column of '{file}' seems to hold the {role}. {remedy} The columns are: {headings}.",
            file=sheet.name,
            role=role,
            remedy=Message(remedy),
            headings=format_list(list(sheet.columns), max_count=30),
        )
    return _Part(sheet, roles, series, unread_row_count)


def _says_population(label: str) -> bool:
    name = words.letters(label)
    return bool(words.POPULATION_HEADING.search(name)) and not words.NOT_A_COUNT_HEADING.search(name)


def _measure_column(sheet: Sheet, roles: Roles) -> str:
    for heading in roles.spare:
        labels = sheet.columns[heading].names
        if heading not in roles.area_candidates and 1 < len(labels) < 50 and sum(map(_says_population, labels)) == 1:
            return heading
    return ""


def _with_matching_areas(cases: _Part, people: _Part) -> tuple[_Part, _Part]:
    """One file may have only names, and the other both codes and names."""

    def found(pair: tuple[str, str]) -> bool:
        names, targets = (bare_codes(part.sheet.columns[h].names) for part, h in zip((cases, people), pair))
        try:
            return match_areas(names[:200], targets).found > min(len(names[:200]), len(targets)) / 2
        except DataError:
            return False

    pairs = [(mine, theirs) for mine in cases.roles.area_candidates[:2] for theirs in people.roles.area_candidates[:2]]
    mine, theirs = next(filter(found, pairs), pairs[0]) if len(pairs) > 1 else pairs[0]
    return _with_area(cases, mine), _with_area(people, theirs)


def _with_area(part: _Part, heading: str) -> _Part:
    if heading == part.roles.keys[AREA]:
        return part
    spare = [other for other in (*part.roles.spare, part.roles.keys[AREA]) if other != heading]
    return replace(part, roles=replace(part.roles, keys={**part.roles.keys, AREA: heading}, spare=spare))


def _what_was_taken(role: str, part: _Part) -> Message:
    keys = [f"{axis} = '{heading}'" for axis, heading in part.roles.keys.items()]
    keys += [
        f"{axis} = {format_list(part.series.labels(axis), max_count=4)}"
        for axis in part.series.axes
        if axis not in part.roles.keys
    ]
    return Message(
        "In '{file}': {role} = {series}; {keys}.",
        file=part.sheet.name,
        role=role,
        series=part.series,
        keys="; ".join(keys),
    )
