"""Every column that a tool writes: its name, alias and meaning, what it derives from, and its disclosure class."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto


class Disclosure(Enum):
    """What a column's values reveal about small counts, and so how Protect Small Counts treats it."""

    NEVER = auto()
    """Never published."""
    PUBLIC = auto()
    """Independent of the counts: published unchanged."""
    OWN_COUNT = auto()
    """Depends on the area's own count: empty for suppressed areas."""
    ALL_COUNTS = auto()
    """Depends on other areas' counts too: empty for suppressed areas, and refitted without their counts elsewhere."""


@dataclass(frozen=True)
class Column:
    name: str
    alias: str
    meaning: str
    sources: tuple[Column, ...] = ()
    """The columns whose replacement makes this one stale."""
    value_type: type = float
    disclosure: Disclosure = Disclosure.NEVER


AREA = Column("area", "Area code", "The area's code or name.", value_type=str)
SEX = Column("sex", "Sex", "Where the data are by sex.", value_type=str)
AGE = Column("age", "Age band", "Where the data are by age: the band in years, such as 0-4 or 85+.", value_type=str)
YEAR = Column("year", "Years", "Where it is known: the year, or the years that were pooled.", value_type=str)
CASES = Column("cases", "Cases", "Empty where unknown or suppressed.")
POPULATION = Column("population", "Population", "The people at risk; person-years where years were pooled.")

ITEM = Column("item", "Item", "Cases read, cases kept, or a reason for leaving some out.", value_type=str)
DETAIL = Column("detail", "Which ones", "The areas or groups concerned.", value_type=str)

OBSERVED = Column("observed", "Observed cases", "The cases in the area.", disclosure=Disclosure.OWN_COUNT)
EXPECTED = Column(
    "expected",
    "Expected cases",
    "The cases that the area would have at the reference rates.",
    disclosure=Disclosure.OWN_COUNT,
)
# Stale with EXPECTED: beside other expected counts, the old population would give wrong proportions.
AT_RISK = Column(
    "at_risk",
    "Population at risk",
    "The people, births or person-years that the cases come from.",
    (EXPECTED,),
    disclosure=Disclosure.PUBLIC,
)
CRUDE_RATE = Column(
    "crude_rate",
    "Crude rate",
    "Cases over population, times 'Rate per'. Not adjusted.",
    (OBSERVED, AT_RISK),
    disclosure=Disclosure.OWN_COUNT,
)

PERSON_YEARS = Column(
    "person_yrs",
    "Person-years",
    "Only where years were pooled: the same as at_risk, marked as time.",
    (AT_RISK,),
    disclosure=Disclosure.PUBLIC,
)
REPEATS = Column(
    "dm_repeats",
    "Repeated events",
    "Only where people can have many cases each: 1.",
    (AT_RISK,),
    disclosure=Disclosure.PUBLIC,
)

DSR = Column(
    "dsr",
    "Standardised rate",
    "The rate if the area had the standard's ages.",
    (OBSERVED, AT_RISK),
    disclosure=Disclosure.OWN_COUNT,
)
DSR_LOW = Column(
    "dsr_low", "Standardised rate, lower limit", "The lower confidence limit.", (DSR,), disclosure=Disclosure.OWN_COUNT
)
DSR_HIGH = Column(
    "dsr_high", "Standardised rate, upper limit", "The upper confidence limit.", (DSR,), disclosure=Disclosure.OWN_COUNT
)
UNRELIABLE = Column(
    "unreliable",
    "Unreliable (1 = yes)",
    "1 with fewer than 10 cases, or an interval wider than 160% of the rate.",
    (DSR,),
    int,
    disclosure=Disclosure.OWN_COUNT,
)

SMR = Column(
    "smr",
    "SMR (observed / expected)",
    "Observed over expected cases.",
    (OBSERVED, EXPECTED),
    disclosure=Disclosure.OWN_COUNT,
)
SMR_LOW = Column(
    "smr_low", "SMR, lower limit", "The exact lower confidence limit.", (SMR,), disclosure=Disclosure.OWN_COUNT
)
SMR_HIGH = Column(
    "smr_high", "SMR, upper limit", "The exact upper confidence limit.", (SMR,), disclosure=Disclosure.OWN_COUNT
)
P_HIGH = Column(
    "p_high",
    "p-value for high risk",
    "The chance of this many cases or more at ordinary risk.",
    (SMR,),
    disclosure=Disclosure.OWN_COUNT,
)
P_LOW = Column(
    "p_low",
    "p-value for low risk",
    "The chance of this many cases or fewer at ordinary risk.",
    (SMR,),
    disclosure=Disclosure.OWN_COUNT,
)
P_FDR = Column(
    "p_fdr",
    "p-value allowing for many areas (FDR)",
    "The two-sided p-value, adjusted for the false discovery rate across all areas.",
    (P_HIGH, P_LOW),
    disclosure=Disclosure.ALL_COUNTS,
)

RR = Column(
    "rr",
    "Smoothed relative risk",
    "The best estimate of risk; 1 is the reference.",
    (OBSERVED, EXPECTED),
    disclosure=Disclosure.ALL_COUNTS,
)
RR_SD = Column(
    "rr_sd",
    "Smoothed risk, standard deviation",
    "How uncertain the smoothed risk is.",
    (RR,),
    disclosure=Disclosure.ALL_COUNTS,
)
RR_MEDIAN = Column(
    "rr_median",
    "Smoothed risk, median",
    "The true risk is as likely above this as below.",
    (RR,),
    disclosure=Disclosure.ALL_COUNTS,
)
RR_LOW = Column(
    "rr_low",
    "Smoothed risk, lower limit",
    "The lower end of the interval for the true risk.",
    (RR,),
    disclosure=Disclosure.ALL_COUNTS,
)
RR_HIGH = Column(
    "rr_high",
    "Smoothed risk, upper limit",
    "The upper end of the interval for the true risk.",
    (RR,),
    disclosure=Disclosure.ALL_COUNTS,
)
SHRINKAGE = Column(
    "shrinkage",
    "Shrinkage (0 to 1)",
    "The weight given to other areas: 0 is the raw SMR, 1 ignores it.",
    (RR,),
    disclosure=Disclosure.ALL_COUNTS,
)
RR_RESID = Column(
    "rr_resid",
    "Risk left after covariates",
    "With covariates: smoothed risk over the risk that they predict.",
    (RR,),
    disclosure=Disclosure.ALL_COUNTS,
)
RR_MAX = Column(
    "rr_max",
    "Highest possible risk",
    "With the binomial model: the relative risk if everybody were a case.",
    (RR,),
    disclosure=Disclosure.ALL_COUNTS,
)
RR_RATE = Column(
    "rr_rate",
    "Smoothed rate",
    "With a population at risk: smoothed cases over it, times 'Rate per'. Like the crude rate, not adjusted.",
    (RR, AT_RISK),
    disclosure=Disclosure.ALL_COUNTS,
)
RR_QUANTILES = Column(
    "rr_quant", "Smoothed risk, quantiles", "Thirteen points of the posterior, for Exceedance Probability.", (RR,), str
)
PREDICTED = Column("predicted", "Predicted (1 = yes)", "1 where the area has no count of its own.", (RR,), int)

EXCEED = Column(
    "exceed",
    "Exceedance probability",
    "The probability that risk is above the threshold.",
    (RR, RR_SD),
    disclosure=Disclosure.ALL_COUNTS,
)
EXCEED_AT = Column(
    "exceed_at",
    "Exceedance threshold",
    "The relative risk that the probability refers to.",
    (EXCEED,),
    disclosure=Disclosure.PUBLIC,
)

_COUNTS = (OBSERVED, EXPECTED)
LISA_I = Column("lisa_i", "Local Moran's I", "Positive where an area is like its neighbours.", _COUNTS)
LISA_P = Column("lisa_p", "Local Moran's I, p-value", "Two-sided, from permutations. Not adjusted.", _COUNTS)
GI_Z = Column("gi_z", "Gi* (z-score)", "Positive where the area and its neighbours are high.", _COUNTS)
GI_P = Column("gi_p", "Gi*, p-value", "Always equal to lisa_p: both test the neighbours' sum.", _COUNTS)
LOCAL_FDR = Column(
    "local_fdr", "Cluster p-value allowing for many areas (FDR)", "The p-value that the default classes go by.", _COUNTS
)
HOTSPOT = Column(
    "hotspot",
    "Kind of cluster",
    "High-High, Low-Low, Low-High or High-Low (the area, then its neighbours); with Gi*, Hot spot or Cold spot. "
    "Otherwise Not significant, or No neighbours.",
    _COUNTS,
    str,
)

CLUSTER = Column("cluster", "Cluster number", "1 is the most likely. It need not be significant.", _COUNTS, int)
CLUSTER_KIND = Column(
    "clust_kind",
    "Kind of cluster",
    "'high' or 'low' if significant; 'uneven' if significant only against equal risk everywhere; otherwise 'chance', "
    "or 'none' outside all.",
    (CLUSTER,),
    str,
)
CLUSTER_P = Column(
    "cluster_p", "Cluster's p-value", "Against equal risk everywhere. The verdict is in clust_kind.", (CLUSTER,)
)
CLUSTER_CASES = Column("cluster_n", "Cluster's cases", "In the whole cluster.", (CLUSTER,))
N_POINTS = Column("n_points", "Number of points", "For a scan of points, in place of n_areas.", value_type=int)
MEMBERS = Column("members", "Members", "The names of up to 200 of them.", value_type=str)
MAX_CASES = Column("max_cases", "Most cases in one member", "Protect Small Counts needs it.", (CLUSTER,))
RADIUS = Column("radius", "Radius (m)", "From the cluster's centre to that of its furthest member.")
RELATIVE_RISK = Column("rel_risk", "Relative risk", "Risk inside the cluster over risk outside it.", (CLUSTER,))
LLR = Column("llr", "Log likelihood ratio", "The strength of the evidence, by which clusters are ranked.", (CLUSTER,))
P_GUMBEL = Column(
    "p_gumbel", "Gumbel p-value", "An approximation that can go below the simulations' least.", (CLUSTER,)
)
START_DATE = Column("start_date", "First day", "The cluster's first day.", value_type=datetime.date)
END_DATE = Column("end_date", "Last day", "The cluster's last day.", value_type=datetime.date)
RECURRENCE = Column(
    "recurrence",
    "Recurrence interval (days)",
    "If prospective: the length of a period over p_overdisp, or p_value where that is empty.",
    (CLUSTER,),
    int,
)
CIRCLE_OBSERVED = Column(
    "circle_obs",
    "Cases in the circle",
    "In the circle centred on this area. Empty where a Besag-Newell circle would expect more than its set cases.",
    _COUNTS,
)
CIRCLE_EXPECTED = Column("circle_exp", "Cases expected in the circle", "Scaled to the map's total cases.", _COUNTS)
CIRCLE_P = Column("circle_p", "Circle's p-value, unadjusted", "Often small by chance: do not map it.", _COUNTS)
CIRCLE_ADJUSTED = Column(
    "circle_adj",
    "Circle's p-value allowing for many circles",
    "Against equal risk everywhere. The map goes by p_overdisp, or by this where that is empty.",
    _COUNTS,
)
IN_CIRCLE = Column(
    "in_circle",
    "Place in a significant circle",
    "'Inside, excess' or 'Inside, no excess', by the area's own cases. Otherwise Not significant.",
    _COUNTS,
    str,
)

FROM_AREA = Column("from_area", "From area", "The area whose neighbour this is.", value_type=str)
TO_AREA = Column("to_area", "To area", "The neighbour.", value_type=str)
LINK_LENGTH = Column("link_len", "Distance (m)", "Between the two centres.")
LINK_WEIGHT = Column("link_wt", "Weight", "1, or with inverse distance, the weight relative to the shortest link's.")
MUTUAL = Column(
    "mutual", "Both ways (1 = yes)", "0 where only the first area counts the other as a neighbour.", value_type=int
)
N_LINKS = Column("n_links", "Number of neighbours", "0 for an island.", value_type=int)
LINK_GROUP = Column(
    "link_group", "Connected group", "Areas that links connect share a number; 1 is the largest.", value_type=int
)

MERGED_ID = Column("merged_id", "Merged region", "The region's number.", value_type=int)
N_MERGED = Column("n_merged", "Areas merged", "How many areas the region holds.", value_type=int)
TOO_SMALL = Column("too_small", "Under the minimum (1 = yes)", "1 where no neighbour was left to join.", value_type=int)

SUPPRESSED = Column("suppressed", "Hidden (1 = yes)", "1 where the area's values are hidden.", (OBSERVED,), int)
RR_CLASS = Column(
    "rr_class",
    "Class of smoothed risk",
    "For a hidden area, a broad class where that tells too little to matter.",
    (RR,),
    str,
)

REGION = Column("region", "Region number", "A number for each outline.", value_type=int)
DIRECTION = Column(
    "direction",
    "Direction",
    "'high' or 'low'; at another threshold, such as 2, 'above 2' or 'below 2'.",
    value_type=str,
)
N_AREAS = Column("n_areas", "Number of areas", "How many areas the outline encloses.", value_type=int)

TEST = Column("test", "Test", "The name of the test.", value_type=str)
STATISTIC = Column("statistic", "Statistic", "The value that the test is based on.")
P_VALUE = Column("p_value", "p-value", "How often chance alone gives a value this large.")
P_OVERDISP = Column(
    "p_overdisp",
    "p-value allowing for unequal risks",
    "How often areas of unequal but unrelated risks give a result this strong. Empty if that allowance is off.",
    _COUNTS,
)
MEANING = Column("meaning", "How to read it", "What a small p-value would tell you.", value_type=str)

TERM = Column("term", "Term", "The covariate, or one of its categories.", value_type=str)
ESTIMATE = Column("estimate", "Coefficient", "The change in the outcome, or in log risk, for one unit more.")
STD_ERROR = Column("std_error", "Standard error", "How uncertain the coefficient is.")
PREVALENCE = Column("prevalence", "Modelled prevalence", "A proportion, from 0 to 1.")
PREVALENCE_LOW = Column("prev_low", "Prevalence, lower limit", "The lower end of its interval.", (PREVALENCE,))
PREVALENCE_HIGH = Column("prev_high", "Prevalence, upper limit", "The upper end of its interval.", (PREVALENCE,))
PREVALENCE_ABOVE = Column("prev_above", "Probability above the threshold", "That prevalence exceeds it.", (PREVALENCE,))
ALERT = Column("alert", "Alert number", "1 is the surest.", value_type=int)
CERTAINTY = Column("certainty", "Probability of a rise", "That cases are above the usual, where that is surest.")
ALERT_KIND = Column(
    "alert_kind", "Kind of alert", "'region' for a rise across the whole region, or 'local'.", value_type=str
)
ESTIMATE_LOW = Column("est_low", "Coefficient, lower limit", "The lower end of its 95% interval.")
ESTIMATE_HIGH = Column("est_high", "Coefficient, upper limit", "The upper end of its 95% interval.")
FITTED = Column("fitted", "Fitted value", "What the model gives for the area.", _COUNTS)
FITTED_RR = Column("fitted_rr", "Fitted relative risk", "Fitted over expected cases.", _COUNTS)
RATIO = Column("risk_ratio", "Risk, odds or hazard ratio", "For one unit more, or against the commonest category.")
RATIO_LOW = Column("ratio_low", "Ratio, lower limit", "The lower end of its interval.")
RATIO_HIGH = Column("ratio_high", "Ratio, upper limit", "The upper end of its interval.")
RESIDUAL = Column("residual", "Residual", "How far the area lies above the model's value.", _COUNTS)

NOTE = Column(
    "dm_note", "Why a value is missing", "The reason, for an area that could not be computed as usual.", value_type=str
)
CODE = Column(
    "dm_code", "Code for the reason", "The same reason in every language, for filters and styles.", value_type=str
)

BY_NAME = {column.name: column for column in list(globals().values()) if isinstance(column, Column)}


def find_dependent_columns(replaced: Iterable[Column]) -> set[Column]:
    """Return the columns that are stale once the `replaced` ones have new values."""
    changed = set(replaced)
    stale: set[Column] = set()
    # A column is declared after its sources, so one pass finds them all.
    for column in BY_NAME.values():
        if (changed | stale).intersection(column.sources):
            stale.add(column)
    return stale
