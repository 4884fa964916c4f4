"""Create or update a Qt Linguist file in i18n/ with all of the plugin's text, keeping its translations.

Usage: python3 scripts/dev.py run python scripts/translation_file.py LANGUAGE
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from checkout import ROOT, register_package

register_package()

from diseasemap.algorithms.framework.definitions.columns import BY_NAME  # noqa: E402
from diseasemap.algorithms.framework.text import TRANSLATION_CONTEXT  # noqa: E402
from diseasemap.algorithms.registry import TOOLS  # noqa: E402
from diseasemap.core.messages import find_plural_placeholders  # noqa: E402

TEMPLATE_FUNCTIONS = {"Message", "DataError", "tr"}
# Some templates are constants that reach those functions through a variable. They are recognised as prose.
PROSE_PATTERN = re.compile(
    r"[A-Z][a-z]+(-[A-Za-z]+)?$|(beta-binomial|risk|odds)$|[A-Z]+ \d+$|[pz]-[a-z]+$|(?=.*[a-z]{2})[^\\]+ [^\\]+$"
)
EXPRESSION_PATTERN = re.compile(r'"\w+" *[<>=]|\|\||\(\?|\w\|\w+\|')


def extract_texts(source: str) -> Iterator[str]:
    nodes = list(ast.walk(ast.parse(source)))
    calls = (node for node in nodes if isinstance(node, ast.Call) and node.args)
    templates = {call.args[0] for call in calls if getattr(call.func, "id", "") in TEMPLATE_FUNCTIONS}
    excluded = {node.value for node in nodes if isinstance(node, ast.Expr)}
    excluded |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in excluded:
            is_prose = PROSE_PATTERN.match(node.value) and not EXPRESSION_PATTERN.search(node.value)
            if node in templates or is_prose:
                yield node.value


def list_texts() -> list[str]:
    paths = sorted([*ROOT.glob("*.py"), *ROOT.glob("algorithms/**/*.py"), *ROOT.glob("core/**/*.py")])
    texts = [text for path in paths for text in extract_texts(path.read_text(encoding="utf-8"))]
    texts += [column.alias for column in BY_NAME.values()]
    for tool in TOOLS:
        texts += [tool.title, tool.keywords, *tool.get_help_paragraphs()]
        for declaration in tool.get_declarations():
            texts += [declaration.label, declaration.help, *getattr(declaration, "options", ())]
    return list(dict.fromkeys(texts))


def create_entry(text: str) -> ElementTree.Element:
    """A template with a plural gets one translation for each of the language's plural forms."""
    has_plural = "|" in text and bool(find_plural_placeholders(text))
    entry = ElementTree.Element("message", {"numerus": "yes"} if has_plural else {})
    ElementTree.SubElement(entry, "source").text = text
    translation = ElementTree.SubElement(entry, "translation", type="unfinished")
    if has_plural:
        ElementTree.SubElement(translation, "numerusform")
    return entry


def update_file(path: Path, language: str) -> None:
    entries = ElementTree.parse(path).iter("message") if path.exists() else ()
    existing = {entry.findtext("source"): entry for entry in entries}
    root = ElementTree.Element("TS", version="2.1", language=language)
    context = ElementTree.SubElement(root, "context")
    ElementTree.SubElement(context, "name").text = TRANSLATION_CONTEXT
    context.extend([existing[text] if text in existing else create_entry(text) for text in list_texts()])
    ElementTree.indent(root)
    path.parent.mkdir(exist_ok=True)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


if __name__ == "__main__":
    update_file(ROOT / "i18n" / f"diseasemap_{sys.argv[1]}.ts", sys.argv[1])
