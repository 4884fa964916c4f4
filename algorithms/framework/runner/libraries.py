"""Clear messages for a Python library that is missing or too old."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from qgis.core import QgsProcessingException

from ..text import tr

# A test keeps these equal to pyproject.toml's.
MIN_LIBRARY_VERSIONS = {"numpy": "1.26", "scipy": "1.11", "pandas": "2.1", "jinja2": "3", "charset_normalizer": "2"}


@contextmanager
def require_libraries() -> Iterator[None]:
    """In this context, a missing or outdated library raises a QgsProcessingException that names it.

    numpy and scipy are checked first. The others are checked once imported: pandas is slow to import, and few tools
    need it.
    """
    try:
        import numpy  # noqa: F401
        import scipy  # noqa: F401

        _raise_for_outdated_libraries()
        yield
    except QgsProcessingException:
        raise
    except Exception as error:
        _raise_for_outdated_libraries()
        library = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else ""
        if library not in MIN_LIBRARY_VERSIONS:
            raise
        raise QgsProcessingException(
            tr(
                "This tool needs the Python library {library}, which this QGIS lacks. On Windows or macOS, install "
                "QGIS 3.44 or later from qgis.org. On Linux, install the package python3-{package}. Then restart QGIS.",
                library=library,
                package=library.replace("_", "-"),
            )
        ) from None


def _raise_for_outdated_libraries() -> None:
    versions = {name: getattr(sys.modules.get(name), "__version__", "") for name in MIN_LIBRARY_VERSIONS}
    outdated = [
        name
        for name, version in versions.items()
        if version and _parse_version(version) < _parse_version(MIN_LIBRARY_VERSIONS[name])
    ]
    if outdated:
        raise QgsProcessingException(
            tr(
                "This tool needs at least {required}, but this QGIS has {installed}. On Windows or macOS, install "
                "QGIS 3.44 or later from qgis.org. On Linux, use a newer distribution or QGIS's Flatpak.",
                required=", ".join(f"{name} {MIN_LIBRARY_VERSIONS[name]}" for name in outdated),
                installed=", ".join(f"{name} {versions[name]}" for name in outdated),
            )
        ) from None


def _parse_version(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]
