"""Finds the rows that look like areas but are totals of others: 'Total', a state among its counties, a region."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..arrays import Floats, Mask
from ..feedback import Feedback
from ..messages import Message, format_list
from .codes import bare_codes
from .cube import Cube
from .strata import standardise_axis
from .words import AREA, TOTAL, TOTAL_WORDS, WIDER_PLACES, is_note, is_unknown, letters

_WIDER = "a wider place"


def standardise(cubes: Sequence[Cube], kinds: Mapping[str, str | None], feedback: Feedback) -> list[Cube]:
    """For cubes of one table: its only totals are then those labelled TOTAL, and footnotes are gone."""
    for axis in cubes[0].other_axes:
        cubes = standardise_axis(cubes, axis, kinds.get(axis), feedback)
    names = cubes[0].areas
    sizes = np.array([cube.known_by_area() for cube in cubes])
    # An empty row or a footnote must not count as an area of unknown size when totals are tested.
    is_area = np.array(
        [has_size or (bool(n) and not is_note(n)) for n, has_size in zip(names, sizes.any(axis=0))], bool
    )
    if not is_area.all():
        names, sizes = list(itertools.compress(names, is_area)), sizes[:, is_area]
        cubes = [cube.only(AREA, names) for cube in cubes]
    whole = ~np.isnan(np.array([cube.area_totals().values for cube in cubes])).any(axis=1)
    totals = total_areas(names, sizes, whole)
    renamed: list[str | None] = list(names)
    if totals.any():
        feedback.log_info(
            Message(
                "Totals, not counted as areas: {names}.",
                names=format_list([f"'{names[a]}'" for a in np.flatnonzero(totals)]),
            )
        )
        for area in np.flatnonzero(totals).tolist():
            renamed[area] = None
        grand = int(np.flatnonzero(totals)[sizes[-1, totals].argmax()])
        if _is_sum(sizes[:, grand], sizes[:, ~totals].sum(axis=1), whole, rounding=0.02):
            renamed[grand] = TOTAL
    return [cube.relabel(AREA, renamed) for cube in cubes]


def total_areas(names: Sequence[str], sizes: Floats, whole: Mask) -> Mask:
    """`sizes` has a row for each measure; `whole` says which measures have no unknown value.

    A total that does not say so must both add up and look unlike its parts, so that no real area is lost by chance.
    """
    totals = np.array([not name.isdecimal() and _says_total(name) for name in names], bool)
    codes = bare_codes(names)
    shapes = [_shape(code) for code in codes]
    if len(set(shapes)) > 1:
        _mark_parents_by_code(codes, sizes, whole, totals)
        _mark_sums_of_runs(shapes, sizes, whole, totals)
        _mark_wider_places(shapes, sizes, whole, totals)
    rest = np.flatnonzero(~totals)
    if rest.size > 1:
        largest = int(rest[sizes[-1, rest].argmax()])
        others = rest[rest != largest]
        unlike = shapes[largest] not in {shapes[area] for area in others.tolist() if not is_unknown(names[area])}
        size, summed = sizes[-1, largest], sizes[:, others].sum(axis=1)
        is_odd = size > 1000 and size % 10 > 0
        if (unlike and (others.size > 1 or not names[largest])) or (others.size >= 5 and whole.any()):
            totals[largest] = _is_sum(sizes[:, largest], summed, whole, 0.001 if unlike else 0.0001 * is_odd)
        elif others.size >= 2 and is_odd:
            totals[largest] = _is_sum(sizes[:, largest], summed, whole, 0.0001 * (others.size > 2))
        if unlike and others.size > 1 and size >= summed[-1]:
            totals[largest] |= _contains(codes[largest], [codes[area] for area in others], size / max(summed[-1], 1))
    return totals


def _contains(code: str, others: Sequence[str], times_larger: float) -> bool:
    """A state or nation above only some of its areas. Size alone proves nothing: Berlin outweighs Brandenburg."""
    if code.isdecimal():
        return all(other.startswith(code.removesuffix("000")) for other in others) or not code.strip("0")
    return _shape(code) == _WIDER or (_shape(code).endswith("signs") and times_larger > 5)


def without_outweighing(cubes: Sequence[Cube], is_stray: Callable[[str], bool], feedback: Feedback) -> list[Cube]:
    """An area that the other table lacks, and that is as large as all the rest together, is their total."""
    areas = cubes[-1].parts(AREA)
    sizes = cubes[-1].only(AREA, areas).known_by_area()
    largest = areas[sizes.argmax()] if len(areas) > 2 else ""
    if not largest or 2 * sizes.max() < sizes.sum() or is_unknown(largest) or not is_stray(largest):
        return list(cubes)
    feedback.log_info(Message("Totals, not counted as areas: {names}.", names=f"'{largest}'"))
    return [cube.only(AREA, [area for area in cube.areas if area != largest]) for cube in cubes]


def _mark_wider_places(shapes: Sequence[str], sizes: Floats, whole: Mask, totals: Mask) -> None:
    """Rows called region or state that, level by level, add up to all the others, in whatever order they stand."""
    wider = np.array([shape == _WIDER for shape in shapes]) & ~totals
    rest = sizes[:, ~wider & ~totals].sum(axis=1)
    for levels in (1, 2, 3):
        if wider.any() and _is_sum(sizes[:, wider].sum(axis=1), levels * rest, whole, rounding=0.001):
            totals |= wider


def _says_total(name: str) -> bool:
    return bool(TOTAL_WORDS.search(letters(name))) or letters(name) == "all"


def _shape(code: str) -> str:
    """What areas of one level have in common: 37001 and 37003, E06000001 and E06000002, or Anson and Ashe."""
    if code.isdecimal():
        return f"{len(code)} digits" + (" ending in zeros" if code.endswith("000") else "")
    if re.fullmatch(r"[A-Za-z]{1,2}\d+\w*", code):
        return f"{code[:3].upper() if len(code) > 7 else ''} {len(code)} signs"
    if WIDER_PLACES.search(letters(code)):
        return _WIDER
    return "capitals" if code.isupper() else "name" if code else "blank"


def _is_sum(total: Floats, summed: Floats, whole: Mask, rounding: float) -> bool:
    """Equal where the parts are all known, and no smaller where some are not."""
    margin = 1e-9 + rounding * total
    stated = total > 0
    if total.size > 1 and whole[-1] and total[-1] > 10_000:
        # The population settles it: a state's cases include those whose county is unknown.
        whole = np.arange(total.size) > 0
    fits = np.where(whole, np.abs(total - summed) <= margin, summed <= total + margin)
    return bool(stated.any() and fits[stated].all() and (summed > total / 2).any())


def _mark_parents_by_code(codes: Sequence[str], sizes: Floats, whole: Mask, totals: Mask) -> None:
    """37 or 37000 above 37001, and DE1 above DE11. The lowest levels go first, so none is counted twice."""
    stems = {
        area: code[:-3] if code.endswith("000") else code
        for area, code in enumerate(codes)
        if code.isdecimal() or re.fullmatch(r"[A-Z]{1,3}\d*", code)
    }
    longest = max(map(len, stems.values()), default=0)
    for length in sorted(set(map(len, stems.values())) - {0, longest}, reverse=True):
        parents = {area: stem for area, stem in stems.items() if len(stem) == length}
        children: dict[str, list[int]] = {stem: [] for stem in parents.values()}
        for area, stem in stems.items():
            if len(stem) > length and stem[:length] in children and not totals[area]:
                children[stem[:length]].append(area)
        for area, stem in parents.items():
            below = children[stem]
            # Row numbers also begin with each other, so a lone child proves little.
            if len(below) > 1 or (below and (len(codes[below[0]]) > length + 2 or stem[0].isalpha())):
                totals[area] |= _is_sum(sizes[:, area], sizes[:, below].sum(axis=1), whole, rounding=0.001)


def _mark_sums_of_runs(shapes: Sequence[str], sizes: Floats, whole: Mask, totals: Mask) -> None:
    """A region's row directly above, or directly below, the rows that add up to it."""
    commonest = Counter(shapes).most_common(1)[0][0]
    unusual = [area for area, shape in enumerate(shapes) if shape != commonest and sizes[-1, area] > 0]
    for step in (1, -1):
        for area in [] if len(unusual) > 2000 else unusual[::-step]:
            run = np.arange(area + step, len(shapes) if step > 0 else -1, step)[:5000]
            run = run[~totals[run]]
            sums = sizes[:, run].cumsum(axis=1)
            end = np.searchsorted(sums[-1], sizes[-1, area] - 1e-9)
            beyond_chance = sizes[-1, area] > 1000 and sizes[-1, area] % 100 > 0
            if 0 < end < run.size and beyond_chance and shapes[area] != shapes[int(run[0])] and whole[-1]:
                totals[area] |= _is_sum(sizes[:, area], sums[:, end], whole, rounding=0)
