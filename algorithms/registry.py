"""The tools that the provider registers, in the order of the manual."""

from typing import Any

from .clusters.besag_newell import BesagNewellTool
from .clusters.case_control_tests import CaseControlTestsTool
from .clusters.cluster_tests import ClusterTestsTool
from .clusters.hotspots import LocalClustersTool
from .clusters.moran import MoranTool
from .clusters.scan import SpatialScanTool
from .clusters.show_neighbours import ShowNeighboursTool
from .clusters.space_time_scan import SpaceTimeScanTool
from .clusters.space_time_tests import SpaceTimeTestsTool
from .framework.runner.tool import Tool
from .prepare.count_cases import CountCasesTool
from .prepare.expected_counts import ExpectedCountsTool
from .prepare.import_counts import ImportCountsTool
from .prepare.merge_areas import MergeAreasTool
from .publish.apply_style import ApplyStyleTool
from .publish.dissolve_significant import DissolveSignificantTool
from .publish.protect_counts import ProtectCountsTool
from .publish.report import MapReportTool
from .rates.direct_rates import DirectRatesTool
from .rates.overdispersion import OverdispersionTool
from .rates.smr import SmrTool
from .regression.count_regression import CountRegressionTool
from .regression.spatial_regression import SpatialRegressionTool
from .smoothing.bym2 import Bym2Tool
from .smoothing.exceedance import ExceedanceTool
from .smoothing.global_eb import GlobalEbTool
from .smoothing.local_eb import LocalEbTool
from .start.load_sample import LoadSampleTool
from .start.make_map import MakeMapTool
from .surfaces.aggregation_check import AggregationCheckTool
from .surfaces.cohort import CohortRiskTool
from .surfaces.distance_map import DistanceMapTool
from .surfaces.intensity import IntensitySurfaceTool
from .surfaces.kernel_risk import KernelRiskTool
from .surfaces.prevalence import PrevalenceSurfaceTool
from .surfaces.surveillance import SurveillanceTool

TOOLS: tuple[type[Tool[Any]], ...] = (
    MakeMapTool,
    ImportCountsTool,
    CountCasesTool,
    ExpectedCountsTool,
    MergeAreasTool,
    DirectRatesTool,
    SmrTool,
    OverdispersionTool,
    GlobalEbTool,
    LocalEbTool,
    Bym2Tool,
    ExceedanceTool,
    ShowNeighboursTool,
    MoranTool,
    LocalClustersTool,
    SpatialScanTool,
    SpaceTimeScanTool,
    ClusterTestsTool,
    BesagNewellTool,
    CaseControlTestsTool,
    SpaceTimeTestsTool,
    CountRegressionTool,
    SpatialRegressionTool,
    DistanceMapTool,
    KernelRiskTool,
    PrevalenceSurfaceTool,
    IntensitySurfaceTool,
    SurveillanceTool,
    CohortRiskTool,
    AggregationCheckTool,
    DissolveSignificantTool,
    ProtectCountsTool,
    MapReportTool,
    ApplyStyleTool,
    LoadSampleTool,
)
