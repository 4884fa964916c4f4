"""Disclosure control: suppresses small counts, and recomputes every value that depends on them."""

import numpy as np
from qgis.PyQt.QtCore import QMetaType

from ....core.arrays import Floats, Integers, round_to_significant_digits
from ....core.disclosure.classes import shown_classes
from ....core.disclosure.disclosive_fields import find_disclosive_covariate
from ....core.disclosure.group_rates import come_from_groups, is_balanced
from ....core.disclosure.imputation import impute_suppressed_counts, pool_suppressed_counts
from ....core.disclosure.suppression import SuppressionMask, SuppressionRule, select_suppressed_areas
from ....core.feedback import Feedback
from ....core.messages import DataError, Message, ParameterLabel, label_rows
from ....core.rates.total_comparison import compare_totals
from ....core.smoothing.result import Bym2Result, SmoothingResult
from ...framework.definitions import columns
from ...framework.definitions.columns import Column, Disclosure
from ...framework.readers.feature_table import convert_to_floats
from ..analyses.smoothers import BYM2, SmoothingModel
from ..inputs.result_columns import FloatColumns
from ..inputs.significance import compute_default_significance
from ..parameters.disclosure import RULE, DisclosureSettings, restore_rule
from ..styles import styles
from .data import InternalAreaData, PublicAreaData
from .refit import Refitter, restore_smoothing_model

_LABEL_TYPES = (QMetaType.Type.QString, QMetaType.Type.Int, QMetaType.Type.LongLong)
# Further digits of a standardised value could disclose the counts in its strata.
_SIGNIFICANT_DIGIT_COUNT = 4


def protect_counts(
    data: InternalAreaData, settings: DisclosureSettings, feedback: Feedback, model: SmoothingModel | None = None
) -> PublicAreaData:
    """`model` is the one that smoothed `data`. By default it is restored from the history, and verified."""
    observed, max_counts, rule = data.values[columns.OBSERVED], _compute_max_counts(data.values), settings.rule
    _reject_individual_points(data)
    size = data.values.get(columns.AT_RISK, data.values.get(columns.EXPECTED, np.zeros(observed.size)))
    mask = select_suppressed_areas(observed, size, rule, max_counts)
    if data.is_hidden.any():
        if mask.all.any():
            raise DataError(
                "'{layer}' was protected under a rule that hides less. Choose that rule for {parameter}, or the layer "
                "it came from.",
                layer=data.source.name,
                parameter=ParameterLabel(RULE.name),
            )
        rule = restore_rule(data.provenance) or rule

    values, fitted_counts, totals, broad_classes = data.values, data.fitted_counts, data.totals, data.broad_classes
    fit, used_fallback = None, False
    if mask.all.any():
        _reject_group_rates(data)
        values = {column: cells for column, cells in values.items() if column.disclosure is not Disclosure.ALL_COUNTS}
        fitted_counts = totals = None
        if data.fitted_counts and not np.isnan(observed[~mask.all]).all():
            expected = values[columns.EXPECTED]
            model = model or restore_smoothing_model(data, settings.gal_path, feedback)
            _reject_disclosive_covariates(data, model, mask)
            refitter = Refitter(data, model, feedback)
            imputed = impute_suppressed_counts(observed, expected, max_counts, mask, rule, refitter.fit_approximately)
            refitted, fit = refitter.compute_columns(imputed)
            values, fitted_counts = values | refitted, (imputed, expected)
            totals = compare_totals(pool_suppressed_counts(observed, expected, mask), expected, data.trials)
            used_fallback = model.smoother is BYM2 and not isinstance(fit, Bym2Result)
            if fit and not settings.is_strict and not mask.secondary.any():
                broad_classes = broad_classes.copy()
                broad_classes[mask.primary] = _compute_broad_classes(data.values, fit, mask, rule)

    missing = np.full(observed.size, np.nan)
    public = PublicAreaData(
        unprotected=data,
        source=data.source,
        provenance=data.provenance,
        values={column: _mask_and_round(column, values.get(column, missing), mask) for column in data.values},
        is_hidden=data.is_hidden | mask.all,
        is_suppressed=data.is_suppressed | mask.all,
        broad_classes=broad_classes,
        fitted_counts=fitted_counts,
        trials=data.trials,
        totals=totals,
        requested_rule=settings.rule,
        rule=rule,
        refitted_quantiles=fit.quantiles if isinstance(fit, Bym2Result) else None,
        used_fallback=used_fallback,
    )
    _log_warnings(public, feedback)
    return public


def _mask_and_round(column: Column, values: Floats, mask: SuppressionMask) -> Floats:
    if column.disclosure is Disclosure.PUBLIC:
        return values
    values = np.where(mask.all, np.nan, values)
    is_exact = column in (columns.OBSERVED, columns.UNRELIABLE)
    return values if is_exact else round_to_significant_digits(values, _SIGNIFICANT_DIGIT_COUNT)


def _compute_max_counts(values: FloatColumns) -> Floats:
    """Return the population at risk, or infinity where it is unknown or if a person can be several cases."""
    observed = values[columns.OBSERVED]
    at_risk = values.get(columns.AT_RISK, np.full(observed.size, np.nan))
    return np.full(observed.size, np.inf) if (observed > at_risk).any() else np.nan_to_num(at_risk, nan=np.inf)


def _compute_broad_classes(
    values: FloatColumns, fit: SmoothingResult, mask: SuppressionMask, rule: SuppressionRule
) -> Integers:
    small_counts = np.arange(rule.lowest, rule.highest + 1, dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        risks = fit.compute_rr_at_counts(mask.primary, small_counts, values[columns.EXPECTED])
    observed, max_counts = values[columns.OBSERVED][mask.primary], _compute_max_counts(values)[mask.primary]
    return shown_classes(observed, risks, max_counts, styles.BROAD_BREAKS, rule)


def _reject_individual_points(data: InternalAreaData) -> None:
    source, observed = data.source, data.values[columns.OBSERVED]
    if source.has_geometry and not source.has_polygons and np.isin(observed[~np.isnan(observed)], (0, 1)).all():
        raise DataError(
            "The points in '{layer}' seem to be single people, and hiding a count would show who is a case. Run Count "
            "Cases in Areas first.",
            layer=source.name,
        )


def _reject_group_rates(data: InternalAreaData) -> None:
    """Expected counts from each region's own rate disclose the region's total, and so allow differencing."""
    source, values, settings = data.source, data.values, data.provenance.get_expected_counts_settings()
    has_group_rates = settings.get("strata split the areas") and "REFERENCE" not in settings
    if _has_internal_rates_of_unknown_origin(data):
        source.prefetch(*source.fields.names())
        numbers = [convert_to_floats(source.read_values(field.name())) for field in source.fields if field.isNumeric()]
        # These may be in memory only.
        numbers += [cells for column, cells in values.items() if column in data.areas.computed_columns]
        labels = [source.read_labels(field.name()) for field in source.fields if field.type() in _LABEL_TYPES]
        has_group_rates = come_from_groups(values[columns.OBSERVED], values[columns.EXPECTED], numbers, labels)
    if has_group_rates:
        raise DataError(
            "The expected counts come from the rates of groups of areas, such as regions, so they would reveal each "
            "group's total and the small counts in it. To publish, adjust only for groups of people, such as age and "
            "sex, or map each region on its own.",
            field=columns.EXPECTED.name,
        )


def _reject_disclosive_covariates(data: InternalAreaData, model: SmoothingModel, mask: SuppressionMask) -> None:
    sizes = [data.values[column] for column in (columns.AT_RISK, columns.EXPECTED) if column in data.values]
    if name := find_disclosive_covariate(model.covariates, data.values[columns.OBSERVED], sizes, mask.all):
        raise DataError(
            "The covariate '{covariate}' follows the number of cases so closely that the smoothed risks would reveal "
            "hidden counts. To publish, smooth again without it.",
            covariate=name,
        )


def _has_internal_rates_of_unknown_origin(data: InternalAreaData) -> bool:
    is_origin_unknown = columns.EXPECTED in data.values and not data.provenance.get_expected_counts_settings()
    return is_origin_unknown and is_balanced(data.values[columns.OBSERVED], data.values[columns.EXPECTED])


def _log_warnings(public: PublicAreaData, feedback: Feedback) -> None:
    """These are for the analyst only, because they depend on the hidden counts."""
    significance = compute_default_significance(public.unprotected.values)
    if significance and (rows := np.flatnonzero(significance.flags.is_high & public.is_hidden)).size:
        with label_rows(public.source.label_rows):
            feedback.log_warning(Message("High in your own results, but hidden from the public: {areas}.", rows))
    if public.is_hidden.any() and _has_internal_rates_of_unknown_origin(public.unprotected):
        feedback.log_warning(
            Message(
                "The layer does not record where its expected counts come from. If each region's own rates were used, "
                "do not publish: they reveal the region's total, and so its small counts.",
                field=columns.EXPECTED.name,
            )
        )
