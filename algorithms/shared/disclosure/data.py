"""A layer's publishable columns, before and after disclosure control."""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import Floats, Integers, Mask
from ....core.disclosure.classes import WITHHELD
from ....core.disclosure.suppression import SuppressionRule
from ....core.messages import DataError, ParameterLabel
from ....core.rates.direct import compute_mean_rate
from ....core.rates.total_comparison import TotalComparisonResult, compare_totals
from ....core.smoothing.quantiles import parse_quantiles
from ...framework.data.area_data import SUPPRESSED_CODE, AreaData
from ...framework.data.notes import build_note_columns
from ...framework.data.provenance import Provenance
from ...framework.data.table import Table
from ...framework.definitions import columns
from ...framework.definitions.columns import Disclosure
from ...framework.text import tr
from ..inputs.counts import read_case_counts
from ..inputs.result_columns import FloatColumns, has_columns, read_float_columns, read_labels
from ..styles import styles

_PUBLISHABLE_COLUMNS = [column for column in columns.BY_NAME.values() if column.disclosure is not Disclosure.NEVER]


@dataclass(frozen=True, kw_only=True)
class BaseResultData:
    source: Table
    """Supplies geometry and names. Its other fields are unprotected."""
    provenance: Provenance
    values: FloatColumns
    is_hidden: Mask
    """Suppressed by this plugin, in this run or an earlier one."""
    is_suppressed: Mask
    """Hidden, or suppressed by the provider of the counts."""
    broad_classes: Integers
    """Each area's index into BROAD_CLASSES, or WITHHELD."""
    fitted_counts: tuple[Floats, Floats] | None
    """The observed and expected counts that `values` were fitted to. In public data, hidden counts are imputed."""
    trials: Floats | None
    totals: TotalComparisonResult | None
    """From the true total. If any area is hidden, only its direction and significance may be published."""

    @property
    def overall_rate(self) -> float:
        """The rate on which a map of DSR is centred."""
        return compute_mean_rate(self.values[columns.DSR], self.values.get(columns.AT_RISK))


@dataclass(frozen=True, kw_only=True)
class InternalAreaData(BaseResultData):
    """The analyst's values, which reveal small counts."""

    areas: AreaData

    def read_quantiles(self) -> Floats | None:
        if self.is_hidden.any() or not has_columns(self.areas, columns.RR_QUANTILES):
            return None
        return parse_quantiles(read_labels(self.areas, columns.RR_QUANTILES).at(range(self.is_hidden.size)))


@dataclass(frozen=True, kw_only=True)
class PublicAreaData(BaseResultData):
    """Values that may be published. Only `protect_counts` constructs it."""

    unprotected: InternalAreaData
    """For this package's checks of the user's own fields. Other packages must not read it."""
    requested_rule: SuppressionRule
    rule: SuppressionRule
    """The rule that hid the areas: for a layer that was already protected, the earlier run's."""
    refitted_quantiles: Floats | None
    used_fallback: bool

    def read_quantiles(self) -> Floats | None:
        # The layer's own quantiles were fitted to the hidden counts.
        return self.refitted_quantiles if self.is_hidden.any() else self.unprotected.read_quantiles()

    def describe_suppression(self) -> list[str]:
        lines = [
            tr(
                "Counts of {lowest} to {highest} are hidden. Areas hidden: {count:,}.",
                lowest=self.rule.lowest,
                highest=self.rule.highest,
                count=self.is_hidden.sum(),
            )
        ]
        if self.is_hidden.any():
            lines.append(tr("Others are hidden too wherever a small count could be found by subtraction."))
        if count := np.count_nonzero(self.broad_classes != WITHHELD):
            lines.append(tr("Of these, {count:,} still {count:shows|show} a broad class of risk.", count=count))
        if self.is_hidden.any() and columns.RR in self.values:
            lines.append(tr("Smoothing used stand-ins for the hidden counts, so that no estimate can reveal them."))
        if self.used_fallback:
            lines.append(
                tr(
                    "BYM2 could not be fitted to the stand-ins, so global empirical Bayes was used for them.",
                    refit_used_fallback=True,
                )
            )
        return lines


def read_internal_data(table: Table, observed_field: str) -> InternalAreaData:
    fields = {column: field for column in _PUBLISHABLE_COLUMNS if (field := table.find_field(column.name))}
    if fields.pop(columns.OBSERVED, observed_field) != observed_field and fields:
        raise DataError(
            "The results in '{layer}' come from its field 'observed', and would give those counts away. "
            "Choose that field for {parameter}, or run the analysis again on {observed}.",
            layer=table.name,
            parameter=ParameterLabel("OBSERVED"),
        )
    _reject_outlines(AreaData.from_table(table))
    table.prefetch(observed_field, *fields.values())
    observed = read_case_counts(table, observed_field, "observed")
    return build_internal_data(AreaData.from_table(table, {columns.OBSERVED: observed}))


def build_internal_data(areas: AreaData) -> InternalAreaData:
    """`areas.provenance` must have an entry for every analysis so far, because the disclosure checks read them."""
    if areas.provenance.run_metadata:
        raise ValueError(
            f"areas.provenance has run_metadata without a history entry: {list(areas.provenance.run_metadata)}."
        )
    _reject_outlines(areas)
    values = read_float_columns(areas, _PUBLISHABLE_COLUMNS)
    if has_columns(areas, columns.PREDICTED):
        values |= {
            column: mask_predictions(cells, values)
            for column, cells in values.items()
            if column.disclosure is Disclosure.ALL_COUNTS
        }
    observed = values[columns.OBSERVED]
    is_hidden, broad_classes = _read_earlier_suppression(areas, observed)
    reason_codes = np.array(build_note_columns(areas, keep_source_notes=True)[columns.CODE], object)
    is_binomial = columns.RR_MAX in values or (
        columns.RR not in values and areas.provenance.get_settings("smr").get("model") == "binomial"
    )
    trials = values.get(columns.AT_RISK) if is_binomial else None
    counts = (observed, values[columns.EXPECTED]) if columns.EXPECTED in values and not is_hidden.any() else None
    return InternalAreaData(
        areas=areas,
        source=areas.source,
        provenance=areas.provenance,
        values=values,
        is_hidden=is_hidden,
        is_suppressed=is_hidden | (reason_codes == SUPPRESSED_CODE),
        broad_classes=broad_classes,
        fitted_counts=counts,
        trials=trials,
        totals=compare_totals(*counts, trials) if counts else None,
    )


def mask_predictions(estimates: Floats, values: FloatColumns) -> Floats:
    """Return NaN for the areas without a count in `values`, whose predictions could be mistaken for estimates."""
    return np.where(np.isnan(values[columns.OBSERVED] + values.get(columns.EXPECTED, 0)), np.nan, estimates)


def _reject_outlines(areas: AreaData) -> None:
    if has_columns(areas, columns.N_AREAS):
        raise DataError(
            "'{layer}' holds outlines, whose very shapes can tell how many cases a small area has. Choose the layer "
            "of areas that they came from: Protect Small Counts draws safe outlines from it.",
            layer=areas.source.name,
            field=columns.N_AREAS.name,
        )


def _read_earlier_suppression(areas: AreaData, observed: Floats) -> tuple[Mask, Integers]:
    """Return the hidden areas and broad classes of a protected layer. A flag beside a known count is ignored."""
    is_hidden, broad_classes = np.zeros(observed.size, bool), np.full(observed.size, WITHHELD)
    if has_columns(areas, columns.SUPPRESSED):
        is_hidden = read_labels(areas, columns.SUPPRESSED).among(["1"]) & np.isnan(observed)
    if has_columns(areas, columns.RR_CLASS):
        labels = read_labels(areas, columns.RR_CLASS)
        for index, name in enumerate(styles.BROAD_CLASSES):
            broad_classes[is_hidden & labels.among([name])] = index
    return is_hidden, broad_classes
