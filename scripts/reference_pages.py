"""Write docs/reference from the tools' declarations.

Usage: python3 scripts/dev.py run python scripts/reference_pages.py
"""

from collections.abc import Iterable, Sequence

from checkout import ROOT, register_package

register_package()

from diseasemap.algorithms.framework.definitions import columns  # noqa: E402
from diseasemap.algorithms.framework.definitions.outputs import LayerOutput  # noqa: E402
from diseasemap.algorithms.framework.definitions.parameters import Parameter  # noqa: E402
from diseasemap.algorithms.framework.runner.tool import Tool  # noqa: E402
from diseasemap.algorithms.registry import TOOLS  # noqa: E402

OUTPUT_DIRECTORY = ROOT / "docs" / "reference"
NOTICE = "<!-- Written by scripts/reference_pages.py. Change the tool's declaration, not this page. -->"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("<", r"\<") for cell in line) + " |" for line in lines)


def format_default(parameter: Parameter) -> str:
    value = getattr(parameter, "default", None)
    if value is None or (parameter.optional and not value):
        return "optional" if parameter.optional else "required"
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"`{value}`" if isinstance(value, str) else f"{value:g}"


def format_help(parameter: Parameter) -> str:
    options = "; ".join(f"{index}: {option}" for index, option in enumerate(getattr(parameter, "options", ())))
    parts = [parameter.help, options and f"{options}.", "*Advanced.*" if parameter.advanced else ""]
    return " ".join(filter(None, parts))


def build_tool_page(tool: type[Tool]) -> str:
    parameters = [declaration for declaration in tool.get_declarations() if isinstance(declaration, Parameter)]
    outputs = [declaration for declaration in tool.get_declarations() if declaration not in parameters]
    output_columns = [column for output in outputs if isinstance(output, LayerOutput) for column in output.columns]
    sections = {
        "Parameters": (
            ("In the dialog", "In scripts", "Default", "Meaning"),
            [
                (parameter.label, f"`{parameter.name}`", format_default(parameter), format_help(parameter))
                for parameter in parameters
            ],
        ),
        "Results": (
            ("In the dialog", "In scripts", "Meaning"),
            [(output.label, f"`{output.name}`", output.help) for output in outputs],
        ),
        "Columns": (
            ("Column", "Shown as", "Meaning"),
            [(f"`{column.name}`", column.alias, column.meaning) for column in output_columns],
        ),
    }
    tables = [f"## {heading}\n\n{format_table(header, rows)}" for heading, (header, rows) in sections.items() if rows]
    blocks = [NOTICE, f"# {tool.title}", f"`diseasemap:{tool.tool_id}`", *tool.get_help_paragraphs(), *tables]
    return "\n\n".join(blocks) + "\n"


def build_index_page() -> str:
    rows = [
        (tool.toolbox_group.title, f"[{tool.title}]({tool.tool_id}.md)", tool.get_help_paragraphs()[0])
        for tool in TOOLS
    ]
    note = (
        f"An area with no result stays in the output, with empty values and the reason in `{columns.NOTE.name}`. "
        f"Filter on `{columns.CODE.name}`, which gives the same reason as a code that is never translated."
    )
    return "\n\n".join([NOTICE, "# The tools", format_table(("Group", "Tool", "What it does"), rows), note]) + "\n"


def build_pages() -> dict[str, str]:
    return {"README.md": build_index_page(), **{f"{tool.tool_id}.md": build_tool_page(tool) for tool in TOOLS}}


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for file_name, text in build_pages().items():
        (OUTPUT_DIRECTORY / file_name).write_text(text, encoding="utf-8")
