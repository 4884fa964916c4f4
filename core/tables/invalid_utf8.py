"""Text that is declared as UTF-8 but is not, such as a CSV file that Excel saved in Windows-1252."""

import codecs
import re
from functools import partial
from pathlib import Path

_CHUNK_BYTES = 2**20


def has_invalid_utf8(path: Path) -> bool:
    """False for UTF-16 and UTF-32, which QGIS detects by their byte order mark."""
    with path.open("rb") as file:
        start = file.read(4)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start:
            return False
        file.seek(0)
        try:
            for _ in codecs.iterdecode(iter(partial(file.read, _CHUNK_BYTES), b""), "utf-8"):
                pass
        except UnicodeDecodeError:
            return True
    return False


def transcode_rows(file_name: str, data: bytes) -> bytes:
    """Decode the rows as the importer does. The header line is unchanged, so that field names still match."""
    # Imported here, because it loads pandas.
    from .grid import as_utf8

    header = re.split(rb"[\r\n]", data, maxsplit=1)[0]
    return header + as_utf8(file_name, data[len(header) :])
