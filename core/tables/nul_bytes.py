"""NUL bytes in delimited text, which database exports leave in cells as padding."""

import codecs
from functools import partial
from pathlib import Path

from ..messages import DataError

_CHUNK_BYTES = 2**20
_DISK_SECTOR = bytes(512)


def has_stray_nul_bytes(path: Path) -> bool:
    """False for UTF-16 and UTF-32, where NUL bytes are parts of ordinary characters."""
    with path.open("rb") as file:
        start = file.read(4)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start:
            return False
        return any(b"\0" in chunk for chunk in iter(partial(file.read, _CHUNK_BYTES), b""))


def remove_nul_bytes(file_name: str, text: bytes) -> bytes:
    """Raise DataError where a whole disk sector is zeroed, because rows were lost there."""
    text = text.rstrip(b"\0")
    if (offset := text.find(_DISK_SECTOR)) >= 0:
        raise DataError(
            "'{file}' is damaged: at line {line:,}, a run of NUL characters has replaced its data. Download or "
            "export it again.",
            file=file_name,
            line=text.count(b"\n", 0, offset) + 1,
        )
    return text.replace(b"\0", b"")
