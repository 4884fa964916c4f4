"""Implements the core's `Feedback` on QGIS's."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ....core.messages import Message
from ..text import format_message

CANCELLED = "Cancelled. Nothing was written."


@dataclass
class _LogState:
    percent: float = -1.0
    lines: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class ProcessingFeedback:
    qgis_feedback: QgsProcessingFeedback
    start: float = 0.0
    end: float = 1.0
    state: _LogState = field(default_factory=_LogState)
    """Shared with all subtasks."""

    def log_info(self, message: Message | str) -> None:
        if line := self._format_new_line(message):
            self.qgis_feedback.pushInfo(line)

    def log_warning(self, message: Message | str) -> None:
        if line := self._format_new_line(message):
            self.qgis_feedback.pushWarning(line)

    def set_progress(self, fraction: float) -> None:
        percent = round(100 * self._scale(fraction), 1)
        # A later pass over an input must not move the bar backwards.
        if percent > self.state.percent:
            self.state.percent = percent
            self.qgis_feedback.setProgress(percent)
        self.check_cancelled()

    def check_cancelled(self) -> None:
        if self.qgis_feedback.isCanceled():
            raise QgsProcessingException(format_message(Message(CANCELLED)))

    def create_subtask(self, start: float, end: float) -> ProcessingFeedback:
        return replace(self, start=self._scale(start), end=self._scale(end))

    def _scale(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)

    def _format_new_line(self, message: Message | str) -> str:
        line = format_message(message)
        if line in self.state.lines:
            return ""
        self.state.lines.add(line)
        return line
