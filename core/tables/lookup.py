"""Small tables with a value for each stratum: outside reference rates, or a standard population."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import Floats
from ..feedback import NULL_FEEDBACK
from ..messages import DataError, format_list
from .bands import age_band
from .cube import Layout
from .labels import Labels, normalise_text
from .numbers import Cells
from .strata import kind_of, standardise_axis
from .words import AGE, AREA, is_total

Stratum = tuple[str, ...]


def by_stratum(
    keys: Mapping[str, Labels], wanted: Sequence[str], values: Floats, source: str, adds_up: bool
) -> dict[Stratum, float]:
    """The values by the labels of the `wanted` keys. Of any other key: its total, or its sum if it `adds_up`."""
    given = ~np.isnan(values)
    if not given.any() or (values < 0).any():
        raise DataError("'{source}' needs values of zero or more. Check the field chosen.", source=source)
    keys = {AREA: Labels.constant(int(given.sum())), **{name: key.tidied().take(given) for name, key in keys.items()}}
    layout = Layout(keys)
    if (repeated := layout.repeated_rows()).size:
        raise DataError(
            "'{source}' has more than one row for {stratum}. Filter it to one row for each stratum, and give its "
            "fields the same names as the strata.",
            source=source,
            stratum=", ".join(key.at(repeated[:1])[0] for key in list(keys.values())[1:]) or "everyone",
        )
    cube = layout.cube(Cells.from_values(values[given]))
    for axis in cube.other_axes:
        if axis not in wanted and not adds_up:
            cube = cube.at(axis, _whole(cube.axes[axis], axis, source))
            continue
        (cube,) = standardise_axis([cube], axis, kind_of(axis, cube.axes[axis]), NULL_FEEDBACK)
        cube = cube.only(axis, cube.parts(axis)) if axis in wanted else cube.collapse(axis)
    cube = cube.arranged([AREA, *wanted])
    strata = itertools.product(*(cube.axes[axis] for axis in wanted))
    return {
        key: value for key, value, there in zip(strata, cube.values.ravel().tolist(), cube.present.ravel()) if there
    }


def _whole(labels: list[str], axis: str, source: str) -> str:
    totals = labels if len(labels) == 1 else list(filter(is_total, labels))
    if not totals:
        raise DataError(
            "The rates in '{source}' are by '{axis}', but your table is not. Choose that field among the strata, or "
            "use rates for everyone together.",
            source=source,
            axis=axis,
        )
    return totals[0]


def rates_for(strata: Sequence[Stratum], fields: Sequence[str], rates: Mapping[Stratum, float]) -> Floats:
    """Each stratum's rate. An age band takes the rate of the band that holds it."""
    matched = []
    for place, field in enumerate(fields):
        mine, theirs = ({key[place] for key in keys} for keys in (strata, rates))
        is_age = kind_of(field, sorted(mine)) == AGE
        matched.append({label: _match(label, sorted(theirs), is_age) for label in mine})
    found = [rates.get(tuple(labels[label] for labels, label in zip(matched, key)), np.nan) for key in strata]
    if missing := [", ".join(key) for key, rate in zip(strata, found) if np.isnan(rate)]:
        raise DataError(
            "There is no reference rate for: {missing}. The rates are for: {given}. Each of your strata must match "
            "one of them, or lie within its age band.",
            missing=format_list(list(dict.fromkeys(missing))),
            given=format_list([", ".join(key) for key in rates], max_count=25),
        )
    return np.array(found)


def _match(label: str, candidates: Sequence[str], is_age: bool) -> str:
    band = age_band(label) if is_age else None
    for candidate in candidates:
        if normalise_text(candidate) == normalise_text(label) or (
            band and (wider := age_band(candidate)) and wider.holds(band)
        ):
            return candidate
    return ""
