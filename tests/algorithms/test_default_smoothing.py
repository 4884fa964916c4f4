"""Make a Disease Map's default: BYM2 with islands linked, or global EB where BYM2 cannot be fitted."""

from pathlib import Path
from unittest.mock import ANY, patch

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qgis.core import QgsLayoutItemLabel

import reference
from diseasemap.algorithms.shared.analyses.smoothers import GLOBAL_EB, SmoothingModel
from diseasemap.algorithms.shared.disclosure.refit import Refitter
from diseasemap.core.latent import icar
from message_assertions import raises_message, record_messages
from toolbox import SAMPLE, LogRecorder, create_layer, get_legend_labels, read_column, run_tool, to_floats

COUNTS = {"INPUT": SAMPLE, "CASES": "SID74", "POPULATION": "BIR74"}
PUBLIC_OUTPUTS = dict.fromkeys(("PUBLIC", "PUBLIC_OUTLINES", "REPORT"), "TEMPORARY_OUTPUT")
ISLANDS = [f"POLYGON(({x} 0,{x + 1} 0,{x + 1} 1,{x} 1,{x} 0))" for x in range(0, 24, 3)]
CASES = [3, 5, 12, 20, 60, 55, 7, 14]


def build_areas(cases, shapes=None):
    return create_layer(shapes, cases=cases, population=[10_000] * len(cases))


def read_report(result):
    return Path(result.results["REPORT"]).read_text(encoding="utf-8")


@pytest.mark.slow
def test_default_matches_mcmc_and_repeats_no_fit(monkeypatch):
    fitted_counts, fit = [], SmoothingModel.fit

    def record_fit(model, observed, *arguments):
        fitted_counts.append(observed.tobytes())
        return fit(model, observed, *arguments)

    monkeypatch.setattr(SmoothingModel, "fit", record_fit)
    result = run_tool("makemap", **COUNTS, **PUBLIC_OUTPUTS)

    mcmc = reference.read_table("bayes_bym2_nc_sids74.csv")
    assert (np.abs(to_floats(result["rr"]) - mcmc["mean"]) / mcmc.sd).max() < 0.02
    assert "BYM2 model" in read_report(result)
    assert len(fitted_counts) == len(set(fitted_counts)) <= 7


@pytest.mark.slow
def test_islands_are_linked_in_the_fit_and_in_the_refit():
    islands, row = (
        run_tool("makemap", INPUT=build_areas(CASES, shapes), **PUBLIC_OUTPUTS) for shapes in (ISLANDS, None)
    )

    assert_allclose(islands["rr"], row["rr"], rtol=1e-3)
    assert_allclose(*(to_floats(read_column(run.get_layer("PUBLIC"), "rr")) for run in (islands, row)), rtol=2e-3)
    unlinked = run_tool("makemap", INPUT=build_areas(CASES, ISLANDS), LINK_ISLANDS=False)
    unlinked.logged.assert_any(rows=list(range(len(ISLANDS))), remedy=ANY)


def test_layer_without_history_can_still_be_protected():
    import processing

    internal = run_tool("makemap", INPUT=build_areas(CASES, ISLANDS))
    copy = processing.run("native:fixgeometries", {"INPUT": internal.get_layer(), "OUTPUT": "memory:"})["OUTPUT"]

    assert not copy.metadata().history()
    assert run_tool("protectcounts", INPUT=copy)["rr"] == run_tool("protectcounts", INPUT=internal)["rr"]


@pytest.mark.parametrize("cause", ["case count", "area count"])
def test_fallback_is_named_in_log_caption_report_and_history(project, monkeypatch, cause):
    import processing

    areas, log = build_areas([5, 4, 0, 0] if cause == "case count" else CASES), LogRecorder()
    if cause == "area count":
        monkeypatch.setattr(icar, "_MAX_AREA_COUNT", 5)
    parameters = {"INPUT": areas, "OUTPUT": "TEMPORARY_OUTPUT", "REPORT": "TEMPORARY_OUTPUT"}
    with record_messages() as messages:
        results = processing.runAndLoadResults("diseasemap:makemap", parameters, feedback=log)

    internal = project.mapLayer(results["OUTPUT"])
    global_eb = run_tool("makemap", INPUT=areas, SMOOTHING=0)
    assert [read_column(internal, name) for name in ("rr", "exceed")] == [global_eb["rr"], global_eb["exceed"]]
    messages.select_shown_in("\n".join(log.lines)).assert_any(bym2_error=ANY)
    assert any('"smoother": "globaleb"' in entry for entry in internal.metadata().history())
    report = Path(results["REPORT"]).read_text(encoding="utf-8")
    assert "Clayton &amp; Kaldor 1987" in report
    messages.select_shown_in(report).assert_any(used_fallback=True)
    (layout,) = project.layoutManager().layouts()
    labels = [item.text() for item in layout.items() if isinstance(item, QgsLayoutItemLabel)]
    messages.select_shown_in("\n".join(labels)).assert_any(method=GLOBAL_EB.method_name.template)


def test_bym_tool_falls_back_only_on_request():
    areas = create_layer(observed=[5, 4, 0, 0], expected=[2.25] * 4)
    with raises_message(minimum=10, case_count=9):
        run_tool("bym", INPUT=areas)
    assert run_tool("bym", INPUT=areas, FALLBACK=True)["rr"] == run_tool("globaleb", INPUT=areas)["rr"]


def test_refit_falls_back_if_imputed_counts_are_too_few():
    """The true total is the minimum for BYM2, and the imputed counts add up to less."""
    result = run_tool("makemap", INPUT=build_areas([5, 5, 0, 0]), **PUBLIC_OUTPUTS)

    assert result["rr_quant"][0]
    assert [value is None for value in read_column(result.get_layer("PUBLIC"), "rr")] == [True, True, False, False]
    result.messages.select_shown_in(read_report(result)).assert_any(refit_used_fallback=True)


def test_refit_fallback_publishes_calibrated_intervals():
    with patch.object(Refitter, "compute_columns", autospec=True, side_effect=Refitter.compute_columns) as spy:
        result = run_tool("makemap", INPUT=build_areas([5, 5, 0, 0]), **PUBLIC_OUTPUTS)

    _, imputed_counts = spy.call_args.args
    calibrated = run_tool("globaleb", INPUT=create_layer(observed=imputed_counts.tolist(), expected=result["expected"]))
    assert read_column(result.get_layer("PUBLIC"), "rr_sd")[2:] == pytest.approx(calibrated["rr_sd"][2:], rel=1e-3)


def test_prediction_for_a_suppressed_count_is_neither_counted_nor_published():
    cases = ["90", "95", "Suppressed", "100", "40", "25", "20", "5", "4", "22"]
    result = run_tool("makemap", INPUT=build_areas(cases), OUTLINES="TEMPORARY_OUTPUT", **PUBLIC_OUTPUTS)

    assert result["predicted"][2] == 1
    result.logged.assert_any(threshold=1, high=3)
    assert sum(read_column(result.get_layer("OUTLINES"), "n_areas")) == 3
    assert read_column(result.get_layer("PUBLIC"), "rr")[2] is None
    assert get_legend_labels(result.get_layer("PUBLIC"))[2] == "Suppressed"


def test_binomial_model_with_a_covariate_is_published_without_the_hidden_counts():
    def build_public_outputs(cases):
        areas = create_layer(cases=cases, population=[20, 25, 50, 100, 100, 80, 30, 90], x=[1.0, 3, 2, 2, 6, 7, 1, 0])
        result = run_tool("makemap", INPUT=areas, COVARIATES=["x"], STRICT=True, **PUBLIC_OUTPUTS)
        assert "rr_max" in result.get_layer().fields().names()
        result.logged.assert_any(share=ANY)
        return [feature.attributes() for feature in result.get_layer("PUBLIC").getFeatures()], read_report(result)

    assert build_public_outputs(CASES) == build_public_outputs([8, 2, 12, 20, 60, 55, 5, 14])
