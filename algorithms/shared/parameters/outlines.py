"""The parameters that select the areas to outline."""

from dataclasses import dataclass

from qgis.core import Qgis

from ...framework.definitions.parameters import (
    EnumParameter,
    FieldParameter,
    NumberParameter,
    ParameterSet,
    SourceParameter,
)

# The options of CRITERION, and of DIRECTION.
AUTOMATIC, EXCEEDANCE, UNADJUSTED_P, FDR, LOCAL_CLUSTERS = range(5)
HIGH, LOW, BOTH = range(3)
DEFAULT_LEVEL = 0.95

AREAS_WITH_PROBABILITIES = SourceParameter(
    "INPUT",
    "Areas with probabilities",
    "The output of Exceedance Probability, SMR + Probability Map or Local Clusters.",
    Qgis.ProcessingSourceType.VectorPolygon,
)
CRITERION = EnumParameter(
    "EVIDENCE",
    "Evidence",
    "What decides whether an area is outlined. FDR-adjusted p-values allow for the number of areas tested.",
    (
        "Exceedance if the layer has it, else FDR-adjusted p-values",
        "Exceedance probability",
        "Unadjusted p-values (outlines many areas by chance)",
        "FDR-adjusted p-values",
        "Local clusters, as that tool classed them",
    ),
)
DIRECTION = EnumParameter(
    "DIRECTION",
    "Areas to outline",
    "With exceedance, high and low mean above and below its threshold.",
    ("High risk", "Low risk", "Both"),
)
LEVEL = NumberParameter(
    "LEVEL",
    "Level of certainty",
    "0.95 asks for an exceedance probability over 0.95, or a p-value under 0.05. Local clusters keep their own level.",
    default=DEFAULT_LEVEL,
    minimum=0.5,
    maximum=0.9999,
)
FIELD = FieldParameter(
    "FIELD",
    "Field with the evidence",
    "Only for a probability or p-value in a field of another name. Say which it is under 'Evidence'.",
    source=AREAS_WITH_PROBABILITIES,
    optional=True,
    advanced=True,
)


@dataclass(frozen=True, kw_only=True)
class OutlineSettings:
    criterion: int = AUTOMATIC
    direction: int = HIGH
    level: float = DEFAULT_LEVEL
    field: str = ""


OUTLINES = ParameterSet(OutlineSettings, criterion=CRITERION, direction=DIRECTION, level=LEVEL, field=FIELD)
