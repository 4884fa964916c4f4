"""Matches the areas of one list to those of another, across the ways in which codes and names get spelt."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Integers
from ..messages import DataError, Message, format_list
from .labels import Labels, is_digits, normalise_text
from .words import is_unknown, letters

UNMATCHED = -1
_DIGITS_THAT_SPREADSHEETS_KEEP = 6
_WHOLE_NUMBER = re.compile(r"(?:'|=\")?(?:\d{3}\w{4}us)?(\d+)(?:[.,]0+)?\"?")
_EMBEDDED_CODE = re.compile(r".*\((\w*\d\w*)\)|(\d+|[a-z]{1,2}\d{3,})(?: ?[-–:] ?| )\D.*")
_KIND_OF_PLACE = re.compile(r"\b(county of|county|co|parish|borough|district|municipality|municipio|province)\b")
_REGION_AFFIX = re.compile(r"^[a-z]{2}: |, [^,]+$| - [a-z]{2}$| \([^)]*\)$")


def whole_number(text: str) -> str | None:
    """A numeric code's digits, without what spreadsheets and the US Census add to them."""
    if is_digits(text):
        return text
    text = normalise_text(text)
    if re.fullmatch(r"[1-9]\d{0,2}([., ]\d{3})+", text):
        return re.sub(r"\D", "", text)
    if scientific := re.fullmatch(r"(\d(?:[.,]\d+)?)e\+(\d\d)", text):
        digits, length = re.sub(r"\D", "", scientific[1]), int(scientific[2]) + 1
        if len(digits) < length > _DIGITS_THAT_SPREADSHEETS_KEEP:
            raise DataError(
                "A spreadsheet has shortened the area codes to numbers such as {code}, and their last digits are "
                "lost. Use the file as it was downloaded.",
                code=text.upper(),
            )
        return digits.ljust(length, "0")[:length]
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] if number else None


def code_key(text: str) -> str:
    """The same for a code with and without its leading zeros."""
    number = whole_number(text)
    return (number.lstrip("0") or "0") if number else normalise_text(text)


def embedded_code(text: str) -> str:
    """The code in 'Wake County (37183)' or '37183 Wake'; otherwise the text."""
    found = _EMBEDDED_CODE.fullmatch(normalise_text(text))
    return found[1] or found[2] if found else text


def bare_codes(names: Sequence[str]) -> list[str]:
    """Labels cut down to their codes, with any leading zeros, where most labels hold one."""
    numbers = list(map(whole_number, names))
    inner = [number or (name if is_unknown(name) else embedded_code(name)) for name, number in zip(names, numbers)]
    with_code = [code.upper() for name, code in zip(names, inner) if code != name]
    if len(set(with_code)) == len(with_code) > len(names) / 2:
        return [name if code == name else code.upper() for name, code in zip(names, inner)]
    return [number or name for name, number in zip(names, numbers)]


def _letters(text: str) -> str:
    return re.sub(r"\bsaint\b", "st", letters(text))


def _without_region(text: str) -> str:
    return _letters(_REGION_AFFIX.sub("", _REGION_AFFIX.sub("", normalise_text(text))))


def _bare_name(text: str) -> str:
    return _KIND_OF_PLACE.sub("", _without_region(text)).replace(" ", "")


# From the strictest to the loosest. Up to `code_key`, two spellings of one code are the same area.
_KEYS: tuple[Callable[[str], str], ...] = (
    str.strip,
    normalise_text,
    code_key,
    lambda text: code_key(embedded_code(text)),
    _letters,
    _without_region,
    _bare_name,
)
_SAME_AREA_KEYS = 3


@dataclass(frozen=True)
class Match:
    """For each name, its position among the targets or UNMATCHED, and one pair that was spelt differently."""

    target: Integers
    example: Message | None

    @property
    def found(self) -> int:
        return int(np.count_nonzero(self.target != UNMATCHED))


def match_areas(names: Sequence[str], targets: Sequence[str]) -> Match:
    """Each name takes the target that the strictest rule gives it. A name that two would fit stops the run."""
    target = np.full(len(names), UNMATCHED)
    waiting = [position for position, name in enumerate(names) if name.strip()]
    claimed: dict[int, int] = {}
    example = None
    for strictness, key in enumerate(_KEYS):
        if not waiting:
            break
        index = defaultdict(list)
        for position, text in enumerate(targets):
            index[key(text)].append(position)
        index.pop("", None)
        for position in waiting:
            fits = index.get(key(names[position]), ())
            if len(fits) > 1:
                raise _ambiguous(names[position], [targets[fit] for fit in fits])
            for fit in fits:
                rival = claimed.setdefault(fit, position)
                if rival != position and strictness >= _SAME_AREA_KEYS:
                    raise _ambiguous(targets[fit], [names[rival], names[position]])
                target[position] = fit
                if strictness and not example:
                    respelt = "Some codes are spelt differently: '{one}' is taken as '{other}'."
                    example = Message(respelt, one=names[position], other=targets[fit])
        waiting = [position for position in waiting if target[position] == UNMATCHED]
    _refuse_other_regions({names[position]: targets[fit] for fit, position in claimed.items()})
    return Match(target, example)


def _refuse_other_regions(pairs: Mapping[str, str]) -> None:
    """'Lee, SC' among counties of North Carolina would land on North Carolina's Lee."""
    by_region = {}
    for name, target in pairs.items():
        region = None if name == target or is_digits(target) else re.search(r"(?i)^([a-z]{2}): |, ([^,]+)$", name)
        if (
            region
            and _letters(region[1] or region[2]) not in _letters(target)
            and embedded_code(name) != normalise_text(target)
        ):
            by_region[_letters(region[1] or region[2])] = name
    if len(by_region) > 1:
        raise DataError(
            "The areas come from several states or regions ({examples}), and the names that they are matched to do "
            "not say which. Match by code, or keep only one state's rows.",
            examples=format_list([f"'{name}'" for name in by_region.values()], max_count=3),
        )


def _ambiguous(name: str, candidates: Sequence[str]) -> DataError:
    return DataError(
        "The area '{name}' is ambiguous: it could be any of {candidates}. "
        "Use a field in which each area has a code of its own.",
        name=name,
        candidates=format_list([f"'{candidate}'" for candidate in candidates]),
    )


def best_field(names: Sequence[str], fields: Mapping[str, Labels]) -> str:
    """The field that most of the names are found in. Fields that do equally well must agree."""
    sample = names[:: max(1, len(names) // 500)]
    placed = {}
    for field, column in fields.items():
        if len(column.names) > len(column) / 2:
            try:
                match = match_areas(sample, column.names)
            except DataError:
                continue
            placed[field] = np.where(match.target == UNMATCHED, UNMATCHED, column.first_rows()[match.target])
    found = {field: np.count_nonzero(rows != UNMATCHED) for field, rows in placed.items()}
    best = [field for field in placed if found[field] == max(found.values())]
    enough = best and found[best[0]] >= min(len(sample), len(fields[best[0]])) / 2
    if not enough or any(not np.array_equal(placed[best[0]], placed[field]) for field in best):
        raise DataError(
            "Cannot tell which field of the boundaries holds area codes such as {examples}. "
            "Choose it under 'Area code in the boundaries'.",
            examples=format_list(names, max_count=3),
        )
    return best[0]


def mismatch_hint(unmatched: Sequence[str], targets: Sequence[str]) -> Message:
    mine, theirs = (Counter(map(len, codes)).most_common(1)[0][0] for codes in (unmatched, targets))
    if mine != theirs and unmatched[0].strip()[-1:].isdigit():
        return Message(
            "These codes have a length of {mine} characters, and the others, such as '{example}', of {theirs}.",
            mine=mine,
            theirs=theirs,
            example=next(code for code in targets if len(code) == theirs),
        )
    return Message(
        "Check that both use the same kind of code, from the same year, such as '{example}'.", example=targets[0]
    )
