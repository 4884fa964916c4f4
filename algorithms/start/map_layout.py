"""The captions of Make a Disease Map's print layout."""

from ...core.disclosure.suppression import SuppressionRule
from ..framework.data.map_project import MapLayout
from ..framework.data.provenance import Provenance
from ..framework.definitions.outputs import LayerOutput
from ..framework.text import tr
from ..shared.analyses.smoothers import find_last_smoothing


def build_map_layout(
    areas: LayerOutput, outlines: LayerOutput, title: str, provenance: Provenance, rule: SuppressionRule | None
) -> MapLayout:
    """`rule` is None for the internal version, which suppresses nothing."""
    smoother, _ = find_last_smoothing(provenance)
    sentences = [
        tr(
            "Observed over expected cases, smoothed by {method} so that small areas do not mislead.",
            method=smoother.method_name,
        )
    ]
    if (strata := provenance.get_expected_counts_settings().get("adjusted for")) is not None:
        sentences.append(
            tr("Adjusted for {strata}.", strata=", ".join(strata)) if strata else tr("Not adjusted for age or sex.")
        )
    sentences.append(tr("An area without an outline may still have a raised risk and too few cases to show it."))
    if rule:
        sentences.append(
            tr(
                "Counts of {lowest} to {highest} are hidden, with any others that would reveal them. Hidden areas "
                "are never outlined, and show at most a broad class of risk.",
                lowest=rule.lowest,
                highest=rule.highest,
            )
        )
    return MapLayout(
        areas=areas,
        outlines=outlines,
        title=title,
        subtitle=tr("Smoothed relative risk: 1 is what was expected, 2 is double"),
        footnote=" ".join(sentences),
        warning="" if rule else tr("INTERNAL: shows small counts. Not for publication."),
    )
