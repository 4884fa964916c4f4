"""Parameters that mean the same in every tool that has them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ....core.messages import DataError, ParameterLabel
from ...framework.definitions import columns
from ...framework.definitions.parameters import (
    BooleanParameter,
    EnumParameter,
    FieldParameter,
    NumberParameter,
    ParameterSet,
    SourceParameter,
)

if TYPE_CHECKING:
    from ...framework.data.table import Table

AREAS_WITH_COUNTS = SourceParameter(
    "INPUT",
    "Areas with observed and expected cases",
    "A layer or table with one row for each area, usually the output of Expected Counts.",
)
OBSERVED = FieldParameter(
    "OBSERVED",
    "Observed cases",
    "The number of cases in each area, not a rate. An empty cell means unknown, never zero.",
    source=AREAS_WITH_COUNTS,
    default=columns.OBSERVED.name,
)
EXPECTED = FieldParameter(
    "EXPECTED",
    "Expected cases",
    "The cases that each area would have at the reference rate, not its population.",
    source=AREAS_WITH_COUNTS,
    default=columns.EXPECTED.name,
)
AT_RISK = FieldParameter(
    "AT_RISK",
    "Population at risk",
    "The people that the observed and expected cases come from. The binomial model needs it.",
    source=AREAS_WITH_COUNTS,
    default=columns.AT_RISK.name,
    optional=True,
    advanced=True,
)
MODEL = EnumParameter(
    "MODEL",
    "Model",
    "Automatic takes the binomial model where over a tenth of the people at risk are cases, but never for "
    "person-years, or where a count exceeds its population. Choose Poisson if one person can be counted several times.",
    ("Automatic", "Poisson (rare outcomes, or repeated events)", "Binomial (common outcomes, one case a person)"),
    advanced=True,
)
PER = NumberParameter(
    "PER", "Rate per", "Rates are given for this many people.", default=100_000.0, minimum=1, maximum=1e9, advanced=True
)
CONFIDENCE = NumberParameter(
    "CONFIDENCE",
    "Confidence level",
    "How often the limits should enclose the true risk: 0.95 gives the usual 95% interval.",
    default=0.95,
    minimum=0.5,
    maximum=0.9999,
    advanced=True,
)
ALPHA = NumberParameter(
    "ALPHA",
    "Significance level",
    "A p-value at or under this counts as significant.",
    default=0.05,
    minimum=0.0001,
    maximum=0.5,
    advanced=True,
)
CASES_AND_CONTROLS = SourceParameter(
    "INPUT",
    "Cases and controls",
    "One layer with a point for each person, or with counts at each place. An area counts as its centre.",
    Qgis.ProcessingSourceType.VectorAnyGeometry,
)
CASE_STATUS = FieldParameter(
    "CASES",
    "Cases",
    "1, 'yes' or 'case' for a case, and 0, 'no' or 'control' for a control. Or the number of cases at the place.",
    source=CASES_AND_CONTROLS,
    default="cases",
)
OVERDISPERSION = BooleanParameter(
    "OVERDISPERSION",
    "Allow for unequal risks",
    "Risk differs a little between any two areas, and with many cases that alone passes for clustering. Untick this "
    "for the classic test, against exactly equal risk. It makes no difference where each point is one person.",
    default=True,
)
SIMULATIONS = NumberParameter(
    "SIMULATIONS",
    "Simulations",
    "How many random maps to compare with yours. With 999, the smallest possible p-value is 0.001.",
    default=999,
    minimum=19,
    maximum=999_999,
    advanced=True,
)
SEED = NumberParameter(
    "SEED",
    "Random seed",
    "The same seed gives the same result. Change it to see how little chance in the simulation matters.",
    default=1,
    minimum=0,
    maximum=2**31 - 1,
    advanced=True,
)
DATE_ORDER = EnumParameter(
    "DATE_ORDER",
    "Order of day and month",
    "For dates such as 01/02/2024, where no other date in the field shows the order.",
    ("Decide from the dates", "Day first (31/12/2024)", "Month first (12/31/2024)", "Year first (24/12/31)"),
    advanced=True,
)


@dataclass(frozen=True, kw_only=True)
class CountFields:
    """The layer and fields that hold observed and expected cases."""

    table: Table
    observed_field: str
    expected_field: str


@dataclass(frozen=True, kw_only=True)
class CountModelSettings:
    model: int
    """An index into the options of MODEL."""
    at_risk_field: str


COUNT_FIELDS = ParameterSet(CountFields, table=AREAS_WITH_COUNTS, observed_field=OBSERVED, expected_field=EXPECTED)
COUNT_MODEL = ParameterSet(CountModelSettings, model=MODEL, at_risk_field=AT_RISK)


def check_simulation_count(simulation_count: float, alpha: float) -> None:
    if alpha * (simulation_count + 1) < 1 - 1e-9:
        raise DataError(
            "{parameter} is {value:,.0f}, so no p-value can reach the significance level of {alpha:g}. Raise it to at "
            "least {minimum:,}.",
            parameter=ParameterLabel(SIMULATIONS.name),
            value=simulation_count,
            alpha=alpha,
            minimum=math.ceil((1 - 1e-9) / alpha - 1),
        )
