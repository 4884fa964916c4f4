"""Public columns that exist only in a secondary output, or only with a non-default parameter."""

import json
from pathlib import Path

import pytest

from toolbox import run_tool

PUBLIC_NAMES = json.loads(Path(__file__).with_name("public_names.json").read_text())
ENTRIES = {tool: names["optional_columns"] for tool, names in PUBLIC_NAMES.items() if "optional_columns" in names}


@pytest.mark.parametrize("tool", ENTRIES)
def test_optional_columns_are_stable(tool, sample_parameters):
    for entry in ENTRIES[tool]:
        result = run_tool(
            tool, **sample_parameters[tool], **entry.get("parameters", {}), **{entry["output"]: "TEMPORARY_OUTPUT"}
        )
        assert set(entry["columns"]) <= set(result.get_layer(entry["output"]).fields().names())
