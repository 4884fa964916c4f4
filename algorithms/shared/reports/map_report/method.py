"""The report's method section and its references."""

from typing import Any

from ....framework.data.provenance import get_plugin_version
from ....framework.definitions import columns
from ....framework.text import tr, translate
from ...analyses.smoothers import BYM2, GLOBAL_EB, LOCAL_EB, Smoother, find_last_smoothing
from ...disclosure.data import PublicAreaData
from ...parameters.direct_rates import LIMITS, STANDARD
from ...parameters.outlines import EXCEEDANCE, FDR
from .content import ReportContent
from .estimates import ReportData, append_rate_unit

_CRITERION_REFERENCES = {
    EXCEEDANCE: [
        "Richardson S, Thomson A, Best N, Elliott P (2004). Interpreting posterior relative risk estimates in "
        "disease-mapping studies. Environ Health Perspect 112: 1016-1025."
    ],
    FDR: [
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate. J R Stat Soc B 57: 289-300.",
        "Benjamini Y, Yekutieli D (2005). False discovery rate-adjusted multiple confidence intervals for selected "
        "parameters. J Am Stat Assoc 100: 71-81.",
    ],
}
_SMOOTHER_REFERENCES = {
    GLOBAL_EB.tool_id: "Clayton D, Kaldor J (1987). Empirical Bayes estimates of age-standardized relative risks "
    "for use in disease mapping. Biometrics 43: 671-681.",
    LOCAL_EB.tool_id: "Marshall RJ (1991). Mapping disease and mortality rates using empirical Bayes estimators. "
    "Appl Stat 40: 283-294.",
    BYM2.tool_id: "Riebler A, Sørbye SH, Simpson D, Rue H (2016). An intuitive Bayesian spatial model for disease "
    "mapping that accounts for scaling. Stat Methods Med Res 25: 1145-1165.",
}


def describe_method(content: ReportContent) -> str:
    data = content.data
    sentences = [*_describe_standardisation(data), *_describe_smoothing(data), *_describe_tests(content)]
    if isinstance(data, PublicAreaData):
        sentences += data.describe_suppression()
    sentences.append(tr("Analysed with Disease Mapping for QGIS, version {version}.", version=get_plugin_version()))
    return " ".join(sentences)


def list_references(content: ReportContent) -> list[str]:
    """Return the references that `describe_method` cites, sorted by author."""
    references = list(_CRITERION_REFERENCES[content.significance.criterion]) if content.significance else []
    smoother, settings = find_last_smoothing(content.data.provenance)
    if settings and columns.RR in content.data.values:
        references.append(_SMOOTHER_REFERENCES[smoother.tool_id])
    return sorted(references)


def _describe_standardisation(data: ReportData) -> list[str]:
    sentences = []
    if columns.EXPECTED in data.values and (settings := data.provenance.get_expected_counts_settings()):
        source = tr("outside reference rates") if "REFERENCE" in settings else tr("the rates of all areas together")
        strata = ", ".join(settings.get("adjusted for") or ())
        sentences.append(
            tr(
                "Expected counts were indirectly standardised for {strata}, from {source}.",
                strata=strata,
                source=source,
            )
            if strata
            else tr("Expected counts came from {source}, with no adjustment for age or sex.", source=source)
        )
    if columns.DSR in data.values:
        sentences.append(tr("Rates were directly standardised."))
        if settings := data.provenance.get_settings("directrates"):
            sentences.append(
                tr(
                    "They are {unit} (standard: {standard}; limits: {limits}).",
                    unit=append_rate_unit("", data).strip(),
                    standard=translate(STANDARD.options[settings[STANDARD.name]]),
                    limits=translate(LIMITS.options[settings[LIMITS.name]]),
                )
            )
    return sentences


def _describe_smoothing(data: ReportData) -> list[str]:
    if columns.RR not in data.values:
        return []
    smoother, settings = find_last_smoothing(data.provenance)
    if not settings:
        return [tr("Relative risks were smoothed.")]
    sentences = [_describe_smoother(smoother, settings, is_binomial=data.trials is not None)]
    if "smoother" in settings:
        sentences.append(tr("This was used because the BYM2 model could not be fitted.", used_fallback=True))
    if covariates := settings.get("COVARIATES"):
        sentences.append(tr("They include the effect of {covariates}.", covariates=", ".join(covariates)))
    if settings.get("INTERVALS"):
        return [*sentences, tr("Intervals take the fitted prior as known.")]
    return [*sentences, tr("Intervals allow for uncertainty in the prior.")]


def _describe_smoother(smoother: Smoother, settings: dict[str, Any], *, is_binomial: bool) -> str:
    if smoother is BYM2:
        return tr(
            "Relative risks were smoothed by the Bayesian BYM2 model (Riebler et al. 2016). Neighbours: {rule}.",
            rule=settings.get("neighbours"),
        )
    if smoother is LOCAL_EB:
        return tr(
            "Relative risks were smoothed towards their neighbours' by local empirical Bayes (Marshall 1991). "
            "Neighbours: {rule}.",
            rule=settings.get("neighbours"),
        )
    model = tr("beta-binomial") if is_binomial else tr("Poisson-gamma")
    return tr("Relative risks were smoothed by {model} empirical Bayes (Clayton & Kaldor 1987).", model=model)


def _describe_tests(content: ReportContent) -> list[str]:
    sentences, significance, totals = [], content.significance, content.data.totals
    if significance and significance.criterion == EXCEEDANCE:
        sentences.append(
            tr(
                "An area stands out where the probability that its relative risk exceeds {threshold:g} is over 95% "
                "(Richardson et al. 2004). That is where its 90% credible interval lies wholly above {threshold:g}, "
                "so those are the intervals shown.",
                threshold=significance.threshold,
            )
        )
    elif significance:
        sentences.append(
            tr(
                "An area stands out at a false discovery rate of 5% (Benjamini & Hochberg 1995). The level of the "
                "intervals is chosen to match (Benjamini & Yekutieli 2005)."
            )
        )
    if content.p_equal_risk is not None:
        sentences.append(tr("Equal risk was tested by the likelihood ratio ({p:p_value}).", p=content.p_equal_risk))
    if totals and totals.is_significant:
        sentences.append(tr("The total was compared with the expected total by an exact two-sided test, at 5%."))
    return sentences
