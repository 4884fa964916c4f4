"""Dispatches each value of a `ToolResult` to its writer. Files are staged, and not yet committed."""

from dataclasses import replace

import numpy as np

from ..data.map_project import MapLayout
from ..data.report import HtmlPage, Report
from ..data.result import AreaLayer, Raster, RowLayer, TextFile, ToolResult
from ..definitions.outputs import DestinationOutput, FileOutput
from ..storage.destination import Destination
from .context import WriteContext
from .html import render_page, render_report
from .map_project import schedule_map_project, write_pdf
from .post_processor import VectorPostProcessor
from .vector import write_area_layer, write_row_layer


def write_result(result: ToolResult, context: WriteContext) -> None:
    run_metadata = result.run_metadata.copy()
    for value in result.outputs.values():
        if isinstance(value, AreaLayer):
            run_metadata = value.areas.provenance.run_metadata | run_metadata
    context.default_provenance = replace(context.default_provenance, run_metadata=run_metadata)

    for output in _list_displayed_outputs(result, context):
        if context.is_skipped(output):
            context.raw_values[output.name] = "memory:"
            context.destinations[output.name] = Destination(is_requested=True)

    pending = {}
    for output, value in result.outputs.items():
        if not isinstance(output, DestinationOutput):
            # A numpy scalar would reach a model as an object that it cannot compare.
            context.results[output.name] = np.asarray(value).item()
        elif value is not None and not context.is_skipped(output):
            pending[output] = value

    feedback = context.feedback
    layers: dict[DestinationOutput, VectorPostProcessor] = {}
    for index, (output, value) in enumerate(pending.items()):
        context.feedback = feedback.create_subtask(index / len(pending), (index + 1) / len(pending))
        context.feedback.set_progress(0)
        _write_output(output, value, layers, context)
        context.feedback.set_progress(1)
    if result.map_project:
        schedule_map_project(result.map_project, layers, context)


def _list_displayed_outputs(result: ToolResult, context: WriteContext) -> list[DestinationOutput]:
    """Return the layer outputs that a group or a requested PDF shows."""
    groups = result.map_project.groups if result.map_project else ()
    outputs: list[DestinationOutput] = [output for group in groups for output in group.layers]
    for output, value in result.outputs.items():
        if isinstance(value, MapLayout) and not context.is_skipped(output):
            outputs += [value.areas, value.outlines]
    return outputs


def _write_output(
    output: DestinationOutput,
    value: object,
    layers: dict[DestinationOutput, VectorPostProcessor],
    context: WriteContext,
) -> None:
    """Add a written layer to `layers`. A `MapLayout` must come after the layers that it shows."""
    match output, value:
        case _, AreaLayer() as layer:
            layers[output] = write_area_layer(layer, output, context)
        case _, RowLayer() as layer:
            layers[output] = write_row_layer(layer, output, context)
        case FileOutput() as file_output, Raster() as raster:
            # GDAL's bindings are slow to import.
            from .raster import write_raster

            write_raster(raster, file_output, context)
        case FileOutput() as file_output, Report() as report:
            _write_text(render_report(report), file_output, context)
        case FileOutput() as file_output, HtmlPage() as page:
            _write_text(render_page(page), file_output, context)
        case FileOutput() as file_output, MapLayout() as layout:
            write_pdf(layout, file_output, layers, context)
        case FileOutput() as file_output, TextFile(text):
            _write_text(text, file_output, context)
        case _:
            raise TypeError(f"Output {output.name} cannot take a value of type {type(value).__name__}.")


def _write_text(text: str, output: FileOutput, context: WriteContext) -> None:
    destination = context.resolve_file(output)
    try:
        destination.stage(context.transaction).write_text(text, encoding="utf-8")
    except OSError as error:
        raise destination.build_write_error(error.strerror or "") from None
