"""The sentences of the tools that allow for overdispersion, other than the scans."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...framework.text import tr

if TYPE_CHECKING:
    from ....core.clusters.unequal_risks import UnequalRisks


def describe_allowance(risks: UnequalRisks | None) -> list[str]:
    """One sentence on the fitted dispersion, or none if the classic test was used."""
    if risks is None:
        return []
    return [
        tr(
            "The verdict allows for risks that differ from one place to the next, typically by {variation:.1%}.",
            variation=risks.null.coefficient_of_variation,
        )
    ]


def describe_uneven_risk(p_equal_risk: float, final_p_value: float, alpha: float) -> list[str]:
    """One sentence if only the classic test is significant, else none."""
    if not p_equal_risk <= alpha < final_p_value:
        return []
    return [
        tr(
            "Against exactly equal risk the result would be significant ({p_equal_risk:p_value}), but places that "
            "differ at random could explain it.",
            p_equal_risk=p_equal_risk,
        )
    ]
