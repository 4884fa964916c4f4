"""Delimited text is split into cells without changing any of them."""

import pytest

from diseasemap.core.tables.grid import text_grid


@pytest.mark.parametrize(
    "rows",
    [
        [["area", "2019", "2020"], ["Adams", "007", "1.50"], ["Berks", "12", "1e3"]],
        [["1", "True"], ["01", "False"], ["+1", "TRUE"]],
        [["text", "NA"], ["text", "nan"], ["inf", "null"]],
    ],
)
def test_cells_stay_text(rows):
    grid = text_grid("table.csv", "\n".join(map(",".join, rows)).encode())
    assert [grid.row(index) for index in range(len(grid))] == rows
