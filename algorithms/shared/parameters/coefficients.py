"""The output of the tools whose coefficients are on a log scale."""

from qgis.core import Qgis

from ...framework.definitions import columns
from ...framework.definitions.outputs import LayerOutput

COEFFICIENTS = LayerOutput(
    "COEFFICIENTS",
    "Coefficients",
    "A row for each term.",
    (
        columns.TERM,
        columns.ESTIMATE,
        columns.STD_ERROR,
        columns.RATIO,
        columns.RATIO_LOW,
        columns.RATIO_HIGH,
        columns.P_VALUE,
    ),
    Qgis.ProcessingSourceType.Vector,
    optional=True,
)
