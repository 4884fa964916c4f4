"""The history entries of Make a Disease Map's steps. Later tools read them as if each tool had run on its own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..framework.data.area_data import AreaData
from ..framework.data.provenance import Provenance
from ..framework.definitions import columns
from ..framework.definitions.parameters import ParameterSet
from ..shared.parameters.common import CONFIDENCE
from ..shared.parameters.count_table import COUNT_TABLE, REFERENCE_RATES
from ..shared.parameters.disclosure import DISCLOSURE
from ..shared.parameters.neighbours import NEIGHBOURS

if TYPE_CHECKING:
    from ..shared.analyses.smoothers import Smoother

_STEP_INPUT = {"INPUT": "earlier step"}


@dataclass(frozen=True)
class StepHistory:
    run_settings: Mapping[str, Any]
    """The serialised arguments of Make a Disease Map."""

    def record_expected_counts(self, areas: AreaData) -> AreaData:
        settings = self._select_settings(*_list_names(COUNT_TABLE), *_list_names(REFERENCE_RATES))
        return _add_entry(areas, "expectedcounts", "Expected Counts", settings)

    def record_smr(self, areas: AreaData) -> AreaData:
        settings = self._build_count_settings(areas)
        if "EXPECTED" in self.run_settings:
            settings |= self._select_settings("INPUT", "EXPECTED") | {"OBSERVED": self.run_settings["CASES"]}
            if at_risk_field := areas.source.find_field(columns.AT_RISK.name):
                settings["AT_RISK"] = at_risk_field
        return _add_entry(areas, "smr", "SMR + Probability Map", settings)

    def record_smoothing(self, areas: AreaData, smoother: Smoother) -> AreaData:
        """`smoother` is the one that was chosen, before any fallback."""
        settings = self._build_count_settings(areas) | self._select_settings("COVARIATES", "PER")
        if smoother.needs_graph:
            settings |= self._select_settings(*_list_names(NEIGHBOURS))
        match smoother.tool_id:
            case "globaleb":
                settings |= {"INTERVALS": 0}
            case "bym":
                settings |= self._select_settings("THRESHOLD") | {"FALLBACK": True}
        return _add_entry(areas, smoother.tool_id, smoother.title, settings)

    def record_exceedance(self, areas: AreaData) -> AreaData:
        settings = {**_STEP_INPUT, "RR": columns.RR.name, "RR_SD": columns.RR_SD.name, "MODEL": 0}
        if columns.RR_MAX in areas:
            settings["RR_MAX"] = columns.RR_MAX.name
        return _add_entry(areas, "exceedance", "Exceedance Probability", settings | self._select_settings("THRESHOLD"))

    def add_styling(self, provenance: Provenance) -> Provenance:
        return provenance.add_entry("applystyle", "Apply Map Style", {**_STEP_INPUT, "STYLE": 1})

    def add_dissolving(self, provenance: Provenance) -> Provenance:
        settings = {**_STEP_INPUT, "EVIDENCE": 0, "DIRECTION": 0, "LEVEL": 0.95}
        return provenance.add_entry("dissolvesignificant", "Dissolve Significant Areas", settings)

    def add_protection(self, provenance: Provenance) -> Provenance:
        settings = {**_STEP_INPUT, "OBSERVED": columns.OBSERVED.name, "KEEP_NAMES": True}
        settings |= self._select_settings(*_list_names(DISCLOSURE))
        return provenance.add_entry("protectcounts", "Protect Small Counts", settings)

    def _select_settings(self, *names: str) -> dict[str, Any]:
        return {name: self.run_settings[name] for name in names if name in self.run_settings}

    def _build_count_settings(self, areas: AreaData) -> dict[str, Any]:
        settings = {**_STEP_INPUT, "OBSERVED": columns.OBSERVED.name, "EXPECTED": columns.EXPECTED.name}
        if columns.AT_RISK in areas:
            settings["AT_RISK"] = columns.AT_RISK.name
        return {**settings, "CONFIDENCE": CONFIDENCE.default, **self._select_settings("MODEL")}


def _list_names(parameter_set: ParameterSet[Any]) -> list[str]:
    return [parameter.name for parameter in parameter_set.parameters.values()]


def _add_entry(areas: AreaData, tool_id: str, title: str, settings: Mapping[str, Any]) -> AreaData:
    return replace(areas, provenance=areas.provenance.add_entry(tool_id, title, settings))
