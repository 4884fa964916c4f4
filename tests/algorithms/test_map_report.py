"""The map report's findings, intervals, tables, names and title."""

import html
import json
import re
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import reference
from toolbox import MESSY, SAMPLE, create_layer, create_table, read_column, run_tool, to_floats

TRACTS = {"observed": [18, 17, 19, 16], "expected": [10.0, 9.4, 10.0, 10.0]}
EXCESS = {"is_high": True, "observed": "70", "expected": "39.4", "ratio": "1.78"}


def read_page(result):
    return Path(result.results["REPORT"]).read_text(encoding="utf-8")


def run_report(areas, **parameters):
    return run_tool("report", INPUT=areas, REPORT="TEMPORARY_OUTPUT", **parameters)


def render_report(areas, **parameters):
    return read_page(run_report(areas, **parameters))


def get_headline_messages(result):
    return result.messages.select_shown_in(parse_findings(read_page(result))[0])


def parse_findings(page):
    return re.findall(r"<p>(.*?)</p>", html.unescape(re.search(r'class="findings">(.*?)</div>', page)[1]))


def parse_table(page, heading):
    source = page.partition(f"<h2>{heading}</h2>")[2].partition("</table>")[0]
    header, *rows = (re.findall(r"<t[hd]>(.*?)</t", row) for row in re.findall(r"<tr>(.*?)</tr>", source))
    return dict(zip(header, zip(*rows)))


def parse_hover_texts(page):
    return json.loads(re.search(r"const hover = (.*);", page)[1])["texts"]


def parse_limits(texts):
    matches = [re.search(r"([\d.]+) – ([\d.]+)", text) for text in texts]
    return np.array([match.groups() if match else ("nan", "nan") for match in matches], float).T


@pytest.fixture(scope="module")
def counties():
    return run_tool("expectedcounts", INPUT=SAMPLE, CASES="SID74", POPULATION="BIR74")


@pytest.mark.parametrize("tool", ["report", "overdispersion", "globaleb", "bym", "localeb", "smr"])
def test_shared_excess_is_the_first_finding(tool):
    has_report = tool not in ("localeb", "smr")
    result = run_tool(tool, INPUT=create_layer(**TRACTS), **({"REPORT": "TEMPORARY_OUTPUT"} if has_report else {}))

    result.logged.assert_any(**EXCESS)
    assert not result.logged.find(risk_differs=False)
    assert not result.logged.find(is_overdispersed=False)
    if has_report:
        get_headline_messages(result).assert_any(**EXCESS)


def test_shared_deficit_is_the_first_finding_and_balanced_totals_are_none():
    deficit, balanced = (run_report(create_layer(observed=TRACTS["observed"], expected=[e] * 4)) for e in (30.0, 17.0))

    get_headline_messages(deficit).assert_any(is_high=False, observed="70", expected="120")
    get_headline_messages(balanced).assert_any(risk_differs=False)


def test_public_finding_on_totals_has_no_number_if_a_count_is_hidden():
    areas = create_layer(observed=[*TRACTS["observed"], 4], expected=[*TRACTS["expected"], 2.0])

    public = run_report(areas)
    get_headline_messages(public).assert_any(is_high=True)
    assert not re.search(r"\d", parse_findings(read_page(public))[0])
    get_headline_messages(run_report(areas, INTERNAL=True)).assert_any(observed="74", expected="41.4")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("smoother", "threshold", "confidence"), [("globaleb", 1, 0.95), ("localeb", 1.1, 0.999), ("bym", 1.25, 0.8)]
)
def test_interval_excludes_the_threshold_exactly_where_risk_is_very_likely_higher(
    counties, smoother, threshold, confidence
):
    internal = run_tool(
        "exceedance", INPUT=run_tool(smoother, INPUT=counties, CONFIDENCE=confidence), THRESHOLD=threshold
    )
    public = run_tool("protectcounts", INPUT=internal)

    for source, results, is_internal in (
        (internal, internal, True),
        (internal, public, False),
        (public, public, False),
    ):
        report = run_report(source, INTERNAL=is_internal)
        page = read_page(report)
        is_flagged = to_floats(results["exceed"]) > 0.95
        assert ((parse_limits(parse_hover_texts(page))[0] > threshold) == is_flagged).all()
        cells = parse_table(page, "Areas that stand out")["Smoothed relative risk (90% credible interval)"]
        assert np.count_nonzero(parse_limits(cells)[0] > threshold) == is_flagged.sum() > 0
        (interval_name,) = {message.text for message in report.messages.find(level=pytest.approx(0.9))}
        # The finding and the caption of the ranked plot.
        assert [message.values["interval"] for message in report.messages.find(interval=ANY)] == [interval_name] * 2
        if is_internal:
            at_90 = run_tool(smoother, INPUT=counties, CONFIDENCE=0.9)
            assert_allclose(parse_limits(parse_hover_texts(page)), [at_90["rr_low"], at_90["rr_high"]], atol=0.006)


def test_verdict_on_p_values_prints_the_smr_with_matching_limits(counties):
    smoothed = run_tool("globaleb", INPUT=run_tool("smr", INPUT=counties, CONFIDENCE=0.9999))
    page = render_report(smoothed, INTERNAL=True)

    low, _ = parse_limits(parse_hover_texts(page))
    assert ((low > 1) == (to_floats(smoothed["p_fdr"]) < 0.05)).all()
    # 3 of 100 counties are selected, so the level is 1 - 0.05 * 3 / 100.
    anson = parse_table(page, "Areas that stand out")["SMR (observed / expected) (99.85% confidence interval)"][0]
    expected = 1570 * 667 / reference.read_table("nc_sids.csv").BIR74.sum()
    assert parse_limits([anson])[0] == pytest.approx(stats.gamma.ppf(0.00075, 15) / expected, abs=0.005)


def test_rates_report_has_a_table_and_a_unit():
    cells = create_table(
        area=["b", "b", "a", "a", "c", "c", "d", "d"],
        age=["0-49", "50+"] * 4,
        cases=[10, 30, 20, 40, 1, 3, 2, 4],
        population=[1000] * 8,
    )
    rates = run_tool("directrates", INPUT=cells, PER=1000)
    public, internal = run_report(rates), render_report(rates, INTERNAL=True)

    rows = parse_table(read_page(public), "Rates by area")
    printed = rows["Standardised rate per 1,000 people (95% confidence interval)"]
    assert (rows["Area"], rows["Observed cases"]) == (("a", "b", "c", "d"), ("60", "40", "", ""))
    assert printed[0] == f"30.0 ({stats.gamma.ppf(0.025, 60) / 2:.1f} – {stats.gamma.ppf(0.975, 61) / 2:.1f})"
    assert (printed[2:], rows["Note"]) == (("", ""), ("", "", "Suppressed", "Suppressed"))
    assert parse_table(internal, "Rates by area")["Note"] == ("", "", "Unreliable", "Unreliable")
    get_headline_messages(public).assert_any(rate="25", multiplier=1000)


@pytest.mark.parametrize(
    ("fields", "expected_names"),
    [
        ({"FIPS": ["01", "02", "03", "04"]}, "Lee (02), Frankfurt (Oder)"),
        ({"STATE_FIPS": ["01", "01", "01", "02"], "GEOID": ["a", "b", "c", "d"]}, "Lee (01, b), Frankfurt (Oder)"),
        ({"STATE": ["AL", "GA", "GA", "GA"]}, "Lee (GA), Frankfurt (Oder)"),
        ({"comment": ["w", "x", "y", "z"]}, "Lee (row 2), Frankfurt (Oder)"),
    ],
)
def test_areas_that_share_a_name_are_distinguished(fields, expected_names):
    names = ["Lee", "Lee", "Frankfurt (Oder)", "Hall"]
    areas = create_layer(NAME=names, **fields, cases=[20, 120, 100, 20], population=[10_000] * 4)
    result = run_tool("makemap", INPUT=areas, REPORT="TEMPORARY_OUTPUT", PUBLIC="TEMPORARY_OUTPUT")

    page = read_page(result)
    get_headline_messages(result).assert_any(count=2, names=expected_names)
    assert len({text.partition("\n")[0] for text in parse_hover_texts(page)}) == 4
    assert set(fields) & set(result.get_layer("PUBLIC").fields().names()) == set(fields) - {"comment"}
    assert read_column(result.get_layer("PUBLIC"), "NAME") == names


def test_untitled_report_and_layout_name_the_subject(project, tmp_path):
    import processing

    path = tmp_path / "download.csv"
    rows = [f"{code},Asthma,Female,{year},{20 + year % 7},5000" for code in (37001, 37003) for year in (2019, 2020)]
    path.write_text("\n".join(["FIPS,Disease,Sex,Year,Cases,Population", *rows]))
    imported = run_tool("importcounts", CASES_FILE=str(path)).get_layer()

    for inputs, title in (
        ({"INPUT": imported, "AREAS": SAMPLE}, "Asthma, female, 2019–2020"),
        ({"INPUT": create_layer(sid74=[20, 30], population=[900, 900]), "CASES": "sid74"}, "Sid74: areas"),
    ):
        outputs = {"OUTPUT": "TEMPORARY_OUTPUT", "REPORT": "TEMPORARY_OUTPUT"}
        results = processing.runAndLoadResults("diseasemap:makemap", inputs | outputs)
        assert f"<h1>{title}</h1>" in Path(results["REPORT"]).read_text(encoding="utf-8")
        assert project.layoutManager().layoutByName(title)


def test_ledger_includes_the_exclusions_of_the_import():
    imported = run_tool(
        "importcounts",
        CASES_FILE=str(MESSY / "11_tabnet.cases.csv"),
        LEDGER="TEMPORARY_OUTPUT",
        POPULATION_FILE=str(MESSY / "11_tabnet.pop.csv"),
    )
    boundaries = create_layer(code=sorted(set(imported["area"])))
    internal, public = (
        parse_table(
            read_page(
                run_tool("makemap", INPUT=imported, AREAS=boundaries, INTERNAL=is_internal, REPORT="TEMPORARY_OUTPUT")
            ),
            "Case ledger",
        )
        for is_internal in (True, False)
    )

    counts = read_column(imported.get_layer("LEDGER"), "cases")
    assert len(counts) > 2
    assert [float(text.replace(",", "")) for text in internal["Cases"]] == counts
    assert len(public) == 2
    assert not any(text.isdigit() and 0 < int(text) < 10 for text in public["Cases"])


def test_rate_unit_is_recovered_without_a_history():
    rates = create_layer(
        observed=[30, 45],
        at_risk=[2000.0, 9000.0],
        crude_rate=[150.0, 50.0],
        dsr=[140.0, 55.0],
        dsr_low=[95.0, 40.0],
        dsr_high=[200.0, 74.0],
    )

    printed = parse_table(render_report(rates), "Rates by area")
    assert printed["Standardised rate per 10,000 people (confidence interval)"][0] == "140.0 (95.0 – 200.0)"


def test_untitled_report_of_an_undescribed_file_has_its_name(tmp_path):
    cases_path, report_path = tmp_path / "lung_cancer.csv", tmp_path / "report.html"
    cases_path.write_text("area,cases,population\n37001,20,9000\n37003,30,8000\n37005,25,7000\n")
    table = run_tool("importcounts", CASES_FILE=str(cases_path))
    run_tool("makemap", INPUT=table, AREAS=SAMPLE, REPORT=str(report_path))
    assert "<h1>Cases: lung_cancer</h1>" in report_path.read_text(encoding="utf-8")
