"""A written layer's style and metadata: staged with its file, then applied to the loaded layer."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import ClassVar

from qgis.core import (
    Qgis,
    QgsFeatureRequest,
    QgsLayerMetadata,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from ....core.messages import Message
from ..data.provenance import Provenance
from ..data.style import Style
from ..storage.destination import Destination
from ..storage.file_handles import open_vector_file
from ..storage.location import Location
from ..storage.sidecars import LayerKind, find_style_owners, get_layer_kind
from ..text import tr
from .context import WriteContext
from .layer_tree import expand_legend, move_to_top, set_load_handler
from .renderer import apply_style


@dataclass(frozen=True, kw_only=True)
class LayerPostProcessor:
    layer_hint: ClassVar[QgsProcessingUtils.LayerHint]
    source: str
    """The source or layer id that the run reports, valid after the commit."""
    staged_source: str
    destination: Destination
    provenance: Provenance
    style: Style | None
    saves_style: bool

    def apply(self, context: QgsProcessingContext) -> None:
        if self.destination.appends:
            return
        will_load = context.willLoadLayerOnCompletion(self.source)
        # An unneeded layer would keep the file open, and Windows could not replace it in the next run.
        may_open = will_load or not self.saves_style
        layer = QgsProcessingUtils.mapLayerFromString(self.source, context, may_open, self.layer_hint)
        if layer is not None:
            self.apply_styling(layer)
        if will_load and self.style:
            set_load_handler(context, self.source, move_to_top if self.style.is_outline else expand_legend)

    def apply_styling(self, layer: QgsMapLayer) -> None:
        metadata = QgsLayerMetadata()
        if self.destination.path and self.destination.suffix != ".gpkg":
            # Identifies the owner of the .qml and .qmd files, which every file with the same stem reads.
            metadata.setIdentifier(self.destination.path.name)
        metadata.setCrs(layer.crs())
        metadata.setHistory(list(self.provenance.history))
        metadata.setRights(list(self.provenance.credits))
        layer.setMetadata(metadata)


@dataclass(frozen=True, kw_only=True)
class VectorPostProcessor(LayerPostProcessor):
    layer_hint = QgsProcessingUtils.LayerHint.UnknownType
    label: str
    layer_name: str
    style_name: str
    aliases: dict[str, str]

    def apply(self, context: QgsProcessingContext) -> None:
        super().apply(context)
        if self.layer_name and not self.destination.appends and context.willLoadLayerOnCompletion(self.source):
            details = context.layerToLoadOnCompletionDetails(self.source)
            # Any other name is the user's own.
            if details.name == self.label:
                details.name = self.layer_name

    def apply_styling(self, layer: QgsVectorLayer) -> None:
        for index, field in enumerate(layer.fields()):
            layer.setFieldAlias(index, self.aliases.get(field.name(), ""))
        if self.style and layer.isSpatial():
            apply_style(self.style, layer)
        super().apply_styling(layer)

    def open_staged_layer(self) -> AbstractContextManager[QgsVectorLayer]:
        return open_vector_file(self.staged_source, self.label)

    def build_styled_copy(self, context: QgsProcessingContext) -> QgsVectorLayer:
        """Return the staged rows in a memory layer, which holds no file open."""
        if staged := context.temporaryLayerStore().mapLayer(self.staged_source):
            copy = staged.materialize(QgsFeatureRequest())
        else:
            with self.open_staged_layer() as staged:
                copy = staged.materialize(QgsFeatureRequest())
        self.apply_styling(copy)
        return copy

    def stage_style(self, context: WriteContext) -> None:
        if not self.saves_style:
            return
        with self.open_staged_layer() as layer:
            # GDAL writes some formats that it cannot read, and cannot open others if they have no rows.
            error = self._save_style(layer) if layer.isValid() else ""
        if error:
            raise self.destination.build_write_error(context.transaction.resolve_staged_paths(error))

    def _save_style(self, layer: QgsVectorLayer) -> str:
        """Save it inside a GeoPackage, or beside any other file. Return QGIS's error text, or an empty string."""
        self.apply_styling(layer)
        location = Location.from_layer(layer)
        source = f"{location.path}|layername={location.table}"
        is_saved, error = QgsProviderRegistry.instance().saveLayerMetadata("ogr", source, layer.metadata())
        if not is_saved:
            return error or tr("The layer's history could not be saved.")
        if layer.dataProvider().styleStorageCapabilities() & Qgis.ProviderStyleStorageCapability.SaveToDatabase:
            return save_database_style(layer, self.style_name or self.label, is_default=True)
        error, is_saved = layer.saveDefaultStyle(QgsMapLayer.StyleCategory.AllStyleCategories)
        return "" if is_saved else error


def save_database_style(layer: QgsVectorLayer, name: str, *, is_default: bool) -> str:
    """Return QGIS's error text, or an empty string."""
    # QGIS 3.44 deprecates the only form of this call that 3.40 has.
    if hasattr(layer, "saveStyleToDatabaseV2"):
        return layer.saveStyleToDatabaseV2(name, "", is_default, "")[1]
    return layer.saveStyleToDatabase(name, "", is_default, "") or ""


def can_save_style(destination: Destination, context: WriteContext) -> bool:
    """False if there is no file, or if the .qml and .qmd files with its stem belong to another data set."""
    path = destination.path
    if path is None or destination.suffix == ".gpkg":
        return path is not None
    run_paths = [other.path for other in (*context.destinations.values(), *context.earlier_destinations) if other.path]
    owners = find_style_owners(path, run_paths)
    if owners and get_layer_kind(path) is not LayerKind.OTHER:
        context.feedback.log_warning(
            Message(
                "The style of '{file}' is not saved, because '{other}' would share its style file. To keep the style "
                "with the file, choose another name.",
                file=path.name,
                other=owners[0].name,
            )
        )
    return not owners
