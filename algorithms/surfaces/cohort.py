"""The tool Cohort Risk."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qgis.core import Qgis

from ...core.feedback import Feedback
from ...core.messages import DataError, Message
from ..framework.data.result import OutputValue, ToolResult
from ..framework.definitions import groups
from ..framework.definitions.outputs import NumberOutput
from ..framework.definitions.parameters import Declaration, FieldListParameter, FieldParameter, SourceParameter
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters import common
from ..shared.parameters.coefficients import COEFFICIENTS
from . import parameters

if TYPE_CHECKING:
    from ...core.arrays import Floats, Integers, Mask
    from ...core.surfaces.cohort import FollowUpData
    from ..framework.data.table import Table
    from .grid import SurfaceGrid

_MAX_ROW_COUNT = 250_000
_MIN_SERIAL_DATE = 20_000


@dataclass(frozen=True, kw_only=True)
class CohortInputs:
    follow_ups: FollowUpData
    grid: SurfaceGrid


class CohortRiskTool(Tool[CohortInputs]):
    """Finds what raises the rate of infection in people who are tested again and again, and maps the risk that is left.

    Give it a row for each follow-up, at the person's home, that says whether they were infected since the one before.
    It need not be known when, or how often. Covariates may change from one follow-up to the next.

    A hazard ratio of 1.5 means that infections come half as fast again. The model allows for some people, and some
    places, being at higher risk for reasons that were not measured.

    The map is the risk of a place after the covariates, compared with the average home. If a yes is seldom
    followed by a no, infection is taken to be for life, and the rows after it are left out.
    """

    tool_id, title, toolbox_group = "cohortrisk", "Cohort Risk", groups.SURFACES
    keywords = (
        "longitudinal, seroconversion, interval-censored, hazard ratio, complementary log-log, frailty, follow-up"
    )

    rows = SourceParameter(
        "INPUT", "Follow-ups", "A point at the home for each.", Qgis.ProcessingSourceType.VectorPoint
    )
    person = FieldParameter("PERSON", "Person", "A code that is the same in all of one person's rows.", rows, "person")
    infected = FieldParameter("INFECTED", "Infected", "1 or yes, if infected since the visit before.", rows, "infected")
    end = FieldParameter(
        "END", "Time of the follow-up", "A date, or a number such as months into the study.", rows, "end"
    )
    start = FieldParameter(
        "START",
        "Time of the visit before",
        "If you choose none, it is the person's row before, and their first row only marks the start.",
        rows,
        "start",
        optional=True,
    )
    covariates = FieldListParameter(
        "COVARIATES", "Covariates", "Numbers, or categories written as words.", rows, optional=True
    )
    region = parameters.REGION
    cell_size = parameters.CELL_SIZE
    threshold = parameters.THRESHOLD
    confidence = common.CONFIDENCE
    date_order = common.DATE_ORDER
    output = parameters.RISK
    exceedance = parameters.EXCEEDANCE
    coefficients = COEFFICIENTS
    person_sd = NumberOutput(
        "PERSON_SD",
        "Variation between people",
        "The standard deviation of their own log hazard. 0 without repeated visits.",
    )

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> CohortInputs:
        import numpy as np

        from ...core.arrays import raise_for_rows
        from ...core.surfaces.cohort import FollowUpData, find_persistent_infections, get_previous_times
        from ..shared.inputs.case_control import read_cases
        from ..shared.inputs.covariates import read_covariates
        from .projected_layer import ProjectedLayer

        table, date_order = arguments[self.rows], arguments[self.date_order]
        if table.row_count > _MAX_ROW_COUNT:
            raise DataError(
                "'{layer}' has {count:,} follow-ups, but this tool takes up to {maximum:,}. Work on one region at a "
                "time.",
                layer=table.name,
                count=table.row_count,
                maximum=_MAX_ROW_COUNT,
            )
        infected = read_cases(table, arguments[self.infected])
        persons = table.read_labels(arguments[self.person]).tidied()
        raise_for_rows(
            (infected != 0) & (infected != 1) & ~np.isnan(infected),
            "{infected} must be 0 or 1, or no or yes, but is not in {areas}.",
        )
        end = _read_times(table, arguments[self.end], date_order, feedback)
        if start_field := arguments[self.start]:
            start = _read_times(table, start_field, date_order, feedback)
        else:
            start = get_previous_times(persons.codes, end)
        _validate_periods(persons.codes, start, end, ~table.read_labels(arguments[self.person]).among([""]))
        covariates = read_covariates(table, arguments[self.covariates], feedback)
        layer = ProjectedLayer(table, arguments.get_optional_table(self.region), feedback)
        is_persistent = find_persistent_infections(persons.codes, end, infected)
        is_usable = layer.select_rows(
            {
                Message("Person unknown"): persons.among([""]),
                Message("No visit before, or time unknown"): np.isnan(end - start),
                Message("Result unknown"): np.isnan(infected),
                Message("Already infected, since a yes is seldom followed by a no"): is_persistent,
                Message("Covariate unknown"): np.isnan(sum(covariates.values(), np.zeros(table.row_count))),
            }
        )
        follow_ups = FollowUpData(
            infected=infected[is_usable],
            duration=(end - start)[is_usable],
            person_indices=persons.codes[is_usable],
            x=layer.x[is_usable],
            y=layer.y[is_usable],
            covariates={name: values[is_usable] for name, values in covariates.items()},
        )
        grid = layer.build_grid(is_usable, arguments[self.cell_size], side_count=48, max_cell_count=130**2)
        return CohortInputs(follow_ups=follow_ups, grid=grid)

    def compute_result(self, inputs: CohortInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.surfaces.cohort import fit_cohort_surface
        from ..shared.reports.effects import HAZARD, build_coefficient_layer, describe_effects
        from .posterior_rasters import build_posterior_rasters

        confidence_level = arguments[self.confidence]
        fit = fit_cohort_surface(inputs.follow_ups, inputs.grid.lattice, feedback)
        risk, exceedance, surface_summary = build_posterior_rasters(
            fit.surface, inputs.grid, arguments[self.threshold], confidence_level, feedback
        )
        outputs: dict[Declaration, OutputValue] = {
            self.output: risk,
            self.exceedance: exceedance,
            self.coefficients: build_coefficient_layer(fit.effects, confidence_level),
            self.person_sd: fit.person_sd,
        }
        totals = Message(
            "Follow-ups used: {follow_up_count:,}, with {count:,.0f} {count:infection|infections}.",
            follow_up_count=inputs.follow_ups.infected.size,
            count=inputs.follow_ups.infected.sum(),
        )
        effects = describe_effects(fit.effects, confidence_level, HAZARD)
        return ToolResult(outputs, summary=[totals, *effects, *surface_summary], run_metadata=inputs.grid.run_metadata)


def _read_times(table: Table, field: str, date_order: int, feedback: Feedback) -> Floats:
    """Numbers up to `_MIN_SERIAL_DATE` are times in the user's own unit. Other values are dates, returned as days."""
    import numpy as np

    from ...core.scan.periods import ONE_DAY
    from ..shared.inputs.dates import read_date_field

    texts = [text for text in table.read_labels(field).names if any(map(str.isdecimal, text))]
    are_numbers = all(re.fullmatch(r"\s*-?\d+([.,]\d+)?\s*", text) for text in texts)
    if are_numbers and not ((numbers := table.read_numbers(field)) > _MIN_SERIAL_DATE).any():
        return numbers
    return (read_date_field(table, field, date_order, feedback).on_calendar - np.datetime64(0, "D")) / ONE_DAY


def _validate_periods(person_indices: Integers, start: Floats, end: Floats, has_person: Mask) -> None:
    from ...core.arrays import raise_for_rows
    from ...core.surfaces.cohort import find_overlapping_periods

    raise_for_rows(
        has_person & (end <= start),
        "The follow-up time {end} is not after the visit before it in {areas}. Correct the times, or remove repeated "
        "rows.",
    )
    raise_for_rows(
        has_person & find_overlapping_periods(person_indices, start, end),
        "A person's periods overlap in {areas}. Each {start} must be the visit before, not the first visit.",
    )
