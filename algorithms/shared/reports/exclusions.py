"""Logs the areas that have no result."""

from collections.abc import Sequence

from ....core.feedback import Feedback
from ....core.messages import Message
from ...framework.text import format_message


def log_exclusions(exclusions: Sequence[Message], feedback: Feedback) -> list[str]:
    """Log one warning for each reason, and return the lines for a report."""
    lines = [
        format_message(Message("{reason}; no result for {areas}.", exclusion.rows, reason=exclusion))
        for exclusion in exclusions
    ]
    for line in lines:
        feedback.log_warning(line)
    return lines
