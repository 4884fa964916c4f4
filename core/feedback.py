"""The interface through which long work logs, reports progress and is cancelled."""

from __future__ import annotations

from typing import Protocol

from .messages import Message


class Feedback(Protocol):
    def log_info(self, message: Message | str) -> None:
        """A `str` is text that is already translated. A line that the run has logged before is skipped."""

    def log_warning(self, message: Message | str) -> None: ...

    def set_progress(self, fraction: float) -> None:
        """Report progress from 0 to 1. Raises if the run was cancelled."""

    def check_cancelled(self) -> None:
        """Raise if the run was cancelled."""

    def create_subtask(self, start: float, end: float) -> Feedback:
        """Return a feedback whose progress from 0 to 1 maps to `start` to `end` of this one."""


class NullFeedback:
    """Discards messages and progress, and never cancels."""

    def log_info(self, message: Message | str) -> None:
        pass

    def log_warning(self, message: Message | str) -> None:
        pass

    def set_progress(self, fraction: float) -> None:
        pass

    def check_cancelled(self) -> None:
        pass

    def create_subtask(self, start: float, end: float) -> Feedback:
        return self


NULL_FEEDBACK: Feedback = NullFeedback()
