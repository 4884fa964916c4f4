"""Makes a GeoPackage's 'fid' a unique integer. Valid keys are preserved, because users join on them."""

from collections.abc import Iterable, Iterator

from qgis.core import QgsFeature, QgsFields

from ....core.messages import Message
from .context import WriteContext

KEY_FIELD = "fid"


class KeyTracker:
    """Tracks the primary keys of one output. A missing, negative or fractional key counts as a duplicate."""

    def __init__(self, fields: QgsFields) -> None:
        names = [name.casefold() for name in fields.names()]
        self._index = names.index(KEY_FIELD) if KEY_FIELD in names else None
        self._keys: set[int] = set()
        self._duplicate_count = 0

    def _claim_key(self, key: object) -> bool:
        if isinstance(key, (int, float)) and 0 <= key < 2**63 and key % 1 == 0 and key not in self._keys:
            self._keys.add(int(key))
            return True
        self._duplicate_count += 1
        return False

    def count_duplicates(self, features: Iterable[QgsFeature]) -> Iterator[QgsFeature]:
        for feature in features:
            if self._index is not None:
                self._claim_key(feature[self._index])
            yield feature

    def renumber_duplicates(self, features: Iterable[QgsFeature]) -> Iterator[QgsFeature]:
        """Duplicates come last, with keys above all others, so that they match no row of the input."""
        if self._index is None:
            yield from features
            return
        duplicates = []
        for feature in features:
            if self._claim_key(feature[self._index]):
                yield feature
            else:
                duplicates.append(feature)
        for key, feature in enumerate(duplicates, max(self._keys, default=0) + 1):
            feature.setAttribute(self._index, key)
            yield feature

    def report_duplicates(self, context: WriteContext, layer_id: str, *, is_renumbered: bool) -> None:
        if not self._duplicate_count:
            return
        if is_renumbered:
            context.feedback.log_warning(
                Message(
                    "Rows with a new 'fid', because theirs was repeated, empty or not a whole number: {count:,}. Join "
                    "on an area code instead.",
                    count=self._duplicate_count,
                )
            )
        elif layer := context.processing_context.temporaryLayerStore().mapLayer(layer_id):
            # Without this, QGIS's Make Permanent would fail on the duplicates.
            layer.setCustomProperty("OnConvertFormatRegeneratePrimaryKey", True)
