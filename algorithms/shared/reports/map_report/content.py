"""The statistics that every section of the report shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .....core.arrays import Integers, Mask
from .....core.messages import DataError
from .....core.rates.overdispersion import run_likelihood_ratio_test
from ....framework.readers.area_names import AreaNames, build_area_names
from ...disclosure.data import PublicAreaData
from ...disclosure.source_fields import build_public_names
from ...inputs.significance import SignificanceResult, compute_default_significance
from .estimates import Estimates, ReportData, select_estimates


@dataclass(frozen=True, kw_only=True)
class ReportContent:
    data: ReportData
    area_names: AreaNames
    significance: SignificanceResult | None
    estimates: Estimates | None
    is_flagged: Mask
    flagged_rows: Integers
    """By descending estimate."""
    p_equal_risk: float | None

    def label_rows(self, rows: Sequence[int]) -> list[str]:
        return self.area_names.format_full(self.data.source, rows)


def build_content(data: ReportData, name_field: str) -> ReportContent:
    if isinstance(data, PublicAreaData):
        area_names = build_public_names(data, name_field)
    else:
        area_names = build_area_names(data.source, [name_field] if name_field else data.source.find_label_fields())
    significance = compute_default_significance(data.values)
    estimates = select_estimates(data, significance)
    is_flagged = significance.flags.is_high if significance else np.zeros(data.is_hidden.size, bool)
    rows = np.flatnonzero(is_flagged)
    return ReportContent(
        data=data,
        area_names=area_names,
        significance=significance,
        estimates=estimates,
        is_flagged=is_flagged,
        flagged_rows=rows[np.argsort(-estimates.values[rows], kind="stable")] if estimates else rows,
        p_equal_risk=_compute_p_equal_risk(data),
    )


def _compute_p_equal_risk(data: ReportData) -> float | None:
    try:
        return run_likelihood_ratio_test(*data.fitted_counts, data.trials).p_value if data.fitted_counts else None
    except DataError:
        # The test needs two areas and one case.
        return None
