"""Fuzz tests: any input gives a valid result or an error without a traceback, and is not modified.

A new tool is covered as soon as it is in `build_sample_parameters`.
For a wider search, set DISEASEMAP_TRIALS to some hundreds.
"""

import math
import os
import re
import warnings
from pathlib import Path
from random import Random

import pytest
from qgis.core import QgsProcessingException, QgsRasterLayer, QgsVectorLayer

import toolbox
from diseasemap.algorithms.registry import TOOLS
from input_mutations import mutate_parameters
from message_assertions import raises_message
from toolbox import LogRecorder, run_tool

TRIAL_COUNT = int(os.environ.get("DISEASEMAP_TRIALS", "10"))
# The user's own {x} may be quoted back, as may a cell that holds nan or inf.
RAW_TEXT_PATTERN = re.compile(r"Traceback|\{(?!x\})\w+[^{}]*\}|(?<![\w'])(nan|inf)(?![\w'])|np\.\w+\(")
SCRIPT_PATTERN = re.compile(r"<(script|style)\b.*?</\1>", re.DOTALL)


def snapshot_layers(parameters):
    return [
        (
            layer.crs().toWkt(),
            layer.fields().names(),
            [(repr(f.attributes()), f.geometry().asWkb()) for f in layer.getFeatures()],
        )
        for layer in parameters.values()
        if isinstance(layer, QgsVectorLayer)
    ]


def find_raw_text(text):
    return [
        line[-1500:] for line in ([text] if "Traceback" in text else text.splitlines()) if RAW_TEXT_PATTERN.search(line)
    ]


def find_output_faults(result, input_fields):
    if isinstance(result, QgsVectorLayer):
        added = [name for name in result.fields().names() if name not in input_fields]
        for name, value in ((name, feature[name]) for feature in result.getFeatures() for name in added):
            is_probability = re.fullmatch(r"p_\w+|exceed", name) and isinstance(value, float)
            if (isinstance(value, float) and not math.isfinite(value)) or (is_probability and not 0 <= value <= 1):
                return [f"{name} holds {value}"]
    elif str(result).endswith(".html"):
        return find_raw_text(SCRIPT_PATTERN.sub("", Path(result).read_text(encoding="utf-8")))
    elif str(result).endswith(".tif") and not QgsRasterLayer(result).isValid():
        return ["The raster does not open"]
    return []


def find_faults(tool, parameters, log):
    before, faults = snapshot_layers(parameters), []
    with warnings.catch_warnings(record=True) as caught:
        # QGIS shows numpy's warnings to the user.
        warnings.simplefilter("always")
        try:
            results = run_tool(tool.tool_id, log, **parameters).results
        except QgsProcessingException as error:
            faults += find_raw_text(str(error)) if " " in str(error) else ["No message"]
        else:
            input_fields = {name for _, names, _ in before for name in names}
            faults += find_raw_text("\n".join(line for line in log.lines if not line.startswith("Results: ")))
            faults += [fault for result in results.values() for fault in find_output_faults(result, input_fields)]
    visible_warnings = [
        warning for warning in caught if not issubclass(warning.category, (DeprecationWarning, ResourceWarning))
    ]
    faults[:0] = dict.fromkeys(
        f"{warning.filename}:{warning.lineno}: {warning.message}" for warning in visible_warnings
    )
    if snapshot_layers(parameters) != before:
        faults.append("The input was changed")
    return faults


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.tool_id)
def test_mutated_input_gives_valid_result_or_data_error(tool, sample_parameters, tmp_path):
    for trial in range(TRIAL_COUNT):
        parameters, changes = mutate_parameters(
            tool, sample_parameters[tool.tool_id], tmp_path, Random(f"{tool.tool_id} {trial}")
        )
        assert not find_faults(tool, parameters, LogRecorder()), (trial, changes)


def create_areas(shapes=None, observed=3.0, expected=3.0):
    """Thirty areas, the first of which has these counts."""
    return toolbox.create_layer(shapes, observed=[observed, *map(float, range(29))], expected=[expected, *[14.0] * 29])


@pytest.mark.parametrize(
    ("tool", "source", "expected_values"),
    [
        ("smr", {"observed": math.inf}, {"name": "observed", "maximum": 1e20, "rows": [0]}),
        ("overdispersion", {"expected": 1e-19}, {"expected": "expected", "rows": [0]}),
        ("moran", {"shapes": ["POLYGON((0 0,1e300 0,0 1e300,0 0))"] * 30}, {"layer": "areas", "rows": [*range(30)]}),
        (
            "moran",
            {"shapes": [f"POLYGON(({-n} 0,{n} 0,0.{n} 0,{-n} 0))" for n in range(11, 41)]},
            {"rows": [*range(30)]},
        ),
    ],
)
def test_out_of_range_input_is_identified_in_error(tool, source, expected_values):
    with raises_message(**expected_values):
        run_tool(tool, INPUT=create_areas(**source))
