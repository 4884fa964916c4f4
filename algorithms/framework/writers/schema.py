"""Builds an output's fields, and resolves name collisions."""

import datetime
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from qgis.core import QgsField, QgsFields
from qgis.PyQt.QtCore import QMetaType

from ....core.messages import Message, format_list
from ..definitions import columns
from ..definitions.columns import Column
from ..text import translate
from .formulas import FORMULA_PATTERNS, escape_text
from .primary_key import KEY_FIELD

_TYPES = {
    float: QMetaType.Type.Double,
    int: QMetaType.Type.Int,
    str: QMetaType.Type.QString,
    datetime.date: QMetaType.Type.QDate,
}
_SHAPEFILE_NAME_LENGTH = 10


@dataclass(frozen=True)
class Schema:
    """`fields` has the input's fields, except those at `dropped_indices`, followed by the new columns."""

    fields: QgsFields
    dropped_indices: tuple[int, ...]
    aliases: dict[str, str]
    changes: tuple[Message, ...]


def build_schema(input_fields: Sequence[QgsField], new_columns: Sequence[Column], suffix: str) -> Schema:
    input_names = {field.name().casefold() for field in input_fields}
    replaced = {column for column in new_columns if column.name in input_names}
    stale = {column.name for column in columns.find_dependent_columns(replaced).difference(new_columns)}
    removed = stale | {column.name for column in replaced}
    dropped_indices = tuple(index for index, field in enumerate(input_fields) if field.name().casefold() in removed)
    retained_fields = [QgsField(field) for index, field in enumerate(input_fields) if index not in dropped_indices]

    changes = []
    for template, names in (
        ("Replaced with new values: {names}.", removed - stale - {columns.NOTE.name, columns.CODE.name}),
        ("Dropped, because they came from the old values: {names}.", stale),
    ):
        if affected := [field.name() for field in input_fields if field.name().casefold() in names]:
            changes.append(Message(template, names=format_list(affected, max_count=40)))
    for field in retained_fields:
        if pattern := FORMULA_PATTERNS.get(suffix):
            field.setName(escape_text(field.name(), pattern))
        if suffix == ".gpkg" and field.name().casefold() == KEY_FIELD and field.isNumeric():
            # A shapefile stores the key as a real number, which a GeoPackage rejects.
            field.setType(QMetaType.Type.LongLong)
    changes += _rename_collisions(retained_fields, new_columns, suffix)

    fields, aliases = QgsFields(), {}
    for field in [*retained_fields, *(QgsField(column.name, _TYPES[column.value_type]) for column in new_columns)]:
        declared_column = columns.BY_NAME.get(field.name())
        alias = field.alias() or (translate(declared_column.alias) if declared_column else "")
        aliases[field.name()] = alias
        aliases.setdefault(field.name()[:_SHAPEFILE_NAME_LENGTH], alias)
        # Aliases are saved in the style. On a field, they cause a warning in formats that do not support them.
        field.setAlias("")
        fields.append(field)
    return Schema(fields, dropped_indices, aliases, tuple(changes))


def _rename_collisions(
    retained_fields: list[QgsField], new_columns: Sequence[Column], suffix: str
) -> Iterator[Message]:
    """Rename the colliding fields in place. GDAL would fail, or give a result's name to an input field."""
    max_length = _SHAPEFILE_NAME_LENGTH if suffix in (".shp", ".dbf") else None
    reserved_names = {column.name for column in new_columns} | ({"geom"} if suffix == ".gpkg" else set())
    existing_names = {field.name()[:max_length].casefold() for field in retained_fields}
    for field in retained_fields:
        name = field.name()
        is_invalid_key = suffix == ".gpkg" and name.casefold() == KEY_FIELD and not field.isNumeric()
        if name[:max_length].casefold() in reserved_names or is_invalid_key:
            name_suffixes = (f"_{number}" for number in itertools.count(1))
            candidates = (
                name[: max_length and max_length - len(name_suffix)] + name_suffix for name_suffix in name_suffixes
            )
            field.setName(
                next(
                    candidate for candidate in candidates if candidate.casefold() not in reserved_names | existing_names
                )
            )
            yield Message(
                "'{old}' is written as '{new}', because its name is already in use.", old=name, new=field.name()
            )
        reserved_names.add(field.name()[:max_length].casefold())
