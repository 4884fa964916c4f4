"""Takes a wide table's headings apart: 'Deaths, male, 0-4, 2019' is a measure, a sex, an age and a year."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from . import words
from .bands import AGE_FILLER, AGE_PATTERN, age_band, band_from_date, find_period, spell_out
from .words import AGE, SEX, TOTAL, YEAR

_TOTAL_FILLER = words.any_of("all ages, selected, all, persons, people, sexes, in, for, by, estimates?")


@dataclass(frozen=True)
class Series:
    """The columns that hold one measure. In a wide table, each has the labels of its own stratum."""

    name: str
    columns: dict[str, dict[str, str]]

    @property
    def axes(self) -> list[str]:
        return [axis for axis in (SEX, AGE, YEAR) if any(axis in labels for labels in self.columns.values())]

    def label(self, heading: str, axis: str) -> str:
        return self.columns[heading].get(axis, TOTAL)

    def labels(self, axis: str) -> list[str]:
        found = dict.fromkeys(labels[axis] for labels in self.columns.values() if axis in labels)
        return [band.label if axis == AGE and (band := age_band(label)) else label for label in found]

    def says(self, vocabulary: words.Vocabulary) -> bool:
        only_heading = words.heading_words(next(iter(self.columns))) if len(self.columns) == 1 else ""
        return bool(vocabulary.search(self.name) or vocabulary.search(only_heading))

    def __str__(self) -> str:
        first, *rest = self.columns
        return f"'{first}' … '{rest[-1]}'" if rest else f"'{first}'"


def series_in(headings: Sequence[str]) -> list[Series]:
    """Headings grouped by measure. Numbers that could be ages or just numbering are ages only among clear ones."""
    cautious = {heading: _taken_apart(heading, bare_ages=False) for heading in headings}
    bold = {heading: _taken_apart(heading, bare_ages=True) for heading in headings}
    with_ages = [name for heading, (name, labels) in bold.items() if AGE in labels and not band_from_date(heading)]
    clear = {name for name, labels in cautious.values() if AGE in labels}
    groups: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    for heading in headings:
        name = bold[heading][0]
        is_plain = not name or words.POPULATION_HEADING.fullmatch(name) or words.CASES_HEADING.fullmatch(name)
        name, labels = (bold if name in clear or (is_plain and with_ages.count(name) >= 5) else cautious)[heading]
        # Two columns that differ in nothing we understand are two measures.
        groups[name if labels not in groups[name].values() else words.heading_words(heading)][heading] = labels
    return [Series(name, columns) for name, columns in groups.items() if columns]


def _taken_apart(heading: str, bare_ages: bool) -> tuple[str, dict[str, str]]:
    if band_from_date(heading):
        return ("", {AGE: heading}) if bare_ages else (heading, {})
    text, labels = spell_out(re.sub(r"\[[^\]]*\]|(?<=[a-z])(?=[A-Z][a-z])", " ", heading)), {}
    if found := find_period(text):
        labels[YEAR], text = found[0].label, found[1]
    if (words.AGE_HEADING.search(text) and words.is_unknown(text)) or words.UNKNOWN_WORDS.fullmatch(text):
        labels[AGE], text = words.UNKNOWN, words.AGE_HEADING.sub(" ", words.UNKNOWN_WORDS.sub(" ", text))
    text = words.TOTAL_WORDS.sub(" ", re.sub(r"\ball ages\b", " ", text))
    for sex, vocabulary, letter in ((words.FEMALE, words.FEMALE_WORDS, "f"), (words.MALE, words.MALE_WORDS, "m")):
        text, times = re.subn(rf"{vocabulary.pattern}|(?<!\d )\b{letter}\b", " ", text)
        if times:
            labels[SEX] = sex
    bare = " ".join(AGE_FILLER.sub(" ", text).split())
    match = AGE_PATTERN.search(bare)
    if match and age_band(match[0]) and (bare_ages or not match["single"] or AGE_FILLER.search(text)):
        labels[AGE], bare = match[0], bare[: match.start()] + bare[match.end() :]
    return " ".join(_TOTAL_FILLER.sub(" ", bare).split()), labels
