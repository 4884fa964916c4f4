"""The path of one run: validate, read, compute, stage, commit."""

import traceback
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Protocol

from qgis.core import QgsProcessingContext, QgsProcessingFeedback

from ....core.feedback import Feedback
from ..data.provenance import Provenance
from ..data.result import ToolResult
from ..definitions.parameters import Declaration, FieldParameter
from ..readers.feature_table import FeatureTable
from ..readers.input_source import ReadContext
from ..readers.parameter_values import ParameterReader
from ..storage.loaded_layers import commit_with_layers_closed
from ..storage.transaction import OutputTransaction
from ..text import extend_formatter
from ..writers.context import PostProcessor, WriteContext
from ..writers.tool_result import write_result
from .arguments import Arguments
from .errors import convert_errors, release_references
from .feedback import ProcessingFeedback
from .model_transaction import active_model
from .validation import build_arguments

# Fractions of the progress bar.
_READING_END, _COMPUTING_END = 0.2, 0.6


class RunnableTool(Protocol):
    """What the runner needs of a `Tool`, beyond QGIS's algorithm interface."""

    @property
    def tool_id(self) -> str: ...
    @property
    def title(self) -> str: ...
    def get_declarations(self) -> Sequence[Declaration]: ...
    def read_inputs(self, arguments: Arguments, feedback: Feedback) -> Any: ...
    def compute_result(self, inputs: Any, arguments: Arguments, feedback: Feedback, /) -> ToolResult: ...


def run_tool(
    tool: RunnableTool, raw_values: dict[str, Any], context: QgsProcessingContext, qgis_feedback: QgsProcessingFeedback
) -> tuple[dict[str, Any], list[PostProcessor]]:
    """Return the results, and the work that is left for the main thread. No file stays open or staged."""
    labels = {declaration.name: declaration.label for declaration in tool.get_declarations()}
    feedback = ProcessingFeedback(qgis_feedback)
    with ExitStack() as cleanup, extend_formatter(parameter_labels=labels):
        read_context = ReadContext(context, feedback.create_subtask(0, _READING_END), cleanup)
        try:
            with convert_errors():
                return _run_phases(tool, ParameterReader(tool, raw_values, read_context), feedback)
        except BaseException as error:
            release_references(error)
            raise


def _run_phases(
    tool: RunnableTool, reader: ParameterReader, feedback: ProcessingFeedback
) -> tuple[dict[str, Any], list[PostProcessor]]:
    arguments = build_arguments(tool.get_declarations(), reader)
    tables = [value for value in arguments.values.values() if isinstance(value, FeatureTable)]
    fields = [
        declaration
        for declaration in tool.get_declarations()
        if isinstance(declaration, FieldParameter) and arguments[declaration]
    ]
    field_names = {parameter.name.lower(): arguments[parameter] for parameter in fields}
    row_labeller = tables[0].label_rows if tables else None
    try:
        with extend_formatter(field_names=field_names, row_labeller=row_labeller), convert_errors():
            inputs = tool.read_inputs(arguments, reader.read_context.feedback)
            result = tool.compute_result(inputs, arguments, feedback.create_subtask(_READING_END, _COMPUTING_END))
            # Large inputs are freed before the outputs are written.
            del inputs
            return _write_outputs(tool, result, arguments, reader.raw_values, tables, feedback)
    finally:
        for table in tables:
            table.close_iterators()


def _write_outputs(
    tool: RunnableTool,
    result: ToolResult,
    arguments: Arguments,
    raw_values: dict[str, Any],
    tables: Sequence[FeatureTable],
    feedback: ProcessingFeedback,
) -> tuple[dict[str, Any], list[PostProcessor]]:
    model, context, settings = active_model.get(), arguments.read_context.processing_context, arguments.serialise()
    history = tables[0].provenance.history if tables else ()
    all_credits = tuple(dict.fromkeys(credit for table in tables for credit in table.provenance.credits))
    write_context = WriteContext(
        algorithm=tool,
        raw_values=dict(raw_values),
        processing_context=context,
        feedback=feedback.create_subtask(_COMPUTING_END, 1),
        qgis_feedback=feedback.qgis_feedback,
        transaction=model.transaction if model else OutputTransaction(),
        destinations=dict(arguments.destinations),
        earlier_destinations=model.destinations if model else (),
        default_provenance=Provenance(history, all_credits),
        record_run=lambda provenance: provenance.add_entry(tool.tool_id, tool.title, settings),
    )
    try:
        write_result(result, write_context)
        for line in result.summary:
            feedback.log_info(line)
        for table in tables:
            table.close_iterators()
        feedback.check_cancelled()
        if model:
            return model.add_step(write_context)
        write_context.transaction.prepare()
        destinations = write_context.written_destinations
        if not commit_with_layers_closed(write_context.transaction, destinations, context, feedback.qgis_feedback):
            feedback.check_cancelled()
        return write_context.results, write_context.post_processors
    except BaseException as error:
        write_context.discard_layers()
        # Frames may hold staged files open.
        traceback.clear_frames(error.__traceback__)
        raise
    finally:
        if model is None:
            write_context.transaction.close()
