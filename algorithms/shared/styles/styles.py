"""Map styles, as data. Breaks are fixed, so that maps can be compared and noise does not look like a pattern."""

from collections.abc import Sequence
from dataclasses import replace

from qgis.core import QgsExpression

from ...framework.data.style import (
    Style,
    StyleClass,
    build_categorised_style,
    build_graduated_style,
    build_range_expressions,
)
from ...framework.definitions import columns
from ...framework.definitions.columns import Column
from ...framework.text import format_number, tr

# ColorBrewer's RdYlBu, PiYG, YlOrBr and Purples (Cynthia Brewer), which colour-blind readers can tell apart.
_RISK_COLOURS = ("#d73027", "#f46d43", "#fdae61", "#fee090", "#ffffbf", "#e0f3f8", "#abd9e9", "#74add1", "#4575b4")
_EVIDENCE_COLOURS = ("#c51b7d", "#f1b6da", "#f7f7f7", "#b8e186", "#4d9221")
_PREVALENCE_COLOURS = (
    "#662506",
    "#993404",
    "#cc4c02",
    "#ec7014",
    "#fe9929",
    "#fec44f",
    "#fee391",
    "#fff7bc",
    "#ffffe5",
)
_SEQUENTIAL_COLOURS = ("#54278f", "#756bb1", "#9e9ac8", "#cbc9e2", "#f2f0f7")

NEUTRAL_COLOUR = "#e8e4d8"
EXCEEDANCE_BREAKS = (0.95, 0.8, 0.2, 0.05)
# Wider than RISK_BREAKS, because a suppressed area's class must be consistent with several counts.
BROAD_BREAKS = (0.8, 1.25)
BROAD_CLASSES = ("under 0.8", "0.8 to 1.25", "1.25 or more")
# The values of the column hotspot.
QUADRANTS, SPOTS = ("High-High", "Low-Low", "Low-High", "High-Low"), ("Hot spot", "Cold spot")
HIGH_CLUSTERS, LOW_CLUSTERS = zip(QUADRANTS, SPOTS)
NOT_SIGNIFICANT, NO_NEIGHBOURS = "Not significant", "No neighbours"
# The values of the column clust_kind.
HIGH, LOW, UNEVEN, CHANCE, OUTSIDE = "high", "low", "uneven", "chance", "none"
# The values of the column alert_kind.
REGION_ALERT, LOCAL_ALERT = "region", "local"
CIRCLE_EXCESS, CIRCLE_NO_EXCESS = "Inside, excess", "Inside, no excess"
DOUBLING_BREAKS = (0.95, 0.8, 0.5, 0.2)
PREVALENCE_BREAKS = (0.6, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)
RISK_BREAKS = (2, 1.5, 1.25, 1.1, 1 / 1.1, 1 / 1.25, 1 / 1.5, 1 / 2)


def build_risk_style(column: Column) -> Style:
    labels = (
        tr("2 or more: at least double"),
        tr("1.5 to 2: much higher"),
        tr("1.25 to 1.5: higher"),
        tr("1.1 to 1.25: a little higher"),
        tr("0.91 to 1.1: about as expected"),
        tr("0.8 to 0.91: a little lower"),
        tr("0.67 to 0.8: lower"),
        tr("0.5 to 0.67: much lower"),
        tr("Under 0.5: less than half"),
    )
    return build_graduated_style(labels, _RISK_COLOURS, column.name, RISK_BREAKS)


def build_broad_classes() -> list[StyleClass]:
    """In the order of BROAD_CLASSES."""
    labels = (
        tr("Count hidden; risk under 0.8"),
        tr("Count hidden; risk 0.8 to 1.25"),
        tr("Count hidden; risk 1.25 or more"),
    )
    expressions = (f"\"{columns.RR_CLASS.name}\" = '{name}'" for name in BROAD_CLASSES)
    return [StyleClass(*members, is_dotted=True) for members in zip(labels, _RISK_COLOURS[6::-2], expressions)]


def build_protected_risk_style() -> Style:
    return Style((*build_risk_style(columns.RR).classes, *reversed(build_broad_classes())), breaks=RISK_BREAKS)


def build_rate_style(overall_rate: float) -> Style:
    """Scale RISK_BREAKS by `overall_rate`. Unreliable rates have a separate, neutral class."""
    breaks = [overall_rate * factor for factor in RISK_BREAKS]
    formatted_breaks = [format_number(float(f"{value:.3g}")) for value in breaks]
    labels = [
        tr("{low} or more", low=formatted_breaks[0]),
        *(tr("{low} to {high}", low=low, high=high) for low, high in zip(formatted_breaks[1:], formatted_breaks)),
        tr("Under {high}", high=formatted_breaks[-1]),
    ]
    labels[4] = tr("{range}: about the overall rate", range=labels[4])
    expressions = [
        f'{expression} AND "unreliable" = 0' for expression in build_range_expressions(columns.DSR.name, breaks)
    ]
    style = build_categorised_style(
        [*labels, tr("Unreliable: too few cases or people")],
        [*_RISK_COLOURS, "#c9bfb0"],
        [*expressions, '"unreliable" = 1'],
    )
    return replace(style, breaks=breaks)


def build_expected_cases_style() -> Style:
    """Classify by expected cases, because extreme crude rates are mostly sampling noise in small areas."""
    labels = (
        tr("100 or more cases expected"),
        tr("20 to 100 cases expected"),
        tr("5 to 20: rates unsteady"),
        tr("1 to 5: rates very unsteady"),
        tr("Under 1: rates say little"),
    )
    return build_graduated_style(labels, _SEQUENTIAL_COLOURS, columns.EXPECTED.name, (100, 20, 5, 1))


def build_p_value_style() -> Style:
    labels = (
        tr("High, beyond chance (FDR < 0.05)"),
        tr("High, may be chance (p < 0.05)"),
        tr("Within chance"),
        tr("Low, may be chance (p < 0.05)"),
        tr("Low, beyond chance (FDR < 0.05)"),
    )
    expressions = (
        '"p_fdr" < 0.05 AND "smr" > 1',
        '"p_fdr" >= 0.05 AND "p_high" < 0.025',
        '"p_fdr" >= 0.05 AND "p_high" >= 0.025 AND "p_low" >= 0.025',
        '"p_fdr" >= 0.05 AND "p_low" < 0.025',
        '"p_fdr" < 0.05 AND "smr" <= 1',
    )
    return build_categorised_style(labels, _EVIDENCE_COLOURS, expressions)


def build_exceedance_style(threshold: float) -> Style:
    labels = (
        tr("Very likely above {threshold:g} (over 95%)", threshold=threshold),
        tr("Likely above {threshold:g} (80% to 95%)", threshold=threshold),
        tr("Could be above or below {threshold:g}", threshold=threshold),
        tr("Likely below {threshold:g} (80% to 95%)", threshold=threshold),
        tr("Very likely below {threshold:g} (over 95%)", threshold=threshold),
    )
    return build_graduated_style(labels, _EVIDENCE_COLOURS, columns.EXCEED.name, EXCEEDANCE_BREAKS)


def build_local_cluster_style(gi_star: bool, has_islands: bool) -> Style:
    """In GeoDa's colours."""
    if gi_star:
        names, labels = list(SPOTS), [tr("Hot spot"), tr("Cold spot")]
    else:
        names = list(QUADRANTS)
        labels = [
            tr("High-High: high among high neighbours"),
            tr("Low-Low: low among low neighbours"),
            tr("Low-High: low among high neighbours"),
            tr("High-Low: high among low neighbours"),
        ]
    classes = [
        *zip(labels, ("#ff0000", "#0000ff", "#9696ff", "#ff9696"), names),
        (tr("Not significant"), "#f0f0f0", NOT_SIGNIFICANT),
    ]
    if has_islands:
        classes.append((tr("No neighbours"), "#8c8c8c", NO_NEIGHBOURS))
    return Style(tuple(StyleClass(label, colour, f"\"hotspot\" = '{name}'") for label, colour, name in classes))


def build_residual_style(unit: float = 1.0) -> Style:
    """`unit` is the residuals' standard deviation."""
    labels = (
        tr("Far above the model (over 3 sd)"),
        tr("Above the model (2 to 3 sd)"),
        tr("Near the model"),
        tr("Below the model (2 to 3 sd)"),
        tr("Far below the model (over 3 sd)"),
    )
    return build_graduated_style(
        labels, _EVIDENCE_COLOURS, columns.RESIDUAL.name, [unit * sds for sds in (3, 2, -2, -3)]
    )


def build_prevalence_style() -> Style:
    formatted_breaks = [format_number(value, "percent") for value in PREVALENCE_BREAKS]
    interval_labels = (
        tr("{low} to {high}", low=low, high=high) for low, high in zip(formatted_breaks[1:], formatted_breaks)
    )
    labels = [
        tr("{low} or more", low=formatted_breaks[0]),
        *interval_labels,
        tr("Under {high}", high=formatted_breaks[-1]),
    ]
    return build_graduated_style(labels, _PREVALENCE_COLOURS, columns.PREVALENCE.name, PREVALENCE_BREAKS)


def build_doubling_style() -> Style:
    labels = (
        tr("Very likely double the usual (over 95%)"),
        tr("Likely double (80% to 95%)"),
        tr("Perhaps double (50% to 80%)"),
        tr("Probably not double (20% to 50%)"),
        tr("Unlikely to be double (under 20%)"),
    )
    return build_graduated_style(labels, _PREVALENCE_COLOURS[::2], columns.EXCEED.name, DOUBLING_BREAKS)


def build_alert_style() -> Style:
    is_region = f"\"alert_kind\" = '{REGION_ALERT}'"
    classes = (
        StyleClass(tr("Alert: more cases than usual"), "#a50026", "ELSE"),
        StyleClass(tr("Alert: a rise across the whole region"), "#a50026", is_region, is_dashed=True),
    )
    return Style(classes, is_outline=True, label_expression=f"if({is_region}, NULL, '#' || \"alert\")")


def _build_cluster_classes(colours: Sequence[str], is_public: bool) -> dict[str, StyleClass]:
    """The class of each kind of cluster. A public layer has only the significant kinds."""
    labels = {HIGH: tr("Significant cluster: high"), LOW: tr("Significant cluster: low")}
    if not is_public:
        labels |= {UNEVEN: tr("No cluster: risk is uneven everywhere"), CHANCE: tr("Not significant: may be chance")}
    return {
        kind: StyleClass(label, colour, f"\"clust_kind\" = '{kind}'")
        for (kind, label), colour in zip(labels.items(), colours)
    }


def build_scan_area_style(is_public: bool = False) -> Style:
    classes = _build_cluster_classes(("#f46d43", "#74add1", "#f2ecda", "#e6e6e6"), is_public)
    outside = tr("In no cluster that can be published") if is_public else tr("In no cluster")
    return Style((*classes.values(), StyleClass(outside, "#fafafa", f"\"clust_kind\" = '{OUTSIDE}'")))


def build_scan_cluster_style(is_temporal: bool, is_public: bool = False) -> Style:
    classes = [
        replace(style_class, is_dashed=kind in (LOW, CHANCE), is_faint=kind in (UNEVEN, CHANCE))
        for kind, style_class in _build_cluster_classes(("#a50026", "#313695", "#8c7b4f", "#999999"), is_public).items()
    ]
    unit = QgsExpression.quotedString(tr("× expected"))
    risk = "" if is_public else f" || ': ' || round(\"observed\" / \"expected\", 2) || ' ' || {unit}"
    dates = ' || char(10) || left(to_string("start_date"), 10) || \' – \' || left(to_string("end_date"), 10)'
    dates = dates if is_temporal else ""
    label = f"if(\"clust_kind\" IN ('{HIGH}', '{LOW}'), '#' || \"cluster\"{risk}{dates}, NULL)"
    return Style(tuple(classes), is_outline=True, label_expression=label, is_temporal=is_temporal)


def build_circle_style() -> Style:
    labels = (
        tr("In a significant circle, with excess cases"),
        tr("In one, with no excess of its own"),
        tr("Not significant"),
    )
    expressions = [f"\"in_circle\" = '{name}'" for name in (CIRCLE_EXCESS, CIRCLE_NO_EXCESS, NOT_SIGNIFICANT)]
    return build_categorised_style(labels, ("#d73027", "#fddbc7", "#f7f7f7"), expressions)


def build_link_style() -> Style:
    mutual_expression, one_way_expression = '"mutual" = 1', '"mutual" = 0'
    classes = (
        StyleClass(tr("Neighbours"), "#33404d", mutual_expression),
        StyleClass(tr("One way only"), "#f46d43", one_way_expression, is_dashed=True),
    )
    return Style(classes, is_outline=True)


def build_connectivity_style() -> Style:
    labels = tr("In the largest connected group"), tr("In a separate group"), tr("Island: no neighbour")
    expressions = '"n_links" > 0 AND "link_group" = 1', '"n_links" > 0 AND "link_group" > 1', '"n_links" = 0'
    return build_categorised_style(labels, (NEUTRAL_COLOUR, "#fdae61", "#d73027"), expressions)


def build_local_coefficient_style(estimate: Column, p_value: Column, typical_magnitude: float) -> Style:
    step = float(f"{typical_magnitude:.2g}")
    labels = (
        tr("Rises by over {step} a unit", step=format_number(step)),
        tr("Rises by up to {step}", step=format_number(step)),
        tr("Falls by up to {step}", step=format_number(step)),
        tr("Falls by over {step} a unit", step=format_number(step)),
        tr("Not significant: may be chance"),
    )
    expressions = [
        f'{expression} AND "{p_value.name}" <= 0.05'
        for expression in build_range_expressions(estimate.name, (step, 0, -step))
    ]
    colours = ("#d73027", "#fdae61", "#abd9e9", "#4575b4", "#d0d0d0")
    return build_categorised_style(labels, colours, [*expressions, f'"{p_value.name}" > 0.05'])


def build_merged_area_style() -> Style:
    labels = tr("Large enough alone"), tr("Merged"), tr("Still under the minimum")
    expressions = '"too_small" = 0 AND "n_merged" = 1', '"too_small" = 0 AND "n_merged" > 1', '"too_small" = 1'
    return build_categorised_style(labels, (NEUTRAL_COLOUR, "#dadaeb", "#fdae61"), expressions)


def build_outline_style(labels: dict[str, str], upper_direction: str) -> Style:
    """A class for each direction in `labels`: solid for `upper_direction`, dashed for the other."""
    return Style(
        tuple(
            StyleClass(
                label,
                "#000000" if direction == upper_direction else "#08306b",
                QgsExpression.createFieldEqualityExpression("direction", direction),
                is_dashed=direction != upper_direction,
            )
            for direction, label in labels.items()
        ),
        is_outline=True,
    )


def build_single_class_style(label: str) -> Style:
    return Style((StyleClass(label, NEUTRAL_COLOUR, ""),))


def build_distance_score_style() -> Style:
    labels = (
        tr("High, beyond chance"),
        tr("High, may be chance"),
        tr("Within chance"),
        tr("Low, may be chance"),
        tr("Low, beyond chance"),
    )
    return build_categorised_style(labels, [_RISK_COLOURS[index] for index in (0, 3, 4, 5, 8)], [""] * 5)


def build_aggregation_style() -> Style:
    labels = (
        tr("Hot spot that survives"),
        tr("Hot spot that depends on the zones"),
        tr("Hot spot lost in aggregation"),
        tr("Hot only after aggregation"),
        tr("No hot spot"),
    )
    return build_categorised_style(labels, ("#a50026", "#f46d43", "#fee090", "#9e9ac8", NEUTRAL_COLOUR), [""] * 5)
