"""The tool Import Health Table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.feedback import Feedback
from ...core.messages import DataError, ParameterLabel
from ..framework.data.result import ToolResult
from ..framework.definitions import groups
from ..framework.definitions.parameters import (
    DateParameter,
    EnumParameter,
    FileParameter,
    NumberParameter,
    StringParameter,
)
from ..framework.runner.arguments import Arguments
from ..framework.runner.tool import Tool
from ..shared.parameters.count_table import LEDGER, POPULATION_UNIT
from .tidy_output import declare_tidy_output

if TYPE_CHECKING:
    from ...core.tables.sheet import Sheet

_FILE_FILTER = "Tables (*.csv *.tsv *.txt *.xlsx *.xls *.ods);;All files (*)"
_STRATUM_HELP = "Its heading, or both files' separated by a semicolon. Type none if there is no such column."
_MEANINGS = ("Decide from the file", "Zero", "Unknown")


def _declare_header_line(name: str, label: str) -> NumberParameter:
    return NumberParameter(name, label, "The last line of headings.", 0, 0, 10_000, advanced=True, optional=True)


@dataclass(frozen=True)
class ImportInputs:
    case_sheets: list[Sheet]
    population_sheets: list[Sheet]
    source_name: str


class ImportCountsTool(Tool[ImportInputs]):
    """Turns a download of cases and population, just as it came, into one tidy table for Expected Counts.

    It skips titles, footnotes and totals, turns wide tables long, matches the two files' areas, sexes and age bands,
    and pools years into person-years. Suppressed and missing counts stay unknown, never zero.

    Read the log: it says what each column was taken for, and accounts for every case. The advanced parameters
    overrule any guess. Where a file could be read in two ways, the tool stops and says what to fill in.

    For a list with one row for each case, use Count Cases in Areas. Next, run Expected Counts with your boundaries.
    """

    tool_id, title, toolbox_group = "importcounts", "Import Health Table", groups.PREPARE
    keywords = "CSV, Excel, spreadsheet, download, clean, tidy, WONDER, SEER, census, suppressed"

    cases_file = FileParameter(
        "CASES_FILE",
        "File of cases",
        "CSV, TSV, TXT, XLSX or ODS. It may hold the population too. Leave it empty to tidy a population alone.",
        _FILE_FILTER,
    )
    population_file = FileParameter(
        "POPULATION_FILE", "File of population", "If the population is in a file of its own.", _FILE_FILTER
    )
    row_filter = StringParameter(
        "KEEP",
        "Keep only rows with",
        "For a file with several diseases or measures: the one to map, such as Asthma, or Cause = Asthma. Separate "
        "several conditions with semicolons.",
        advanced=False,
    )
    first_year = NumberParameter(
        "FIRST_YEAR", "First year", "Leave both years unset to pool all.", 0, 0, 2200, optional=True
    )
    last_year = NumberParameter("LAST_YEAR", "Last year", "The last year to include.", 0, 0, 2200, optional=True)
    area_column = StringParameter(
        "AREA_COLUMN", "Area column", "Its heading. If the two files differ, give both, separated by a semicolon."
    )
    cases_column = StringParameter(
        "CASES_COLUMN", "Cases column", "Its heading; in a wide table, the words that its headings share."
    )
    population_column = StringParameter(
        "POPULATION_COLUMN", "Population column", "Its heading, or the words that its headings share."
    )
    sex_column = StringParameter("SEX_COLUMN", "Sex column", _STRATUM_HELP)
    age_column = StringParameter("AGE_COLUMN", "Age column", _STRATUM_HELP)
    year_column = StringParameter("YEAR_COLUMN", "Year column", _STRATUM_HELP)
    summed_columns = StringParameter(
        "ADD_UP",
        "Columns to add up",
        "Headings of columns whose values are parts of one whole, such as months, separated by semicolons.",
    )
    absent_meaning = EnumParameter(
        "ABSENT", "An absent row means", "For an area or stratum with no row of cases.", _MEANINGS, advanced=True
    )
    dash_meaning = EnumParameter(
        "DASH", "A dash means", "Some agencies write a dash for zero, others for unknown.", _MEANINGS, advanced=True
    )
    population_unit = POPULATION_UNIT
    last_date = DateParameter(
        "LAST_DATE", "Last date of the cases", "If the last year is incomplete: the last day covered.", advanced=True
    )
    cases_sheet = StringParameter(
        "CASES_SHEET", "Sheet with the cases", "Its name, where a workbook has several tables."
    )
    population_sheet = StringParameter("POPULATION_SHEET", "Sheet with the population", "Its name, in either file.")
    cases_header = _declare_header_line("CASES_HEADER", "Header's line in the cases")
    population_header = _declare_header_line("POPULATION_HEADER", "Header's line in the population")
    encoding = StringParameter(
        "ENCODING", "Text encoding", "Only for text that is neither Unicode nor Western, such as cp1250."
    )
    output = declare_tidy_output(
        "A row for each area and stratum. A row labelled Total is kept only where it fills in for hidden cells."
    )
    ledger = LEDGER

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> ImportInputs:
        from .table_files import read_sheets

        cases_path = arguments[self.cases_file]
        population_path = arguments[self.population_file] or (cases_path if arguments[self.population_sheet] else None)
        if not (source_path := cases_path or population_path):
            raise DataError("Choose a file for {parameter}.", parameter=ParameterLabel(self.cases_file.name))
        context, encoding = arguments.read_context, arguments[self.encoding]
        case_sheets, population_sheets = (
            read_sheets(context, path, arguments[sheet], int(arguments[header]), encoding) if path else []
            for path, sheet, header in (
                (cases_path, self.cases_sheet, self.cases_header),
                (population_path, self.population_sheet, self.population_header),
            )
        )
        return ImportInputs(case_sheets, population_sheets, source_path.stem)

    def compute_result(self, inputs: ImportInputs, arguments: Arguments, feedback: Feedback) -> ToolResult:
        from ...core.tables.choices import Choices, Meaning, PopulationUnit
        from ...core.tables.importer import import_counts
        from .tidy_table import build_tidy_result

        choices = Choices(
            columns={
                "area": arguments[self.area_column],
                "cases": arguments[self.cases_column],
                "population": arguments[self.population_column],
                "sex": arguments[self.sex_column],
                "age": arguments[self.age_column],
                "year": arguments[self.year_column],
            },
            keep=arguments[self.row_filter],
            add_up=arguments[self.summed_columns],
            first_year=int(arguments[self.first_year]),
            last_year=int(arguments[self.last_year]),
            absent=Meaning(arguments[self.absent_meaning]),
            dash=Meaning(arguments[self.dash_meaning]),
            population_unit=PopulationUnit(arguments[self.population_unit]),
            last_date=arguments[self.last_date],
        )
        imported = import_counts(inputs.case_sheets, inputs.population_sheets, choices, feedback)
        return build_tidy_result(imported, self.output, inputs.source_name, feedback)
