"""The tool Local EB Smoothing."""

from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput
from ..shared.parameters import common, smoothing
from ..shared.parameters.neighbours import NEIGHBOURS
from .smoothing_tool import SmoothingTool


class LocalEbTool(SmoothingTool):
    """Gives each area a steadier estimate of its relative risk, by pulling it towards its neighbours.

    Use it where risk varies gradually across the map. The estimate is GeoDa's spatial empirical Bayes rate, as a
    relative risk. Run Expected Counts first.

    Smoothing makes neighbours alike, so even pure chance gives patches of colour, and more so where cases are few. Do
    not read a patch as a cluster: run Exceedance Probability next, whose probabilities allow for this.

    An island, or an area with no case in it or next door, is smoothed towards the whole map and gets a note. Every
    neighbour counts by its expected cases alone, so inverse distance acts as a distance band.
    """

    tool_id, title, toolbox_group = "localeb", "Local EB Smoothing", groups.SMOOTHING
    keywords = "spatial empirical Bayes, Marshall, GeoDa, neighbours, neighbors, relative risk, small numbers"

    count_fields = common.COUNT_FIELDS
    neighbours = NEIGHBOURS
    confidence = common.CONFIDENCE
    count_model = common.COUNT_MODEL
    rate_per = common.PER
    output = LayerOutput(
        "OUTPUT",
        "Locally smoothed risk",
        "The areas, coloured by smoothed relative risk.",
        (*smoothing.RISK_COLUMNS, columns.RR_MAX, columns.RR_RATE),
    )
    has_report = False
