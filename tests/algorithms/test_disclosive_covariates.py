"""A covariate that is computed from the counts would carry them into the public estimates."""

import processing
import pytest

from message_assertions import raises_message
from toolbox import SAMPLE, run_tool

COUNT_FIELDS = {"CASES": "SID74", "POPULATION": "BIR74"}


@pytest.mark.parametrize("smoother", ["globaleb", "bym"])
def test_smr_as_covariate_is_not_published(smoother):
    ratios = run_tool("smr", INPUT=run_tool("expectedcounts", INPUT=SAMPLE, **COUNT_FIELDS))
    smoothed = run_tool(smoother, INPUT=ratios, COVARIATES=["smr"])
    with raises_message(covariate="smr"):
        run_tool("protectcounts", INPUT=smoothed)


@pytest.mark.parametrize("formula", ["1000 * SID74 / BIR74", "ln(SID74 / BIR74 + 0.001)"])
def test_own_rate_as_covariate_is_not_published(formula):
    parameters = {"INPUT": SAMPLE, "FIELD_NAME": "score", "FORMULA": formula, "OUTPUT": "memory:"}
    areas = processing.run("native:fieldcalculator", parameters)["OUTPUT"]
    with raises_message(covariate="score"):
        run_tool("makemap", INPUT=areas, **COUNT_FIELDS, COVARIATES=["score"], PUBLIC="TEMPORARY_OUTPUT")


@pytest.mark.parametrize("covariate", ["NWBIR74", "SID79", "BIR79"])
def test_ordinary_covariate_is_published(covariate):
    smoothed = run_tool(
        "globaleb", INPUT=run_tool("expectedcounts", INPUT=SAMPLE, **COUNT_FIELDS), COVARIATES=[covariate]
    )
    assert sum(risk is not None for risk in run_tool("protectcounts", INPUT=smoothed)["rr"]) == 36
