"""The validated parameter values of one run. Only tool modules see them: other code receives settings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

from ..definitions.outputs import DestinationOutput
from ..definitions.parameters import Parameter, ParameterSet, PointParameter, RasterParameter, SourceParameter

if TYPE_CHECKING:
    from ..readers.feature_table import FeatureTable
    from ..readers.input_source import ReadContext
    from ..readers.point import MapPoint
    from ..storage.destination import Destination
    from ..storage.location import RasterSource


@dataclass(frozen=True, kw_only=True)
class Arguments:
    values: Mapping[str, Any]
    """By parameter name, so a copy of a declaration with another label or default finds the same value."""
    destinations: Mapping[str, Destination]
    loaded_outputs: frozenset[str] = frozenset()
    read_context: ReadContext
    """For readers that open files themselves."""

    @overload
    def __getitem__(self, key: SourceParameter) -> FeatureTable: ...
    @overload
    def __getitem__(self, key: PointParameter) -> MapPoint | None: ...
    @overload
    def __getitem__(self, key: RasterParameter) -> list[RasterSource]: ...
    @overload
    def __getitem__[Value](self, key: Parameter[Value] | ParameterSet[Value]) -> Value: ...
    def __getitem__(self, key: Parameter[Any] | ParameterSet[Any]) -> Any:
        if isinstance(key, ParameterSet):
            return key.settings_type(**{keyword: self[parameter] for keyword, parameter in key.parameters.items()})
        return self.values[key.name]

    def get_optional_table(self, parameter: SourceParameter) -> FeatureTable | None:
        return self.values[parameter.name]

    def is_requested(self, output: DestinationOutput) -> bool:
        return self.destinations[output.name].is_requested

    def is_loaded(self, output: DestinationOutput) -> bool:
        """Whether QGIS will add the output to a project after the run."""
        return output.name in self.loaded_outputs

    def serialise(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """Return the values that are set, for the layer history. A file is recorded by its name only."""
        values = {name: self.values[name] for name in (self.values if names is None else names)}
        return {name: _serialise_value(value) for name, value in values.items() if value not in ("", None, [])}


def _serialise_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_serialise_value(item) for item in value]
    # Tables, rasters, points and paths have a name.
    return value.authid() if hasattr(value, "authid") else getattr(value, "name", value)
