"""One measure of a long table, laid out with an axis for the area and one for each other key."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats, Integers, Mask
from ..messages import DataError
from .labels import Labels
from .numbers import Cells
from .words import AREA, TOTAL, UNKNOWN

MOST_CELLS = 50_000_000
NOWHERE = -1


@dataclass(frozen=True)
class Cube:
    """A cell that no row fills is 0 and not `present`. An unknown one is NaN. The area's axis comes first."""

    axes: dict[str, list[str]]
    values: Floats
    present: Mask
    suppressed: Mask

    @property
    def areas(self) -> list[str]:
        return self.axes[AREA]

    @property
    def other_axes(self) -> list[str]:
        return list(self.axes)[1:]

    def number(self, axis: str) -> int:
        return list(self.axes).index(axis)

    def parts(self, axis: str) -> list[str]:
        return [label for label in self.axes[axis] if label != TOTAL]

    def groups(self, axis: str) -> list[str]:
        """The labels of an axis that name a group of people; none if there is no such axis."""
        return [label for label in self.axes.get(axis, ()) if label not in (TOTAL, UNKNOWN)]

    def _each(self, axes: dict[str, list[str]], change: Callable[[Any], Any]) -> Cube:
        return Cube(axes, change(self.values), change(self.present), change(self.suppressed))

    def relabel(self, axis: str, new_labels: Sequence[str | None], order: Sequence[str] | None = None) -> Cube:
        """Rename each label: those given one name are added up, and None drops. `order` may add empty labels."""
        names = list(dict.fromkeys(label for label in new_labels if label is not None) if order is None else order)
        axes, along = {**self.axes, axis: names}, self.number(axis)
        if names == list(new_labels):
            return self._each(axes, lambda cells: cells)
        position = {name: place for place, name in enumerate(names)}
        targets = np.fromiter(
            (NOWHERE if label is None else position.get(label, NOWHERE) for label in new_labels), np.intp
        )
        sources = np.argsort(targets, kind="stable")[np.count_nonzero(targets == NOWHERE) :]
        filled, starts = np.unique(targets[sources], return_index=True)
        _refuse_too_many(axes)

        def gather(cells: Any) -> Any:
            taken = cells.take(sources, along)
            if filled.size < sources.size:
                taken = (np.logical_or if cells.dtype == bool else np.add).reduceat(taken, starts, along)
            if filled.size == len(names):
                return taken
            placed = np.zeros([len(labels) for labels in axes.values()], cells.dtype)
            np.moveaxis(placed, along, 0)[filled] = np.moveaxis(taken, along, 0)
            return placed

        return self._each(axes, gather)

    def only(self, axis: str, labels: Sequence[str]) -> Cube:
        return self.relabel(axis, self.axes[axis], labels)

    def at(self, axis: str, label: str) -> Cube:
        """One label's slice, without its axis."""
        place, along = self.axes[axis].index(label), self.number(axis)
        return self._each(self._without(axis), lambda cells: cells.take(place, along))

    def with_axis(self, axis: str, label: str) -> Cube:
        return self._each({**self.axes, axis: [label]}, lambda cells: cells[..., None])

    def reshaped(self, shape: Sequence[int]) -> Cube:
        return self._each(self.axes, lambda cells: cells.reshape(shape))

    def arranged(self, axes: Sequence[str]) -> Cube:
        order = [self.number(axis) for axis in axes]
        return self._each({axis: self.axes[axis] for axis in axes}, lambda cells: cells.transpose(order))

    def unknown_where(self, cells: Mask, suppressed: bool = False) -> Cube:
        hidden = self.suppressed | cells if suppressed else self.suppressed
        return Cube(self.axes, np.where(cells, np.nan, self.values), self.present | cells, hidden)

    def along(self, axis: str, holds: Callable[[str], object]) -> Mask:
        """The labels that pass a test, shaped to broadcast over the cells."""
        shape = [-1 if name == axis else 1 for name in self.axes]
        return np.array([bool(holds(label)) for label in self.axes[axis]], bool).reshape(shape)

    def collapse(self, *axes: str) -> Cube:
        """Add up along axes. A published total stands in where parts are unknown, or absent though it needs them."""
        cube = self
        for axis in axes:
            cube = cube._collapse(axis)
        return cube

    def _collapse(self, axis: str) -> Cube:
        parts, along = self.only(axis, self.parts(axis)), self.number(axis)
        summed, present, suppressed = parts.values.sum(along), parts.present.any(along), parts.suppressed.any(along)
        if TOTAL not in self.axes[axis]:
            return Cube(self._without(axis), summed, present, suppressed)
        total = self.at(axis, TOTAL)
        gaps = np.isnan(summed) | (~parts.present.all(along) & (total.values > summed))
        stands_in = total.present & (~present | (gaps & (total.values >= np.nansum(parts.values, along))))
        return Cube(
            total.axes,
            np.where(stands_in, total.values, summed),
            present | total.present,
            np.where(stands_in, total.suppressed, suppressed),
        )

    def to_matrix(self, axes: Sequence[str]) -> Cube:
        """A row for each area and a column for each combination of the groups of `axes`, summed over other axes."""
        cube = self.collapse(*(axis for axis in self.other_axes if axis not in axes)).arranged([AREA, *axes])
        for axis in axes:
            cube = cube.only(axis, cube.groups(axis))
        return cube.reshaped((len(self.areas), -1))

    def find_group_cells(self) -> Mask:
        """The cells whose labels are neither a total nor unknown."""
        is_group = self.along(AREA, TOTAL.__ne__)
        for axis in self.other_axes:
            is_group = is_group & self.along(axis, lambda label: label not in (TOTAL, UNKNOWN))
        return is_group

    def is_constant_along(self, axis: str) -> bool:
        """Whether the rows that differ only in `axis` have equal values, apart from totals."""
        parts = self.only(axis, self.parts(axis))
        highest = np.where(parts.present, parts.values, -np.inf).max(self.number(axis), keepdims=True, initial=-np.inf)
        return bool(((parts.values == highest) | ~parts.present | np.isnan(highest)).all())

    def area_totals(self) -> Cube:
        return self.collapse(*reversed(self.other_axes))

    def known_by_area(self) -> Floats:
        """Each area's total, or as much of it as is known."""
        totals = self.area_totals().values
        if not np.isnan(totals).any():
            return totals
        return np.where(np.isnan(totals), self._each(self.axes, np.nan_to_num).area_totals().values, totals)

    def _without(self, axis: str) -> dict[str, list[str]]:
        return {name: labels for name, labels in self.axes.items() if name != axis}


class Layout:
    """Where each row of a long table falls in its cube."""

    def __init__(self, keys: Mapping[str, Labels]) -> None:
        self._axes = {axis: labels.names for axis, labels in keys.items()}
        _refuse_too_many(self._axes)
        self._shape = tuple(map(len, self._axes.values()))
        self._cell = np.ravel_multi_index([labels.codes for labels in keys.values()], self._shape)
        self._rows_in_cell = np.bincount(self._cell, minlength=math.prod(self._shape))

    def cube(self, cells: Cells) -> Cube:
        """Rows that share a cell are added up."""
        suppressed = np.zeros(self._rows_in_cell.size, bool)
        suppressed[self._cell[cells.suppressed]] = True
        values = np.bincount(self._cell, cells.values, suppressed.size)
        return Cube(self._axes, values, self._rows_in_cell > 0, suppressed).reshaped(self._shape)

    def repeated_rows(self) -> Integers:
        """The rows that share their cell with another."""
        repeated = self._rows_in_cell > 1
        return np.flatnonzero(repeated[self._cell] if repeated.any() else [])

    def differ_in(self, column: Labels) -> bool:
        """Whether rows that share a cell have different labels in a column."""
        rows = self.repeated_rows()
        one_of_them = np.zeros(self._rows_in_cell.size, np.intp)
        one_of_them[self._cell[rows]] = column.codes[rows]
        return bool((one_of_them[self._cell[rows]] != column.codes[rows]).any())


def _refuse_too_many(axes: Mapping[str, Sequence[str]]) -> None:
    if math.prod(map(len, axes.values())) > MOST_CELLS:
        raise DataError(
            "The table has more than the limit of {most:,} combinations: {sizes}. "
            "Use as strata only fields with a few groups, such as sex and age band.",
            most=MOST_CELLS,
            sizes=" × ".join(f"{len(labels):,} ({axis})" for axis, labels in axes.items()),
        )
