"""The parameters and output columns that the smoothing tools share with Make a Disease Map."""

from ...framework.definitions import columns
from ...framework.definitions.parameters import BooleanParameter, FieldListParameter, NumberParameter
from .common import AREAS_WITH_COUNTS

RISK_COLUMNS = (columns.RR, columns.RR_SD, columns.RR_MEDIAN, columns.RR_LOW, columns.RR_HIGH, columns.SHRINKAGE)

COVARIATES = FieldListParameter(
    "COVARIATES",
    "Covariates that predict risk",
    "Numeric fields, such as a poverty rate. The smoothed risk includes their effect.",
    source=AREAS_WITH_COUNTS,
    optional=True,
)
THRESHOLD = NumberParameter(
    "THRESHOLD",
    "Relative risk to exceed",
    "1 is the reference rate, 1.5 is half as high again, and 2 is double.",
    default=1.0,
    minimum=0.0001,
    maximum=10_000,
)
FALLBACK = BooleanParameter(
    "FALLBACK",
    "Use Global EB if this model cannot be fitted",
    "Otherwise the run stops: with under 10 cases in all, on a very large map, or if the fit does not converge.",
)
