"""Validates all parameters and destinations before the computation starts."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ....core.messages import DataError, ParameterLabel
from ..definitions.outputs import DestinationOutput, FileOutput
from ..definitions.parameters import Declaration, FieldParameter, Parameter, RasterParameter, SourceParameter
from ..readers.parameter_values import ParameterReader
from ..storage.dependencies import list_source_locations
from ..storage.destination import Destination
from ..storage.loaded_layers import check_replaceable
from ..storage.location import Location
from .arguments import Arguments


def build_arguments(declarations: Sequence[Declaration], reader: ParameterReader) -> Arguments:
    parameters = [declaration for declaration in declarations if isinstance(declaration, Parameter)]
    values: dict[str, Any] = dict.fromkeys(parameter.name for parameter in parameters)
    # A field parameter needs its source, which may be declared after it.
    for parameter in sorted(parameters, key=lambda parameter: not isinstance(parameter, SourceParameter)):
        values[parameter.name] = reader.read_value(parameter, values)
    _check_distinct_fields(parameters, values)

    context = reader.read_context.processing_context
    input_locations = _list_input_locations(parameters, values)
    destinations: dict[str, Destination] = {}
    for output in (declaration for declaration in declarations if isinstance(declaration, DestinationOutput)):
        suffix = output.suffix if isinstance(output, FileOutput) else context.preferredVectorFormat()
        destination = Destination.from_raw_value(reader.raw_values.get(output.name), context, suffix)
        destination.check(input_locations, list(destinations.values()))
        check_replaceable(destination, context)
        destinations[output.name] = destination
    loaded_outputs = frozenset(
        name for name in destinations if getattr(reader.raw_values.get(name), "destinationProject", None)
    )
    return Arguments(
        values=values, destinations=destinations, loaded_outputs=loaded_outputs, read_context=reader.read_context
    )


def _check_distinct_fields(parameters: Sequence[Parameter[Any]], values: Mapping[str, Any]) -> None:
    required = [
        parameter for parameter in parameters if isinstance(parameter, FieldParameter) and not parameter.optional
    ]
    for first, second in itertools.combinations(required, 2):
        if first.source.name == second.source.name and values[first.name] == values[second.name] != "":
            raise build_same_field_error(values[first.name], first.name, second.name)


def build_same_field_error(field: str, first_parameter: str, second_parameter: str) -> DataError:
    return DataError(
        "'{field}' is chosen for both {first} and {second}. Choose a different field for each.",
        field=field,
        first=ParameterLabel(first_parameter),
        second=ParameterLabel(second_parameter),
    )


def _list_input_locations(parameters: Sequence[Parameter[Any]], values: Mapping[str, Any]) -> list[Location]:
    locations: list[Location] = []
    for parameter in parameters:
        value = values[parameter.name]
        if isinstance(value, Path):
            locations.append(Location(str(value)))
        elif isinstance(parameter, SourceParameter) and value:
            locations += value.dependencies
        elif isinstance(parameter, RasterParameter):
            locations += [location for raster in value for location in list_source_locations("gdal", raster.source)]
    return locations
