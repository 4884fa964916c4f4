"""The history in a layer's metadata: which tools made it, with what settings and version. It is a stored format."""

from __future__ import annotations

import configparser
import contextlib
import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

RunMetadata = TypedDict(
    "RunMetadata",
    {
        "adjusted for": list[str],
        "bandwidth": float,
        "bandwidth used": float,
        "cell size": float,
        "circle size": float,
        "close_days": float,
        "close_distance": float,
        "ledger": dict[str, Any],
        "longest_distance": float,
        "model": str,
        "neighbours": str,
        "smallest square": float,
        "smoother": str,
        "strata split the areas": bool,
        "subject": dict[str, str],
        "unit": str,
    },
    total=False,
)
"""What a run derived from the data, recorded beside its settings. Saved layers hold these keys: never rename one."""

_METADATA_PATH = Path(__file__).parents[3] / "metadata.txt"
_ENTRY_PATTERN = re.compile(r".*? \(diseasemap:(\w+), version [^)]*\): (\{.*\})")


@functools.cache
def get_plugin_version() -> str:
    metadata = configparser.ConfigParser()
    metadata.read(_METADATA_PATH, encoding="utf-8")
    return metadata["general"]["version"]


@dataclass(frozen=True)
class Provenance:
    history: Sequence[str] = ()
    """One entry for each run, oldest first. Users and other programs may add or edit entries."""
    credits: Sequence[str] = ()
    run_metadata: RunMetadata = field(default_factory=RunMetadata)
    """That of the current run, which has no history entry yet."""

    def add_run_metadata(self, run_metadata: RunMetadata) -> Provenance:
        return replace(self, run_metadata=self.run_metadata | run_metadata)

    def add_entry(self, tool_id: str, title: str, settings: Mapping[str, Any]) -> Provenance:
        """Record a run with `run_metadata`. Earlier ledgers hold exact counts, so they are not inherited."""
        record = json.dumps({**settings, **self.run_metadata}, ensure_ascii=False, default=str)
        entry = f"{title} (diseasemap:{tool_id}, version {get_plugin_version()}): {record}"
        return Provenance((*map(_remove_ledger, self.history), entry), self.credits)

    def iterate_runs(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each run's tool id and settings, latest first."""
        for entry in reversed(self.history):
            if match := _ENTRY_PATTERN.fullmatch(entry):
                with contextlib.suppress(ValueError):
                    yield match[1], json.loads(match[2])

    def find_last_run(self, tool_ids: Sequence[str]) -> tuple[str, dict[str, Any]]:
        """Return the latest run of any of `tool_ids`, or the first id with no settings if there is none."""
        return next((run for run in self.iterate_runs() if run[0] in tool_ids), (tool_ids[0], {}))

    def get_settings(self, tool_id: str) -> dict[str, Any]:
        return self.find_last_run([tool_id])[1]

    def get_expected_counts_settings(self) -> dict[str, Any]:
        """Return the settings of Expected Counts, unless a later tool was given other expected counts."""
        for tool_id, settings in self.iterate_runs():
            if tool_id == "expectedcounts":
                return settings
            if settings.get("EXPECTED", "expected").casefold() != "expected":
                break
        return {}

    def get_subject(self) -> dict[str, str]:
        """Return the known attributes of the data's `Subject`. Later runs override earlier ones."""
        attributes: dict[str, str] = {}
        for _, settings in self.iterate_runs():
            if isinstance(recorded := settings.get("subject"), dict):
                attributes = {name: str(value) for name, value in recorded.items() if value} | attributes
        return attributes

    def get_stored_ledger(self) -> Any:
        """Return the JSON value of the ledger that the latest run stored, or None."""
        return next((settings.get("ledger") for _, settings in self.iterate_runs()), None)


def _remove_ledger(entry: str) -> str:
    match = _ENTRY_PATTERN.fullmatch(entry)
    if not match or '"ledger":' not in entry:
        return entry
    # An entry that an edit has made unparsable loses all of its settings.
    settings = Provenance([entry]).get_settings(match[1])
    settings.pop("ledger", None)
    return entry[: match.start(2)] + json.dumps(settings, ensure_ascii=False)
