"""The features of an input, corrected where QGIS's data provider would misread its file."""

import codecs
import re
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsMemoryProviderUtils,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QUrl, QUrlQuery

from ....core.feedback import Feedback
from ....core.messages import DataError, Message
from ....core.tables.invalid_utf8 import has_invalid_utf8, transcode_rows
from ....core.tables.labels import Labels
from ....core.tables.nul_bytes import has_stray_nul_bytes, remove_nul_bytes
from ....core.tables.workbook_epoch import convert_to_1900_epoch, has_1904_epoch
from ..geometry import extract_polygons
from ..storage.file_handles import pin_connection_pool
from ..storage.location import Location

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_DELIMITED_TEXT = "delimitedtext"


@dataclass(frozen=True)
class ReadContext:
    processing_context: QgsProcessingContext
    feedback: Feedback
    cleanup: ExitStack
    """Closed when the run ends, to delete temporary copies of inputs."""


@dataclass(frozen=True)
class InputSource:
    features: QgsProcessingFeatureSource
    provider: str = ""
    uri: str = ""
    encoding: str = ""
    """Python's name for the encoding of a text layer, or empty if Python does not know it."""
    replacement: QgsVectorLayer | None = None
    """The corrected layer, which `features` reads but does not own."""
    corrected_path: Path | None = None
    """The temporary text file that `replacement` reads."""

    @property
    def text_uri(self) -> str:
        return self.uri if self.provider == _DELIMITED_TEXT else ""

    @property
    def text_settings(self) -> dict[str, str]:
        """The settings of a delimited text layer."""
        return dict(QUrlQuery(QUrl(self.text_uri)).queryItems(QUrl.ComponentFormattingOption.FullyDecoded))

    def apply_decimal_mark(self, numbers: Labels) -> Labels:
        """Append a zero to 3,083 in a layer set to decimal commas, so that it cannot be read as thousands."""
        if self.text_settings.get("decimalPoint") != ",":
            return numbers
        return numbers.rename_categories([re.sub(r"(,\d{3})\s*$", r"\g<1>0", text) for text in numbers.names])


def open_input_source(
    context: ReadContext, features: QgsProcessingFeatureSource, layer: QgsVectorLayer | None, is_whole_file: bool
) -> InputSource:
    source = InputSource(features)
    if layer:
        source = InputSource(features, layer.providerType(), layer.source())
        encoding = source.text_settings.get("encoding") or layer.dataProvider().encoding() or "UTF-8"
        source, path = replace(source, encoding=_get_codec_name(encoding)), Path(Location.from_layer(layer).path)
        is_text = source.provider == _DELIMITED_TEXT or path.suffix.lower() in TEXT_SUFFIXES
        if is_text and path.is_file():
            source = _correct_text(context, source, layer, path, is_whole_file)
        elif has_1904_epoch(path):
            source = _correct_dates(context, source, layer, path)
    if QgsWkbTypes.geometryType(features.wkbType()) == Qgis.GeometryType.Unknown:
        return _convert_collections(context, source)
    return source


def write_1900_workbook(context: ReadContext, path: Path) -> Path:
    """Return the path of a temporary copy of a 1904-epoch workbook, whose dates GDAL reads correctly."""
    output_path = _create_temporary_path(context, path)
    convert_to_1900_epoch(path, output_path)
    context.feedback.log_info(
        Message("'{file}' uses the 1904 date system. Its dates are read as Excel shows them.", file=path.name)
    )
    return output_path


def _create_temporary_path(context: ReadContext, path: Path) -> Path:
    """A path in a private directory that is deleted when the run ends, because the copy may hold patient records."""
    directory = TemporaryDirectory(
        dir=QgsProcessingUtils.tempFolder(context.processing_context), ignore_cleanup_errors=True
    )
    return Path(context.cleanup.enter_context(directory), path.name)


def _get_codec_name(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        return ""


def _open_copy(context: ReadContext, layer: QgsVectorLayer, path: Path) -> QgsVectorLayer:
    """Open `path` until the run ends, with the settings of `layer` except for its filter."""
    registry, provider = QgsProviderRegistry.instance(), layer.providerType()
    if provider == _DELIMITED_TEXT:
        uri = f"{path.as_uri()}?{layer.source().partition('?')[2]}"
    else:
        uri = registry.encodeUri(
            provider, registry.decodeUri(provider, layer.source()) | {"path": str(path), "subset": ""}
        )
    copy = QgsVectorLayer(uri, layer.name(), provider)
    context.cleanup.callback(_delete_layer, copy)
    if provider != _DELIMITED_TEXT:
        copy.setProviderEncoding(layer.dataProvider().encoding())
    copy.setCrs(layer.crs())
    return copy


def _delete_layer(layer: QgsVectorLayer) -> None:
    with pin_connection_pool(layer):
        sip.delete(layer)


def _correct_text(
    context: ReadContext, source: InputSource, layer: QgsVectorLayer, path: Path, is_whole_file: bool
) -> InputSource:
    """QGIS truncates a line or cell at a NUL, and decodes all invalid bytes as U+FFFD, which merges distinct names."""
    has_nul_bytes = has_stray_nul_bytes(path)
    has_invalid_bytes = source.encoding == "utf-8" and has_invalid_utf8(path)
    if not (has_nul_bytes or has_invalid_bytes):
        return source
    # A filter, selection, edit or join was applied to the damaged rows, and cannot be carried over.
    if is_whole_file:
        data = remove_nul_bytes(path.name, path.read_bytes())
        copy_path = _create_temporary_path(context, path)
        copy_path.write_bytes(transcode_rows(path.name, data) if has_invalid_bytes else data)
        if (types_path := path.with_suffix(".csvt")).is_file():
            shutil.copyfile(types_path, copy_path.with_suffix(".csvt"))
        copy = _open_copy(context, layer, copy_path)
        if copy.fields().names() == layer.fields().names():
            if has_nul_bytes:
                context.feedback.log_info(Message("'{file}' holds NUL characters, which are ignored.", file=path.name))
            if has_invalid_bytes:
                context.feedback.log_warning(
                    Message(
                        "'{file}' is not valid UTF-8, and is read as Windows-1252. If accents look wrong, set the "
                        "encoding in the layer's properties.",
                        file=path.name,
                    )
                )
            features = QgsProcessingFeatureSource(copy, context.processing_context)
            return replace(source, features=features, uri=copy.source(), replacement=copy, corrected_path=copy_path)
    if has_nul_bytes:
        raise DataError(
            "'{file}' contains NUL characters, at which QGIS truncates rows. Clear the layer's filter, selection, "
            "joins and unsaved edits, or save the file again from a spreadsheet program.",
            file=path.name,
        )
    context.feedback.log_warning(
        Message(
            "'{file}' is not valid UTF-8, so names that differ only in accents may be merged. Set the encoding in "
            "the layer's properties.",
            file=path.name,
        )
    )
    return source


def _correct_dates(context: ReadContext, source: InputSource, layer: QgsVectorLayer, path: Path) -> InputSource:
    """Keep the layer's rows and joined fields, and take its stored values from a converted workbook."""
    if layer.isModified():
        raise DataError(
            "'{file}' uses the 1904 date system, so QGIS shows its dates four years early. Discard the layer's "
            "unsaved edits, and make them in a spreadsheet program.",
            file=path.name,
        )
    copy_path = write_1900_workbook(context, path)
    copy = _open_copy(context, layer, copy_path)
    stored_rows = {feature.id(): feature.attributes() for feature in copy.getFeatures()}

    def correct_feature(feature: QgsFeature) -> None:
        # The file's own fields come before joined and virtual ones.
        stored = stored_rows[feature.id()]
        feature.setAttributes([*stored, *feature.attributes()[len(stored) :]])

    return _copy_to_memory(context, source, source.features.wkbType(), correct_feature)


def _convert_collections(context: ReadContext, source: InputSource) -> InputSource:
    """Convert a layer of geometry collections to multipolygons, if every non-empty one contains a polygon."""
    polygon_counts = {True: 0, False: 0}

    def convert_feature(feature: QgsFeature) -> None:
        if not feature.geometry().isEmpty():
            feature.setGeometry(extract_polygons(feature.geometry()))
            polygon_counts[not feature.geometry().isEmpty()] += 1

    converted = _copy_to_memory(context, source, Qgis.WkbType.MultiPolygon, convert_feature)
    return converted if polygon_counts[True] and not polygon_counts[False] else source


def _copy_to_memory(
    context: ReadContext, source: InputSource, wkb_type: Qgis.WkbType, update_feature: Callable[[QgsFeature], None]
) -> InputSource:
    original = source.features
    layer = QgsMemoryProviderUtils.createMemoryLayer(
        original.sourceName(), original.fields(), wkb_type, original.sourceCrs()
    )
    iterator = original.getFeatures(QgsFeatureRequest(), Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks)
    try:
        for feature in iterator:
            context.feedback.check_cancelled()
            update_feature(feature)
            if not layer.dataProvider().addFeature(feature):
                reason = layer.dataProvider().lastError()
                raise DataError("Cannot read '{layer}': {reason}", layer=original.sourceName(), reason=reason)
    finally:
        iterator.close()
    return InputSource(QgsProcessingFeatureSource(layer, context.processing_context), replacement=layer)
