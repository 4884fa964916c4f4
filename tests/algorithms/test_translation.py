"""All text is translatable, and no result depends on the language. test_contract.py also runs under translation."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from qgis.core import QgsProcessingException

import translation_file
from diseasemap.algorithms.registry import TOOLS
from pseudo_translation import install_pseudo_translation
from toolbox import MESSY, SAMPLE, create_layer, get_legend_labels, run_tool

ENGLISH_DECIMAL_PATTERN = re.compile(r"(?<![\d.])\d+\.\d{1,2}(?![\d.])|(?<![\d.])0\.\d+\b(?!\.\d)")


@pytest.fixture(scope="module")
def catalogue():
    return set(translation_file.list_texts())


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.tool_id)
def test_all_text_is_translated_localised_and_in_the_catalogue(tool, sample_parameters, catalogue):
    with install_pseudo_translation() as translator:
        algorithm = tool().create()
        texts = [algorithm.displayName(), algorithm.group(), *algorithm.shortHelpString().splitlines()]
        texts += [
            text
            for parameter in algorithm.parameterDefinitions()
            for text in (parameter.description(), parameter.help())
        ]
        result = run_tool(tool.tool_id, **{"REPORT": "TEMPORARY_OUTPUT", **sample_parameters[tool.tool_id]})
    is_map = "OUTPUT" in result.results and result.get_layer().isValid() and result.get_layer().isSpatial()
    output_texts = result.log.splitlines()[:-1] + (get_legend_labels(result.get_layer()) if is_map else [])
    assert [text for text in texts + output_texts if not text.startswith("«")] == []
    assert translator.requested_texts - catalogue == set()

    if report_path := result.results.get("REPORT"):
        markup = Path(report_path).read_text(encoding="utf-8")
        output_texts += re.split("<[^>]*>", re.sub(r"<(script|style).*?</\1>", "", markup, flags=re.DOTALL))
    # A number inside a template is the translator's to convert.
    literals = set(ENGLISH_DECIMAL_PATTERN.findall(" ".join(translator.requested_texts)))
    untranslated = [text for text in output_texts if set(ENGLISH_DECIMAL_PATTERN.findall(text)) - literals]
    assert [text for text in untranslated if "«" in text or not re.search("[a-z]{4}", text)] == []


def test_error_is_translated():
    with install_pseudo_translation(), pytest.raises(QgsProcessingException, match=r"^«.*'observed'"):
        run_tool("smr", INPUT=create_layer(observed=[-1], expected=[1]))


def test_suppressed_areas_are_recognised_in_another_language():
    def run_chain():
        table = run_tool("importcounts", CASES_FILE=str(MESSY / "02_wonder_suppressed.csv"))
        return run_tool("expectedcounts", INPUT=table, AREAS=SAMPLE)

    english = run_tool("smr", INPUT=run_chain())
    with install_pseudo_translation():
        translated = run_chain()
    mixed = run_tool("smr", INPUT=translated)
    assert mixed["dm_code"] == english["dm_code"]
    assert mixed["dm_code"].count("cases_suppressed") == get_legend_labels(mixed.get_layer()).count("Suppressed") == 2


def test_translation_file_keeps_translations_and_marks_plurals(tmp_path):
    path = tmp_path / "diseasemap_fr.ts"
    translation_file.update_file(path, "fr")
    tree = ElementTree.parse(path)
    tree.find(".//message[source='No data']/translation").text = "Aucune donnée"
    tree.write(path, encoding="utf-8")
    translation_file.update_file(path, "fr")
    tree = ElementTree.parse(path)
    assert tree.findtext(".//message[source='No data']/translation") == "Aucune donnée"
    assert tree.find(".//message[source='{count:,} {count:area|areas}: {names}']").get("numerus") == "yes"
