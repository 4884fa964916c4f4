"""The tool Prevalence Surface."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import DataError, Message, ParameterLabel
from ..framework.data.area_data import AreaData, ColumnValues
from ..framework.data.result import AreaLayer, OutputValue, ToolResult
from ..framework.definitions import columns, groups
from ..framework.definitions.outputs import LayerOutput, RasterOutput
from ..framework.definitions.parameters import (
    BooleanParameter,
    Declaration,
    FieldListParameter,
    FieldParameter,
    NumberParameter,
    RasterParameter,
    SourceParameter,
)
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..framework.text import tr
from ..shared.parameters import common
from ..shared.parameters.coefficients import COEFFICIENTS
from ..shared.styles import styles
from . import parameters

if TYPE_CHECKING:
    from ...core.arrays import Floats, Mask
    from ...core.surfaces.prevalence import PrevalenceModel, SurveyData
    from ..framework.data.table import Table
    from .grid import SurfaceGrid

_SITE_COLUMNS = (columns.PREVALENCE, columns.PREVALENCE_LOW, columns.PREVALENCE_HIGH, columns.PREVALENCE_ABOVE)
_MAX_EXACT_CELL_COUNT, _MAX_LATTICE_CELL_COUNT = 512**2, 210**2
_MIN_SITE_SIZE = 10


@dataclass(frozen=True, kw_only=True)
class PrevalenceInputs:
    surveys: SurveyData
    is_usable: Mask
    """The rows of the layer that `surveys` holds."""
    grid: SurfaceGrid
    covariate_images: dict[str, Floats]


class PrevalenceSurfaceTool(Tool[PrevalenceInputs]):
    """Maps prevalence between survey sites, from how many were tested and how many were positive at each.

    The first map is the best estimate. The second shows how sure it is that prevalence is above your threshold, such as
    the level at which treatment starts. Decide from the second: where it is pale, survey more.

    Far from any survey the estimate returns to the average, and further still the map is blank. The sites must not have
    been chosen for having the disease.

    Covariates such as elevation can sharpen the map. Rasters are best. A field is known only at the sites, so it is
    interpolated between them.
    """

    tool_id, title, toolbox_group = "prevalencesurface", "Prevalence Surface", groups.SURFACES
    keywords = "model-based geostatistics, kriging, binomial, survey, PrevMap, malaria, exceedance, interpolation"

    sites = SourceParameter(
        "INPUT", "Surveys", "A point for each village or school.", Qgis.ProcessingSourceType.VectorPoint
    )
    tested = FieldParameter("TESTED", "People tested", "At each site.", sites, "tested")
    positive = FieldParameter("POSITIVE", "People positive", "A count, not a percentage.", sites, "positive")
    threshold = NumberParameter("THRESHOLD", "Prevalence to exceed", "A proportion: 0.2 is 20%.", 0.2, 0.0001, 0.9999)
    rasters = RasterParameter(
        "RASTERS", "Covariate rasters", "In any CRS. The map is blank where one has no data.", allows_multiple=True
    )
    covariates = FieldListParameter(
        "COVARIATES", "Covariate fields", "Numbers, or categories written as words.", sites, optional=True
    )
    region = parameters.REGION
    cell_size = parameters.CELL_SIZE
    nugget = BooleanParameter(
        "NUGGET",
        "Sites also differ for reasons of their own",
        "Tick it if villages side by side differ more than their numbers tested explain.",
    )
    confidence = common.CONFIDENCE
    output = RasterOutput(
        "OUTPUT", "Prevalence", "Bands: prevalence, prevalence_low, prevalence_high, and exceed, each from 0 to 1."
    )
    exceedance = parameters.EXCEEDANCE
    site_estimates = LayerOutput(
        "SITES",
        "Prevalence at the sites",
        "The surveys, with the model's values. It holds their own counts, so it is not for publication.",
        _SITE_COLUMNS,
        optional=True,
        create_by_default=False,
    )
    coefficients = replace(COEFFICIENTS, create_by_default=False)

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> PrevalenceInputs:
        import numpy as np

        from ...core.surfaces.prevalence import SurveyData
        from ..shared.inputs.covariates import read_covariates
        from .projected_layer import ProjectedLayer
        from .raster_input import read_raster

        table = arguments[self.sites]
        tested, positive = _read_test_counts(table, arguments[self.tested], arguments[self.positive])
        covariates = read_covariates(table, arguments[self.covariates], feedback)
        layer = ProjectedLayer(table, arguments.get_optional_table(self.region), feedback)
        is_usable = layer.select_rows(
            {
                Message("Nobody tested, or a count unknown"): ~(tested > 0) | np.isnan(positive),
                Message("Covariate unknown"): np.isnan(sum(covariates.values(), np.zeros(table.row_count))),
            }
        )
        points = np.column_stack([layer.x, layer.y])
        surveys = SurveyData(points=points, tested=tested, positive=positive, covariates=covariates)
        is_exact = surveys.select(is_usable).has_few_large_sites
        max_cell_count = _MAX_EXACT_CELL_COUNT if is_exact else _MAX_LATTICE_CELL_COUNT
        grid = layer.build_grid(is_usable, arguments[self.cell_size], side_count=150, max_cell_count=max_cell_count)

        images: dict[str, Floats] = {}
        for number, raster in enumerate(arguments[self.rasters], 1):
            name = raster.name
            if name in covariates | images:
                name = tr("{name} (raster {number})", name=name, number=number)
            images[name] = read_raster(raster, layer, grid.lattice, "bilinear")
        cell_indices = grid.lattice.locate_cells(layer.x, layer.y)
        sampled = {name: np.append(image, np.nan)[cell_indices] for name, image in images.items()}
        has_no_data = is_usable & np.isnan(sum(sampled.values(), np.zeros(table.row_count)))
        if has_no_data.any():
            feedback.log_warning(
                Message("Surveys left out, because a raster has no data there: {count:,}.", count=has_no_data.sum())
            )
        is_usable &= ~has_no_data
        surveys = replace(surveys, covariates=covariates | sampled).select(is_usable)
        return PrevalenceInputs(surveys=surveys, is_usable=is_usable, grid=grid, covariate_images=images)

    def compute_result(self, inputs: PrevalenceInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.surfaces.prevalence import PrevalenceModel
        from ..shared.reports.effects import ODDS, build_coefficient_layer, describe_effects
        from .posterior_rasters import build_posterior_rasters

        grid, threshold, confidence_level = inputs.grid, arguments[self.threshold], arguments[self.confidence]
        model = PrevalenceModel(
            inputs.surveys, grid.lattice, nugget=arguments[self.nugget], feedback=feedback.create_subtask(0, 0.8)
        )
        surface = model.predict_surface(inputs.covariate_images, feedback.create_subtask(0.8, 1))
        site_layer = None
        if arguments.is_requested(self.site_estimates):
            site_columns = _predict_sites(model, inputs, threshold, confidence_level)
            sites = AreaData.from_table(arguments[self.sites]).add_columns(site_columns)
            site_layer = AreaLayer(sites, styles.build_prevalence_style())
        prevalence, exceedance, summary = build_posterior_rasters(
            surface, grid, threshold, confidence_level, feedback, is_prevalence=True
        )
        outputs: dict[Declaration, OutputValue] = {
            self.output: prevalence,
            self.exceedance: exceedance,
            self.site_estimates: site_layer,
            self.coefficients: build_coefficient_layer(model.effects, confidence_level),
        }
        effects = describe_effects(model.effects, confidence_level, ODDS)
        return ToolResult(outputs, summary=[*effects, *summary], run_metadata=grid.run_metadata)


def _read_test_counts(table: Table, tested_field: str, positive_field: str) -> tuple[Floats, Floats]:
    from ...core.arrays import raise_for_rows
    from ...core.rates.count_validation import FieldValues
    from ...core.stats.counts import validate_counts
    from ..shared.inputs.case_control import read_cases

    tested = validate_counts(table.read_counts(tested_field), "tested")
    positive = read_cases(table, positive_field, FieldValues(tested_field, tested))
    raise_for_rows(
        positive > tested, "{positive} is more than {tested} in {areas}. Correct the counts, or swap the fields."
    )
    if (positive % 1 > 1e-6).mean() > 0.5 and (positive <= 1).all():
        raise DataError(
            "{positive} holds proportions. For {parameter}, choose the field that counts the people who were positive.",
            parameter=ParameterLabel("POSITIVE"),
        )
    return tested, positive


def _predict_sites(
    model: PrevalenceModel, inputs: PrevalenceInputs, threshold: float, confidence_level: float
) -> ColumnValues:
    import numpy as np
    from scipy.special import expit, logit

    from ...core.arrays import expand_to_all_rows

    if np.median(inputs.surveys.tested) < _MIN_SITE_SIZE:
        raise DataError(
            "The rows are people or households, so {parameter} would show their homes. Skip it.",
            parameter=ParameterLabel("SITES"),
        )
    predictor = model.predict(inputs.surveys.points, inputs.surveys.covariates)
    limits = expit(predictor.compute_limits(confidence_level))
    estimates = (predictor.compute_mean(expit), *limits, predictor.compute_exceedance(logit(threshold)))
    return {column: expand_to_all_rows(values, inputs.is_usable) for column, values in zip(_SITE_COLUMNS, estimates)}
