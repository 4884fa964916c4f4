"""The content of an HTML report. All text is plain and already translated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .charts import Chart


@dataclass(frozen=True)
class Figure:
    heading: str
    caption: str
    chart: Chart


@dataclass(frozen=True)
class ReportTable:
    heading: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class Report:
    """An analyst's report, which may reveal small counts."""

    title: str
    layer_name: str
    findings: Sequence[str]
    figures: Sequence[Figure] = ()
    tables: Sequence[ReportTable] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class HtmlPage:
    """A page from a template of its own in resources/reports."""

    template: str
    title: str
    figures: Sequence[Figure] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)
