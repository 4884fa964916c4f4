"""Every report draws its charts in Chromium. tests/scripts tests the drawing itself, and hover text."""

import html
import json
import os
import re
import subprocess

import pytest

from diseasemap.algorithms.registry import TOOLS
from toolbox import build_sample_parameters, run_tool

REPORT_TOOLS = [
    tool.tool_id for tool in TOOLS if any(declaration.name == "REPORT" for declaration in tool.get_declarations())
]
OPTIONS = [
    *("--headless", "--disable-gpu", "--no-first-run", "--enable-logging=stderr", "--virtual-time-budget=3000"),
    *("--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
MAX_REPORT_BYTES = 400_000


@pytest.fixture(scope="module")
def sample_parameters():
    sample_parameters = build_sample_parameters()
    # Only a curved effect has a chart.
    sample_parameters["countregression"]["SMOOTH"] = ["NWBIR74"]
    return sample_parameters


@pytest.mark.parametrize("tool", REPORT_TOOLS)
def test_report_draws_all_charts_without_console_messages(tool, sample_parameters, tmp_path):
    """The page's content security policy blocks all requests, and a violation would appear in the console."""
    page = tmp_path / "report.html"
    run_tool(tool, **sample_parameters[tool] | {"REPORT": str(page)})
    assert page.stat().st_size < MAX_REPORT_BYTES
    browser = os.environ.get("CHROMIUM", "chromium")
    command = [browser, *OPTIONS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", page.as_uri()]
    result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    assert "default-src 'none'" in result.stdout
    assert [line for line in result.stderr.splitlines() if "CONSOLE" in line] == []

    charts = json.loads(re.search('id="charts">(.*?)</script>', result.stdout)[1])
    svgs = re.findall('<svg class="chart-picture".*?</svg>', result.stdout)
    assert len(svgs) == len(charts) > 0
    for chart, svg in zip(charts, svgs):
        assert chart["y_axis"]["title"] in html.unescape(svg)
        assert re.search('class="chart-marks".*<(path|circle|rect) ', svg)
        assert not re.search("NaN|Infinity|undefined", svg)
