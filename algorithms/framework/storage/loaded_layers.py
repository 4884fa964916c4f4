"""Closes and reopens the layers that read a destination: Windows locks their files, and their data would go stale."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from qgis.core import (
    QgsDataProvider,
    QgsMapLayer,
    QgsMapLayerStore,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSignalBlocker

from ....core.messages import DataError, format_list
from .dependencies import list_source_locations
from .destination import Destination
from .file_handles import open_vector_file, pin_connection_pool
from .location import Location
from .main_thread import run_on_main_thread
from .transaction import OutputTransaction


def check_replaceable(destination: Destination, context: QgsProcessingContext) -> None:
    """Raise DataError before the computation if `destination` is locked, in edit mode or holds the project."""
    layers = [layer for store in _list_stores(context) for layer in _find_layers(store, [destination])]
    _require_no_edits(layers)
    _require_project_not_overwritten(destination, context.project() or QgsProject.instance())
    if not layers:
        destination.require_unlocked()


def commit_with_layers_closed(
    transaction: OutputTransaction,
    destinations: Sequence[Destination],
    context: QgsProcessingContext,
    feedback: QgsProcessingFeedback,
) -> bool:
    """Return False if the run was cancelled before any file was replaced."""
    task_store, project_store = _list_stores(context)
    replaced = [destination for destination in destinations if destination.list_existing_files()]

    def replace_files() -> None:
        transaction.commit()
        for destination in replaced:
            if QgsVectorFileWriter.driverForExtension(destination.suffix[1:]) not in ("", "PDF"):
                # A pooled connection of any other layer on this file would serve the old columns to new layers.
                with open_vector_file(str(destination.path)):
                    pass

    def commit() -> None:
        # In one call on the main thread, so that the project cannot be drawn or saved with its layers closed.
        layers = _find_layers(project_store, destinations)
        _require_no_edits(layers)
        try:
            with _close_layers(layers):
                replace_files()
        except DataError as error:
            if not layers:
                raise
            raise DataError(
                "{problem} If this repeats, remove {layers} from the project, or choose another output.",
                problem=error.message,
                layers=_format_names(layers),
            ) from None

    with _close_layers(_find_layers(task_store, destinations)):
        if _find_layers(project_store, destinations):
            return run_on_main_thread(commit, feedback)
        replace_files()
    return True


def _list_stores(context: QgsProcessingContext) -> tuple[QgsMapLayerStore, QgsMapLayerStore]:
    return context.temporaryLayerStore(), (context.project() or QgsProject.instance()).layerStore()


def _find_layers(store: QgsMapLayerStore, destinations: Sequence[Destination]) -> list[QgsMapLayer]:
    existing = [destination for destination in destinations if destination.list_existing_files()]
    if not existing:
        return []

    def is_reading_destination(layer: QgsMapLayer, *, resolve_tables: bool) -> bool:
        locations = list_source_locations(layer.providerType(), layer.source(), resolve_tables=resolve_tables)
        return any(destination.overlaps(location) for destination in existing for location in locations)

    # The first test opens no GeoPackage, which matters in a project with hundreds of layers.
    return [
        layer
        for layer in store.mapLayers().values()
        if layer.isValid()
        and is_reading_destination(layer, resolve_tables=False)
        and is_reading_destination(layer, resolve_tables=True)
    ]


def _format_names(layers: Sequence[QgsMapLayer]) -> str:
    return format_list([f"'{layer.name()}'" for layer in layers])


def _require_project_not_overwritten(destination: Destination, project: QgsProject) -> None:
    scheme, _, path = project.fileName().partition("?")[0].partition(":")
    is_whole_file = not (destination.table or destination.appends)
    if scheme == "geopackage" and is_whole_file and destination.overlaps(Location(path)):
        raise DataError(
            "'{project_path}' holds the open project, which would be lost. Use 'Save to GeoPackage' to write one "
            "table, or choose another file.",
            project_path=destination.path,
        )


def _require_no_edits(layers: Sequence[QgsMapLayer]) -> None:
    if editable := [layer for layer in layers if layer.isEditable()]:
        raise DataError(
            "An output would replace {layers}, which is being edited. Stop editing it, or choose another output.",
            layers=_format_names(editable),
        )


@contextmanager
def _close_layers(layers: Sequence[QgsMapLayer]) -> Iterator[None]:
    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(_close_layer(layer))
        yield


@contextmanager
def _close_layer(layer: QgsMapLayer) -> Iterator[None]:
    """The layer keeps its id, style, filter and joins. Only an invalid source makes QGIS delete its provider."""
    source, name, provider, crs = layer.source(), layer.name(), layer.providerType(), layer.crs()
    options = QgsDataProvider.ProviderOptions()
    options.transformContext = layer.transformContext()
    # An attribute table or a join must never see the layer without its data.
    with pin_connection_pool(layer), QSignalBlocker(layer):
        layer.setDataSource("", name, "ogr" if isinstance(layer, QgsVectorLayer) else provider, options)
    try:
        yield
    except BaseException:
        layer.setDataSource(source, name, provider, options)
        layer.setCrs(crs)
        raise
    layer.setDataSource(source, name, provider, options)


def cancel_layer_loading(sources: Iterable[str], context: QgsProcessingContext) -> None:
    """Remove `sources` from the layers that QGIS adds to the project when the run ends."""
    pending_layers = context.layersToLoadOnCompletion()
    for source in sources:
        pending_layers.pop(source, None)
    context.setLayersToLoadOnCompletion(pending_layers)
