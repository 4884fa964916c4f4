"""One output transaction for all steps of a bundled model, so that a failed step keeps every earlier file."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingException, QgsProcessingFeedback

from ..storage.destination import Destination
from ..storage.file_handles import pin_connection_pool
from ..storage.loaded_layers import cancel_layer_loading, commit_with_layers_closed
from ..storage.transaction import OutputTransaction
from ..text import tr
from ..writers.context import PostProcessor, WriteContext
from ..writers.post_processor import VectorPostProcessor
from .errors import convert_errors
from .feedback import CANCELLED

# QGIS runs a model's steps on the model's own thread.
active_model: ContextVar[ModelTransaction | None] = ContextVar("active_model", default=None)


class ModelTransaction:
    def __init__(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> None:
        self.transaction = OutputTransaction()
        self.post_processors: list[PostProcessor] = []
        """To apply on the main thread after the commit."""
        self._context, self._feedback = context, feedback
        self.destinations: list[Destination] = []
        self._sources: list[str] = []

    def run_steps(self, run_model: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Call `run_model`, commit the files of all its steps, and return its results with their final paths."""
        token = active_model.set(self)
        try:
            try:
                results = run_model()
            finally:
                active_model.reset(token)
                self._close_staged_layers()
            self._commit()
            return self._resolve_staged_paths(results)
        except BaseException:
            cancel_layer_loading(self._sources, self._context)
            raise
        finally:
            self.transaction.close()

    def add_step(self, step: WriteContext) -> tuple[dict[str, Any], list[PostProcessor]]:
        """Take over the commit of `step`. Return its results and post-processors, redirected to the staged files."""
        # A database write needs the step's algorithm, which QGIS deletes when the step ends.
        self.transaction.run_deferred_writes()
        self.destinations += step.written_destinations
        self._sources += step.written_sources.values()
        staged_sources = {
            source: str(destination.stage(self.transaction))
            for source, destination in zip(step.written_sources.values(), step.written_destinations)
            if destination.path
        }
        step_post_processors: list[PostProcessor] = []
        for post_processor in step.post_processors:
            if isinstance(post_processor, VectorPostProcessor) and not post_processor.destination.path:
                step_post_processors.append(post_processor)
                continue
            self.post_processors.append(post_processor)
            if isinstance(post_processor, VectorPostProcessor):
                staged_sources[post_processor.source] = post_processor.staged_source
                step_post_processors.append(replace(post_processor, source=post_processor.staged_source))
        return {name: staged_sources.get(value, value) for name, value in step.results.items()}, step_post_processors

    def _close_staged_layers(self) -> None:
        store = self._context.temporaryLayerStore()
        for layer in store.mapLayers().values():
            if self.transaction.resolve_staged_paths(layer.source()) != layer.source():
                with pin_connection_pool(layer):
                    store.removeMapLayer(layer.id())

    def _commit(self) -> None:
        # A model that is cancelled between two steps returns normally.
        with convert_errors():
            if not self._feedback.isCanceled():
                self.transaction.prepare()
                if commit_with_layers_closed(self.transaction, self.destinations, self._context, self._feedback):
                    return
        raise QgsProcessingException(tr(CANCELLED))

    def _resolve_staged_paths(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._resolve_staged_paths(item) for key, item in value.items()}
        return self.transaction.resolve_staged_paths(value) if isinstance(value, str) else value
