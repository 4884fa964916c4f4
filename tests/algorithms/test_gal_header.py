"""The header line of an exported GAL file."""

import pytest

from toolbox import create_layer, run_tool


@pytest.mark.parametrize("key", ["area code", 'the "code", new', "área\tcode"])
def test_header_has_four_unquoted_words_and_still_finds_its_field(key, tmp_path):
    # The other field holds the same codes in another order, so only the header can tell the two apart.
    areas = create_layer(other=["b", "a", "c", "d"], **{key: ["a", "b", "c", "d"]})
    areas.setName("my counties")
    path = tmp_path / "links.gal"
    run_tool("showneighbours", INPUT=areas, AREA_ID=key, GAL=str(path))
    header = path.read_text(encoding="utf-8").splitlines()[0]
    assert header.split()[:3] == ["0", "4", "my_counties"]
    assert len(header.split()) == 4
    assert '"' not in header
    result = run_tool("showneighbours", INPUT=areas, NEIGHBOURS_FILE=str(path), GROUPS="TEMPORARY_OUTPUT")
    assert [feature["n_links"] for feature in result.get_layer("GROUPS").getFeatures()] == [1, 2, 2, 1]
