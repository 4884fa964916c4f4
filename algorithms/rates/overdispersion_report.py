"""The findings, the table of tests and the HTML report of the Overdispersion Test."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Floats
from ...core.rates.overdispersion import OverdispersionResult
from ..framework.data.charts import BLUE, ORANGE, Axis, Chart, Ribbon, Rule
from ..framework.data.report import Figure, Report, ReportTable
from ..framework.definitions import columns
from ..framework.text import format_number, tr, translate


def describe_overdispersion(result: OverdispersionResult, total_findings: Sequence[str]) -> list[str]:
    """`total_findings` reports any difference between the observed and expected totals. It comes first."""
    p_value = result.poisson.p_value
    if total_findings and not result.is_overdispersed:
        finding = tr(
            "The areas differ from each other no more than chance would give ({p:p_value}), so this may hold for all.",
            p=p_value,
        )
        return [*total_findings, finding]
    if not result.is_overdispersed:
        return [
            tr(
                "No evidence that risk varies between areas: the differences are within chance ({p:p_value}).",
                p=p_value,
                is_overdispersed=False,
            ),
            tr(
                "Do not read a pattern into the raw map. This is not proof of equal risk: with few cases, a real "
                "difference can stay hidden."
            ),
        ]
    finding = tr(
        "Risk really varies between areas: the counts vary {dispersion:.2f} times as much as chance would give "
        "({p:p_value}).",
        dispersion=result.dispersion,
        p=p_value,
    )
    if result.has_outliers:
        advice = tr(
            "Some areas are more extreme than Global EB Smoothing allows for ({outlier_p:p_value}), and it may flatten "
            "them. Check their data, and read the smoothed map beside the probability map.",
            outlier_p=result.likelihood_gamma.p_value,
        )
    else:
        advice = tr("Run Bayesian Smoothing (BYM2) next, to see where risk is high.")
    return [*total_findings, finding, advice]


def build_test_rows(result: OverdispersionResult) -> list[tuple[str, float, float, str]]:
    """Return the name, statistic, p-value and interpretation of each test."""
    null_model, mixed_model = _get_model_names(result)
    score_test = "Tarone" if result.is_binomial else "Dean"
    meaning = tr("A small p-value means that risk varies.")
    rows = (
        (
            tr("Chi-square against equal risk ({model})", model=null_model),
            result.poisson,
            tr("The verdict rests on this one. A small p-value means that risk varies."),
        ),
        (
            tr("Chi-square against varying risk ({model}, moments)", model=mixed_model),
            result.moment_gamma,
            tr("Fitted to this very statistic, so large on almost any map. It does not mean that risk is equal."),
        ),
        (
            tr("Chi-square against the smoothing model ({model}, likelihood)", model=mixed_model),
            result.likelihood_gamma,
            tr("A small p-value warns of extreme areas that smoothing would flatten."),
        ),
        (tr("{author}'s score test", author=score_test), result.dean, meaning),
        (tr("{author}'s score test, adjusted for few areas", author=score_test), result.dean_adjusted, meaning),
        (tr("Likelihood-ratio test"), result.likelihood_ratio, meaning),
    )
    return [(name, test.statistic, test.p_value, meaning) for name, test, meaning in rows]


def build_overdispersion_report(
    result: OverdispersionResult, layer_name: str, findings: Sequence[str], notes: Sequence[str], seed: int
) -> Report:
    header = [translate(column.alias) for column in (columns.TEST, columns.STATISTIC, columns.P_VALUE, columns.MEANING)]
    rows = [
        (name, format_number(statistic), format_number(p_value, "p_value").replace(" ", "\N{NO-BREAK SPACE}"), meaning)
        for name, statistic, p_value, meaning in build_test_rows(result)
    ]
    return Report(
        title=tr("Does risk vary?"),
        layer_name=layer_name,
        findings=findings,
        figures=[_build_simulation_plot(result)],
        tables=[ReportTable(tr("The tests"), header, rows)],
        notes=[_describe_method(result, seed), *notes],
    )


def _get_model_names(result: OverdispersionResult) -> tuple[str, str]:
    """Return the names of the models with equal risk and with varying risk."""
    return (tr("binomial"), tr("beta-binomial")) if result.is_binomial else (tr("Poisson"), tr("negative binomial"))


def _describe_method(result: OverdispersionResult, seed: int) -> str:
    values = {"area_count": result.degrees_of_freedom + 1, "map_count": result.poisson.simulated.size, "seed": seed}
    if result.is_binomial:
        return tr(
            "Pearson's chi-square statistic for proportions (the binomial model) on {area_count:,} "
            "{area_count:area|areas}, with the expected odds scaled to each map's total, against {map_count:,} "
            "simulated maps for each model (random seed {seed}).",
            **values,
        )
    return tr(
        "Pearson's chi-square statistic on {area_count:,} {area_count:area|areas}, with the expected counts scaled to "
        "each map's total, against {map_count:,} simulated maps for each model (random seed {seed}).",
        **values,
    )


def _build_simulation_plot(result: OverdispersionResult) -> Figure:
    (null_model, mixed_model), statistic = _get_model_names(result), result.poisson.statistic
    label = tr("Your map: {statistic:amount}", statistic=round(statistic, 1))
    marks = [
        _build_histogram(tr("If risk were equal ({model})", model=null_model), result.poisson.simulated, BLUE),
        _build_histogram(tr("If risk varied ({model})", model=mixed_model), result.moment_gamma.simulated, ORANGE),
        Rule(x=statistic, name=label, colour="#000", width=3),
    ]
    return Figure(
        tr("Your map among simulated maps"),
        tr(
            "If the black line lies to the right of the blue hill, chance alone cannot explain your map. The orange "
            "hill is fitted to your map, so the line nearly always falls inside it."
        ),
        Chart(
            Axis(tr("Distance between observed and expected cases (chi-square)")),
            Axis(tr("How often"), minimum=0, has_ticks=False),
            marks,
        ),
    )


def _build_histogram(name: str, statistics: Floats, colour: str) -> Ribbon:
    # The range omits the top 0.5%, since outliers would put all other values in one bin.
    counts, edges = np.histogram(statistics, bins=30, range=(statistics.min(), np.quantile(statistics, 0.995)))
    return Ribbon(np.repeat(edges, 2)[1:-1], 0, np.repeat(counts / counts.max(), 2), name=name, colour=colour)
