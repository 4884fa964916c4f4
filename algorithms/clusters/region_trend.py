"""The findings of Space-Time Scan about the whole region's cases over time."""

from ...core.arrays import Floats
from ...core.feedback import Feedback
from ...core.scan.region_rise import find_region_rise
from ...core.scan.scans import ScanResult, find_peak_period, sum_outside_clusters
from ..framework.text import tr
from ..shared.reports.region_alarm import describe_region_rise
from .dated_cases import DatedCases


def detect_region_rise(
    data: DatedCases, result: ScanResult, alpha: float, max_duration: int, is_prospective: bool, feedback: Feedback
) -> list[str]:
    """Return the finding on a region-wide rise outside the significant clusters, or nothing if there is none."""
    baseline = data.reported_days[:, None].repeat(len(data.coordinates), 1) if data.baseline is None else data.baseline
    counts, exposure = sum_outside_clusters(data.cases, baseline, result, alpha)
    rise = find_region_rise(
        counts, data.periods.edges, exposure, max_duration=max_duration, prospective=is_prospective, feedback=feedback
    )
    if rise is None or rise.p_value > alpha:
        return []
    findings = [describe_region_rise(rise, data.periods.edges)]
    if rise.observed < data.cases[rise.periods, result.is_usable].sum() * (1 - 1e-9):
        findings.append(tr("That leaves out the cases in the clusters below."))
    return findings


def describe_trend(data: DatedCases, baseline: Floats) -> list[str]:
    """A short series cannot separate a rise from a season, so its peak is reported even without REGION_ALARM."""
    peak, observed, expected = find_peak_period(data.cases, baseline)
    return [
        tr("The rate of the whole map changes over time, so places are compared within each period."),
        tr(
            "It stands out most from {start} to {end}, with {observed:amount} {observed:case|cases} where its average "
            "gives {expected:amount}.",
            start=data.periods.edges[peak].item(),
            end=data.periods.last_days[peak].item(),
            observed=observed,
            expected=round(expected, 1) or expected,
        ),
    ]
