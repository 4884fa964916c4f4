"""The estimate that the report prints for each area, with the interval that matches its significance."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .....core.arrays import Floats, divide_or_nan, round_to_significant_digits
from .....core.rates.selection_limits import compute_selection_limits
from .....core.smoothing.credible_limits import align_lower_limit, compute_credible_limits
from ....framework.definitions import columns
from ....framework.definitions.columns import Column
from ....framework.text import format_number, tr, translate
from ...analyses.smoothers import find_last_smoothing
from ...disclosure.data import InternalAreaData, PublicAreaData
from ...inputs.significance import SignificanceResult
from ...parameters.outlines import DEFAULT_LEVEL, EXCEEDANCE
from ..totals import count_decimals

type ReportData = PublicAreaData | InternalAreaData


@dataclass(frozen=True, kw_only=True)
class Estimates:
    column: Column
    values: Floats
    low: Floats
    high: Floats
    label: str
    """Includes the unit of a rate."""
    interval_name: str
    """Such as '90% credible interval'."""
    reference: float = 1.0
    """The value that significance refers to."""

    @property
    def heading(self) -> str:
        return f"{self.label} ({self.interval_name})"

    def format_numbers(self, row: int) -> list[str]:
        """Format the estimate and its limits, with enough decimals that the limits and `reference` all differ."""
        numbers = self.values[row], self.low[row], self.high[row]
        if self.column is columns.DSR:
            return list(map(self.format_rate, numbers))
        decimals = max(count_decimals(*pair) for pair in itertools.combinations((*numbers[1:], self.reference), 2))
        return [format_number(number, f",.{decimals}f") for number in numbers]

    def format_rate(self, rate: float) -> str:
        """Use one decimal, or more if the overall rate would then have under three significant digits."""
        decimals = max(1, 2 - math.floor(math.log10(self.reference or 1)))
        return format_number(rate, f",.{decimals}f")

    def format_with_interval(self, row: int) -> str:
        value, low, high = self.format_numbers(row)
        return value if np.isnan(self.low[row] + self.high[row]) else f"{value} ({low} – {high})"

    def format_tooltip(self, row: int) -> str:
        value, low, high = self.format_numbers(row)
        interval = "" if np.isnan(self.low[row] + self.high[row]) else f"\n{self.interval_name}: {low} – {high}"
        return f"{self.label}: {value}{interval}"


def select_estimates(data: ReportData, significance: SignificanceResult | None) -> Estimates | None:
    """Return the estimates that `significance` refers to, or without it the best that have stored limits."""
    if significance is None:
        return select_stored_estimates(data, (columns.RR, columns.DSR, columns.SMR))
    if significance.criterion == EXCEEDANCE:
        has_posterior = columns.RR in data.values and columns.RR_SD in data.values
        return _compute_credible_estimates(data, significance.threshold) if has_posterior else None
    return _compute_smr_estimates(data, significance) if columns.EXPECTED in data.values else None


def select_stored_estimates(data: ReportData, candidates: Sequence[Column]) -> Estimates | None:
    """Return the first of RR, DSR and SMR that is in `candidates` and that `data` has with its limits."""
    values, provenance = data.values, data.provenance
    for column, low, high, settings in (
        (columns.RR, columns.RR_LOW, columns.RR_HIGH, find_last_smoothing(provenance)[1]),
        (columns.DSR, columns.DSR_LOW, columns.DSR_HIGH, provenance.get_settings("directrates")),
        (columns.SMR, columns.SMR_LOW, columns.SMR_HIGH, provenance.get_settings("smr")),
    ):
        if column in candidates and {column, low, high} <= values.keys():
            label = translate(column.alias)
            return Estimates(
                column=column,
                values=values[column],
                low=values[low],
                high=values[high],
                label=append_rate_unit(label, data) if column is columns.DSR else label,
                interval_name=_format_interval_name(column, settings.get("CONFIDENCE")),
                reference=data.overall_rate if column is columns.DSR else 1.0,
            )
    return None


def append_rate_unit(rate: str, data: ReportData) -> str:
    """Return, say, '25 per 100,000 people'. Without a history, the multiplier is recovered from the crude rates."""
    values, multiplier = data.values, data.provenance.get_settings("directrates").get("PER")
    if multiplier is None and {columns.CRUDE_RATE, columns.AT_RISK} <= values.keys():
        multipliers = divide_or_nan(values[columns.CRUDE_RATE] * values[columns.AT_RISK], values[columns.OBSERVED])
        if np.isfinite(multipliers).any():
            multiplier = float(np.nanmedian(round_to_significant_digits(multipliers, 2)))
    if multiplier is None:
        return rate
    if columns.PERSON_YEARS in values:
        return tr("{rate} per {multiplier:amount} person-years", rate=rate, multiplier=multiplier)
    return tr("{rate} per {multiplier:amount} people", rate=rate, multiplier=multiplier)


def _compute_credible_estimates(data: ReportData, threshold: float) -> Estimates:
    values, rr = data.values, data.values[columns.RR]
    low, median, high = compute_credible_limits(
        rr, values[columns.RR_SD], values.get(columns.RR_MAX), data.read_quantiles(), DEFAULT_LEVEL
    )
    return Estimates(
        column=columns.RR,
        values=rr,
        low=align_lower_limit(low, median, values[columns.EXCEED], threshold, DEFAULT_LEVEL),
        high=high,
        label=translate(columns.RR.alias),
        interval_name=_format_interval_name(columns.RR, 2 * DEFAULT_LEVEL - 1),
        reference=threshold,
    )


def _compute_smr_estimates(data: ReportData, significance: SignificanceResult) -> Estimates:
    values, is_selected = data.values, significance.flags.is_high | significance.flags.is_low
    low, high, level = compute_selection_limits(
        values[columns.OBSERVED], values[columns.EXPECTED], is_selected, 1 - DEFAULT_LEVEL, data.trials
    )
    return Estimates(
        column=columns.SMR,
        values=values[columns.SMR],
        low=low,
        high=high,
        label=translate(columns.SMR.alias),
        interval_name=_format_interval_name(columns.SMR, 1 - float(f"{1 - level:.2g}")),
    )


def _format_interval_name(column: Column, level: float | None) -> str:
    if column is columns.RR:
        return tr("{level:percent} credible interval", level=level) if level else tr("credible interval")
    return tr("{level:percent} confidence interval", level=level) if level else tr("confidence interval")
