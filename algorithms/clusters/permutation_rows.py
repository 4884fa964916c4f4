"""Selects the rows for the tests that permute individuals."""

from collections.abc import Mapping, Sequence

from ...core.arrays import Floats, Mask
from ...core.feedback import Feedback
from ...core.messages import Message
from ..framework.text import tr
from ..shared.inputs.row_selection import select_usable_rows


def select_permutation_rows(
    exclusion_masks: Mapping[Message, Mask], count_columns: Sequence[Floats], feedback: Feedback
) -> tuple[Mask, list[str]]:
    """Return the usable rows, and the warnings logged about excluded rows and fractional counts."""
    selection = select_usable_rows(exclusion_masks)
    warnings = selection.log_exclusions(feedback)
    if fractional_count := sum((counts[selection.is_usable] % 1 > 0).sum() for counts in count_columns):
        warnings.append(
            tr(
                "These tests shuffle whole people, so {fractional_count:,} fractional "
                "{fractional_count:count is|counts are} rounded up or down at random.",
                fractional_count=fractional_count,
            )
        )
        feedback.log_warning(warnings[-1])
    return selection.is_usable, warnings
