"""The state that the writers of one run share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from qgis.core import QgsProcessingAlgorithm, QgsProcessingContext, QgsProcessingFeedback

from ....core.feedback import Feedback
from ..data.provenance import Provenance
from ..definitions.outputs import DestinationOutput, FileOutput, RasterOutput
from ..storage.destination import Destination, redirect_output
from ..storage.loaded_layers import cancel_layer_loading
from ..storage.transaction import OutputTransaction


class PostProcessor(Protocol):
    """Work for the main thread after the commit. It writes no file, and holds no reference to an input."""

    def apply(self, context: QgsProcessingContext) -> None: ...


@dataclass(kw_only=True)
class WriteContext:
    algorithm: QgsProcessingAlgorithm
    raw_values: dict[str, Any]
    processing_context: QgsProcessingContext
    feedback: Feedback
    qgis_feedback: QgsProcessingFeedback
    transaction: OutputTransaction
    destinations: dict[str, Destination]
    earlier_destinations: Sequence[Destination]
    """Those of the previous steps of a bundled model."""
    default_provenance: Provenance
    record_run: Callable[[Provenance], Provenance]
    """Appends this run's history entry."""
    results: dict[str, Any] = field(default_factory=dict)
    post_processors: list[PostProcessor] = field(default_factory=list)

    @property
    def written_sources(self) -> dict[str, str]:
        """The source or layer id of each output written so far, by name."""
        return {name: self.results[name] for name in self.destinations if name in self.results}

    @property
    def written_destinations(self) -> list[Destination]:
        return [self.destinations[name] for name in self.written_sources]

    def build_provenance(self, provenance: Provenance | None = None) -> Provenance:
        """Return what an output records: its own history or the first input's, this run, and all inputs' credits."""
        default = self.default_provenance
        base = provenance or default
        all_credits = tuple(dict.fromkeys([*default.credits, *base.credits]))
        return self.record_run(
            replace(base, credits=all_credits, run_metadata=base.run_metadata | default.run_metadata)
        )

    def resolve_file(self, output: FileOutput) -> Destination:
        """Return the destination of `output` with a path, even if it is temporary, and record that as a result."""
        destination, raw_value = self.destinations[output.name], self.raw_values.get(output.name)
        if destination.path:
            # The validated path, which may have gained a suffix.
            raw_value = redirect_output(raw_value, str(destination.path))
        is_raster = isinstance(output, RasterOutput)
        resolve_path = self.algorithm.parameterAsOutputLayer if is_raster else self.algorithm.parameterAsFileOutput
        path = self.results[output.name] = resolve_path({output.name: raw_value}, output.name, self.processing_context)
        self.destinations[output.name] = Destination(is_requested=True, path=Path(path))
        return self.destinations[output.name]

    def is_skipped(self, output: DestinationOutput) -> bool:
        return output.optional and not self.destinations[output.name].is_requested

    def discard_layers(self) -> None:
        """After a failure, free the memory layers and load nothing."""
        sources = self.written_sources.values()
        for source in sources:
            self.processing_context.temporaryLayerStore().removeMapLayer(source)
        cancel_layer_loading(sources, self.processing_context)
