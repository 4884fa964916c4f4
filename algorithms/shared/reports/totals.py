"""The finding that precedes every verdict about differences between areas: the total is above or below expectation."""

from numpy.typing import ArrayLike

from ....core.rates.total_comparison import TotalComparisonResult, compare_totals
from ...framework.data.area_data import AreaData
from ...framework.definitions import columns
from ...framework.text import format_number, tr
from ..analyses.count_model import get_trials


def describe_area_totals(areas: AreaData) -> list[str]:
    return describe_totals(areas[columns.OBSERVED], areas[columns.EXPECTED], get_trials(areas))


def describe_totals(observed: ArrayLike, expected: ArrayLike, trials: ArrayLike | None = None) -> list[str]:
    """One sentence if the totals differ significantly, else none. It contains counts, so it is for internal outputs."""
    return describe_comparison(compare_totals(observed, expected, trials))


def describe_comparison(totals: TotalComparisonResult | None, *, hide_counts: bool = False) -> list[str]:
    """With `hide_counts`, the sentence has only the direction, from which no count can be computed."""
    if totals is None or not totals.is_significant:
        return []
    is_high = totals.ratio > 1
    if hide_counts:
        return [
            tr(
                "Taken together, these areas have more cases than expected, by more than chance would give.",
                is_high=True,
            )
            if is_high
            else tr(
                "Taken together, these areas have fewer cases than expected, by more than chance would give.",
                is_high=False,
            )
        ]
    template = (
        "Taken together, these areas have more cases than expected: {observed} against {expected}, or {ratio} times "
        "as many (95% interval {low} to {high}, {p})."
        if is_high
        else "Taken together, these areas have fewer cases than expected: {observed} against {expected}, or {ratio} "
        "times as many (95% interval {low} to {high}, {p})."
    )
    decimals = count_decimals(totals.low if is_high else totals.high, 1)
    return [
        tr(
            template,
            is_high=is_high,
            observed=format_number(totals.observed),
            expected=format_number(round(totals.expected, 1) if totals.expected >= 1 else totals.expected),
            ratio=format_number(totals.ratio, f".{decimals}f"),
            low=format_number(totals.low, f".{decimals}f"),
            high=format_number(totals.high, f".{decimals}f"),
            p=format_number(totals.p_value, "p_value"),
        )
    ]


def count_decimals(limit: float, threshold: float) -> int:
    """The number of decimals, from 2 to 6, at which `limit` does not print as `threshold`."""
    return next((count for count in range(2, 6) if round(limit, count) != round(threshold, count)), 6)
