"""The columnar GeoPackage reader returns the same values as QGIS's feature iterator."""

import processing
import pytest
from qgis.core import QgsField, QgsVectorLayer
from qgis.PyQt.QtCore import QMetaType

from diseasemap.algorithms.framework.readers import geopackage_table
from toolbox import create_table, read_column, run_tool


def save_table(directory, **columns):
    path = str(directory / "long.gpkg")
    processing.run("native:savefeatures", {"INPUT": create_table(**columns), "OUTPUT": path})
    return QgsVectorLayer(path)


def save_long_table(directory, areas=("Añasco", "01", "x" * 3000, "Łódź")):
    return save_table(
        directory,
        area=[area for area in areas for _ in range(2)],
        age=["0-64", "65+"] * 4,
        cases=[1, 2, 0, 4, None, 6, 7, 8],
        population=[1000.5, 2000.0, 300.0, 400.0, 50.0, 60.0, 70.0, None],
        dm_note=["", None, None, None, "Suppressed", None, None, None],
    )


@pytest.fixture
def compare_readers(monkeypatch):
    """Runs Expected Counts both ways, compares the results, and returns the fields that were read by the column."""

    def compare(source, **parameters):
        column_fields, read_columns = [], geopackage_table.GeoPackageTable._read_columns
        monkeypatch.setattr(
            geopackage_table.GeoPackageTable,
            "_read_columns",
            lambda self, fields: column_fields.extend(fields) or read_columns(self, fields),
        )
        results = []
        for rows in (10**6, 1):
            monkeypatch.setattr(geopackage_table, "MIN_FAST_PATH_ROWS", rows)
            output = run_tool("expectedcounts", INPUT=source, **parameters).get_layer("OUTPUT")
            results.append(
                {field.name(): (field.type(), read_column(output, field.name())) for field in output.fields()}
            )
        assert results[0] == results[1]
        return column_fields

    return compare


@pytest.mark.parametrize("areas", [("Añasco", "01", "x" * 3000, "Łódź"), (1, 2, 2**40, 4), (1.0, 2.0, 3.0, 4.0)])
def test_texts_numbers_and_blanks(tmp_path, compare_readers, areas):
    assert {"area", "age", "cases", "population", "dm_note"} <= set(compare_readers(save_long_table(tmp_path, areas)))


def test_deleted_rows_and_virtual_fields(tmp_path, compare_readers):
    source = save_long_table(tmp_path)
    source.dataProvider().deleteFeatures([3, 4])
    source.addExpressionField("cases * 2", QgsField("doubled", QMetaType.Type.Int))
    column_fields = compare_readers(source, CASES="doubled")
    assert "area" in column_fields
    assert "doubled" not in column_fields


def test_virtual_field_that_is_read_first(tmp_path, compare_readers):
    source = save_long_table(tmp_path)
    source.addExpressionField("upper(area)", QgsField("code", QMetaType.Type.QString))
    assert "population" in compare_readers(source, AREA_ID="code", STRATA=["age"])


def test_filter_and_unsaved_edits_are_respected(tmp_path, compare_readers):
    source = save_long_table(tmp_path)
    source.setSubsetString("area <> '01'")
    assert not compare_readers(source)
    source.setSubsetString("")
    source.startEditing()
    source.changeAttributeValue(1, source.fields().indexOf("cases"), 3)
    assert not compare_readers(source)
    source.rollBack()


def test_one_row_for_each_area_keeps_its_other_fields(tmp_path, compare_readers):
    source = save_table(tmp_path, area=["A", "B"], year=[2020] * 2, name=["a", None], cases=[1, 2], population=[9, 9])
    assert compare_readers(source)
