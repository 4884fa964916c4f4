"""The parameters of the tools that publish: the suppression rule and the page's title."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...framework.data.provenance import Provenance
from ...framework.definitions.parameters import (
    BooleanParameter,
    EnumParameter,
    NumberParameter,
    ParameterSet,
    StringParameter,
)
from . import neighbours

if TYPE_CHECKING:
    from ....core.disclosure.suppression import SuppressionRule

# The lowest and highest suppressed count of each option of RULE but the last.
_PRESET_RANGES = ((1, 9), (0, 15), (1, 10), (1, 7))

RULE = EnumParameter(
    "RULE",
    "Rule for small counts",
    "Which counts must not be published. Use your agency's rule.",
    (
        "Hide 1 to 9 (CDC WONDER, NCHS)",
        "Hide all under 16 (US Cancer Statistics)",
        "Hide 1 to 10 (CMS)",
        "Hide 1 to 7 (NHS England)",
        "My own rule (under the advanced parameters)",
    ),
)
HIGHEST_HIDDEN = NumberParameter(
    "HIGHEST_HIDDEN", "My own rule: highest count to hide", "Used with 'My own rule'.", 4, 1, 100, advanced=True
)
HIDE_ZERO = BooleanParameter("HIDE_ZERO", "My own rule: hide zeros too", "Used with 'My own rule'.")
STRICT = BooleanParameter(
    "STRICT",
    "Strict: no colour for hidden areas",
    "Otherwise a hidden area shows a broad class of smoothed risk, where at least three counts would fit it.",
)
INTERNAL = BooleanParameter(
    "INTERNAL",
    "Internal version: hide nothing",
    "Shows small counts. The page is then marked as not for publication.",
)
NEIGHBOURS_FILE = replace(
    neighbours.FILE, help="Only if the smoothing took its neighbours from a file: the same file again."
)
TITLE = StringParameter(
    "TITLE",
    "Title",
    "Such as: Sudden infant deaths in North Carolina, 1974-78. Left empty, it is made from what the data say.",
    advanced=False,
)


@dataclass(frozen=True, kw_only=True)
class DisclosureSettings:
    rule_index: int
    highest_hidden: float
    hide_zero: bool
    is_strict: bool
    gal_path: Path | None

    @property
    def rule(self) -> SuppressionRule:
        return _build_rule(self.rule_index, self.highest_hidden, self.hide_zero)


DISCLOSURE = ParameterSet(
    DisclosureSettings,
    rule_index=RULE,
    highest_hidden=HIGHEST_HIDDEN,
    hide_zero=HIDE_ZERO,
    is_strict=STRICT,
    gal_path=NEIGHBOURS_FILE,
)


def restore_rule(provenance: Provenance) -> SuppressionRule | None:
    """Return the rule of the latest run of Protect Small Counts, if there was one."""
    settings = provenance.get_settings("protectcounts")
    if RULE.name not in settings:
        return None
    return _build_rule(settings[RULE.name], settings.get(HIGHEST_HIDDEN.name, 0), settings.get(HIDE_ZERO.name, False))


def _build_rule(rule_index: int, highest_hidden: float, hide_zero: bool) -> SuppressionRule:
    from ....core.disclosure.suppression import SuppressionRule

    if rule_index < len(_PRESET_RANGES):
        return SuppressionRule(*_PRESET_RANGES[rule_index])
    return SuppressionRule(0 if hide_zero else 1, int(highest_hidden))
