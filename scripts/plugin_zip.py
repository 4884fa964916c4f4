"""Build the ZIP that QGIS's "Install from ZIP" and the plugin repository take."""

import argparse
import configparser
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

from checkout import PACKAGE, ROOT

METADATA = ROOT / "metadata.txt"
# The plugin repository requires all three. Install from ZIP needs none.
URL_KEYS = ("homepage", "repository", "tracker")
# An allowlist, so that untracked files in a checkout are not published.
SHIPPED_PATTERNS = [
    "*.py",
    "metadata.txt",
    "LICENSE",
    "README.md",
    "algorithms/**/*",
    "core/**/*",
    "i18n/*.qm",
    "icons/*.svg",
    "resources/**/*",
]
# Python's bytecode, and the WAL files of an open GeoPackage.
EXCLUDED_SUFFIXES = (".pyc", "-wal", "-shm")


def read_plugin_version() -> str:
    metadata = configparser.ConfigParser()
    metadata.read(METADATA, encoding="utf-8")
    return metadata["general"]["version"]


def list_shipped_files() -> list[Path]:
    matches = (path for pattern in SHIPPED_PATTERNS for path in ROOT.glob(pattern))
    return sorted(
        path
        for path in matches
        if path.is_file() and not path.name.startswith(".") and not path.name.endswith(EXCLUDED_SUFFIXES)
    )


def build_zip(output_directory: Path, urls: Mapping[str, str] | None = None) -> Path:
    """Write the ZIP and return its path. `urls` are added to its metadata.txt, under keys from URL_KEYS."""
    output_directory.mkdir(parents=True, exist_ok=True)
    target = output_directory / f"{PACKAGE}-{read_plugin_version()}.zip"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in list_shipped_files():
            if path != METADATA:
                archive.write(path, PACKAGE / path.relative_to(ROOT))
        # QGIS reads the file with configparser, for which % starts an interpolation.
        entries = "".join(f"{key}={url.replace('%', '%%')}\n" for key, url in (urls or {}).items())
        archive.writestr(f"{PACKAGE}/{METADATA.name}", METADATA.read_text(encoding="utf-8") + entries)
    return target


def parse_url(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+\S*", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a URL that starts with https:// or http://")
    return text
