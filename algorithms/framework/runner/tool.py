"""The base class of every tool. It exposes a class's declarations as a Processing algorithm."""

from __future__ import annotations

import functools
import html
import inspect
from typing import TYPE_CHECKING, Any, ClassVar

from qgis.core import QgsProcessingAlgorithm, QgsProcessingContext, QgsProcessingFeedback
from qgis.PyQt.QtGui import QIcon

from ..definitions.groups import Group
from ..definitions.parameters import Declaration, ParameterSet
from ..resources import get_icon_path, load_icon
from ..text import translate
from .libraries import require_libraries

if TYPE_CHECKING:
    from ....core.feedback import Feedback
    from ..data.result import ToolResult
    from .arguments import Arguments


class Tool[Inputs](QgsProcessingAlgorithm):
    """A subclass declares its dialog as class attributes, in order. Its docstring is its help.

    Modules that need numpy or scipy are imported inside the two methods, so that QGIS starts quickly and the toolbox
    loads without them.
    """

    tool_id: ClassVar[str]
    title: ClassVar[str]
    toolbox_group: ClassVar[Group]
    keywords: ClassVar[str]

    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> Inputs:
        """Read and validate the data, including geometry and neighbours."""
        raise NotImplementedError

    def compute_result(self, inputs: Inputs, arguments: Arguments, feedback: Feedback, /) -> ToolResult:
        """Compute the outputs. It writes no file and does not modify `inputs`."""
        raise NotImplementedError

    @classmethod
    @functools.cache
    def get_declarations(cls) -> tuple[Declaration, ...]:
        """Base classes come first, and an overridden attribute keeps its position."""
        classes = [base for base in reversed(cls.__mro__) if issubclass(base, Tool)]
        declarations: list[Declaration] = []
        for member in {name: value for base in classes for name, value in vars(base).items()}.values():
            if isinstance(member, ParameterSet):
                declarations += member.parameters.values()
            elif isinstance(member, Declaration):
                declarations.append(member)
        return tuple(declarations)

    @classmethod
    def get_help_paragraphs(cls) -> list[str]:
        """Return them untranslated."""
        return [" ".join(block.split()) for block in inspect.cleandoc(cls.__doc__ or "").split("\n\n")]

    def name(self) -> str:
        return self.tool_id

    def displayName(self) -> str:
        return translate(self.title)

    def group(self) -> str:
        return translate(self.toolbox_group.title)

    def groupId(self) -> str:
        return self.toolbox_group.group_id

    def tags(self) -> list[str]:
        return translate(self.keywords).split(", ")

    def icon(self) -> QIcon:
        return load_icon(self.tool_id)

    def svgIconPath(self) -> str:
        return get_icon_path(self.tool_id)

    def shortDescription(self) -> str:
        return translate(self.get_help_paragraphs()[0])

    def shortHelpString(self) -> str:
        # QGIS makes a paragraph of each line.
        return "\n".join(html.escape(translate(text), quote=False) for text in self.get_help_paragraphs())

    def createInstance(self) -> Tool[Inputs]:
        return type(self)()

    def initAlgorithm(self, configuration: Any = None) -> None:
        for declaration in self.get_declarations():
            declaration.add_to(self)

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        with require_libraries():
            from .run import run_tool

            self._results, self._post_processors = run_tool(
                self, parameters, context, feedback or QgsProcessingFeedback()
            )
        return self._results

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> dict[str, Any]:
        for post_processor in self._post_processors:
            post_processor.apply(context)
        return self._results
