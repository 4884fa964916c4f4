"""Detects the time resolution of dated rows, and divides the study period into days, weeks, months or years."""

import datetime
import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from ..arrays import Floats, Integers, Mask
from ..messages import DataError, ParameterLabel, format_list

ONE_DAY = np.timedelta64(1, "D")
_MAX_PERIOD_COUNT = 4000
_MAX_OUTLIER_FRACTION = 0.02
_DAYS, _MONTHS, _YEARS = "datetime64[D]", "datetime64[M]", "datetime64[Y]"


class TimeUnit(IntEnum):
    AUTOMATIC = 0
    DAY = 1
    WEEK = 2
    MONTH = 3
    YEAR = 4


@dataclass(frozen=True)
class RowIntervals:
    """The time interval of each row: one day or, in a table by week, month, quarter or year, that whole period."""

    unit: TimeUnit
    starts: np.ndarray
    """NaT where the date is unknown, or less precise than the others."""
    step: np.timedelta64

    @classmethod
    def from_dates(cls, days: np.ndarray, is_imprecise: Mask) -> Self:
        are_all_imprecise = bool(is_imprecise[~np.isnat(days)].all())
        days = days if are_all_imprecise else np.where(is_imprecise, np.datetime64("NaT", "D"), days)
        dates, row_counts = np.unique(days[~np.isnat(days)], return_counts=True)
        if dates.size < 2:
            raise DataError(
                "A scan in time needs at least two different dates in {date}, but it has {count}. Check the field.",
                count=dates.size,
            )
        months = dates.astype(_MONTHS)
        # A monthly table has a constant offset from the start or the end of the month, and a weekly one a weekday.
        offsets = [(dates - edge.astype(_DAYS)).astype(int) for edge in (months, months + np.timedelta64(1, "M"))]
        alignments = [_is_mode(values, row_counts) for values in (*offsets, dates.astype(int) % 7)]
        if alignments[0].all() or alignments[1].all() or are_all_imprecise:
            step = int(np.gcd.reduce(np.diff(months).astype(int))) or 1
            is_annual = step % 12 == 0 and (are_all_imprecise or months[0].astype(int) % 12 in (0, 5, 6, 11))
            starts = days.astype(_YEARS if is_annual else _MONTHS).astype(_DAYS)
            return cls(TimeUnit.MONTH if step % 12 else TimeUnit.YEAR, starts, np.timedelta64(step, "M"))
        if alignments[2].all() and dates.size > 2:
            return cls(TimeUnit.WEEK, days, int(np.gcd.reduce(np.diff(dates).astype(int))) * ONE_DAY)
        for is_aligned in alignments:
            if is_aligned.sum() > 2 and row_counts[~is_aligned].sum() <= _MAX_OUTLIER_FRACTION * row_counts.sum():
                raise DataError(
                    "The dates in {date} are weekly or monthly, but for {dates}. Correct those.",
                    dates=format_list(list(dates[~is_aligned])),
                )
        return cls(TimeUnit.DAY, days, ONE_DAY)

    @property
    def day_counts(self) -> Floats:
        return (self.advance(self.starts) - self.starts) / ONE_DAY

    def advance(self, starts: np.ndarray, steps: Integers | int = 1) -> np.ndarray:
        return (starts.astype(_DAYS if self.unit < TimeUnit.MONTH else _MONTHS) + steps * self.step).astype(_DAYS)

    def build_edges(self, first_date: datetime.date | None, last_date: datetime.date | None) -> np.ndarray:
        """Return the edges of all intervals that overlap `first_date` to `last_date`, by default the data's range."""
        dates = np.sort(self.starts[~np.isnat(self.starts)])
        start, end = np.datetime64(first_date or dates[0], "D"), np.datetime64(last_date or dates[-1], "D")
        if start > end:
            raise DataError(
                "No date lies between {first_parameter} and {last_parameter}: the study would start on {start} and "
                "end on {end}. Change or clear them.",
                first_parameter=ParameterLabel("FIRST_DATE"),
                last_parameter=ParameterLabel("LAST_DATE"),
                start=str(start),
                end=str(end),
            )
        _check_outliers(dates[(dates >= start) & (dates <= end)], first_date is None, last_date is None)
        span_days = int((max(end, dates[0]) - min(start, dates[0])) / ONE_DAY)
        max_steps = span_days // int(np.nanmin(self.day_counts) * 0.9 + 0.5) + 2
        edges = self.advance(dates[:1], np.arange(-max_steps, max_steps + 1))
        return edges[np.searchsorted(edges, start, "right") - 1 : np.searchsorted(edges, end, "right") + 1]


def _is_mode(values: Integers, weights: Integers) -> Mask:
    return values - values.min() == np.bincount(values - values.min(), weights).argmax()


def _check_outliers(sorted_dates: np.ndarray, check_start: bool, check_end: bool) -> None:
    """One mistyped year would add a long interval with no cases, which makes all other periods a cluster."""
    gaps = np.diff(sorted_dates) / ONE_DAY
    if np.count_nonzero(gaps) < 3:
        return
    index, max_outlier_count = int(gaps.argmax()), max(2, _MAX_OUTLIER_FRACTION * sorted_dates.size)
    # For uniform dates, the largest of n gaps exceeds (log n + 14) mean gaps with a probability of about 1e-6.
    is_improbable = gaps.size * gaps[index] / gaps.sum() > math.log(gaps.size) + 14
    if not is_improbable or gaps[index] <= 3 * np.median(gaps[gaps > 0]):
        return
    for is_checked, outliers in ((check_start, sorted_dates[: index + 1]), (check_end, sorted_dates[index + 1 :])):
        if is_checked and outliers.size <= max_outlier_count:
            raise DataError(
                "A few dates in {date} lie far from all the others: {dates}. Correct them, or set {first_parameter} "
                "and {last_parameter} under the advanced parameters.",
                dates=format_list(list(np.unique(outliers))),
                first_parameter=ParameterLabel("FIRST_DATE"),
                last_parameter=ParameterLabel("LAST_DATE"),
            )


@dataclass(frozen=True)
class ScanPeriods:
    unit: TimeUnit
    edges: np.ndarray
    """Each period's first day, then the day after the last period. The first and last periods may be partial."""

    @classmethod
    def from_edges(
        cls, row_edges: np.ndarray, row_unit: TimeUnit, requested_unit: TimeUnit, max_automatic_count: int
    ) -> Self:
        """AUTOMATIC keeps a table's own periods, and groups days into at most `max_automatic_count` periods."""
        if requested_unit and requested_unit < row_unit:
            raise DataError(
                "The dates in {date} are whole weeks, months or years, so they cannot be split into shorter periods. "
                "Choose a longer unit in {parameter}.",
                parameter=ParameterLabel("UNIT"),
            )
        starts, end = row_edges[:-1], row_edges[-1]
        # As in SaTScan, weeks are counted back from the last day.
        labels = (starts, (starts - end).astype(int) // 7, starts.astype(_MONTHS), starts.astype(_YEARS))
        automatic_units = list(TimeUnit)[row_unit:] if row_unit == TimeUnit.DAY else [row_unit]
        for unit in [requested_unit] if requested_unit else automatic_units:
            edges = np.append(starts[np.unique(labels[unit - 1], return_index=True)[1]], end)
            if edges.size - 1 <= max_automatic_count:
                break
        if not 2 <= edges.size - 1 <= _MAX_PERIOD_COUNT:
            raise DataError(
                "{start} to {end} is {count:,} {count:period|periods}, and a scan takes 2 to {max_count:,}. Change "
                "{parameter}, or the first and last date.",
                start=str(starts[0]),
                end=str(end - ONE_DAY),
                count=edges.size - 1,
                max_count=_MAX_PERIOD_COUNT,
                parameter=ParameterLabel("UNIT"),
            )
        return cls(unit, edges)

    def __len__(self) -> int:
        return self.edges.size - 1

    @property
    def day_counts(self) -> Floats:
        return np.diff(self.edges) / ONE_DAY

    @property
    def last_days(self) -> np.ndarray:
        return self.edges[1:] - ONE_DAY

    def find_indices(self, days: np.ndarray) -> Integers:
        """Return the index of the period that contains each day."""
        return np.searchsorted(self.edges, days, "right") - 1
