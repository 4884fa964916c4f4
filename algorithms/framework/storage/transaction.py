"""Replaces all output files of a run, or none. It does not import QGIS."""

from __future__ import annotations

import os
import shutil
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from textwrap import shorten

from ....core.messages import DataError

SQLITE_SUFFIXES = (".gpkg", ".sqlite")
LOCK_TIMEOUT_SECONDS = 3.0
_RETRY_SECONDS = 0.05
_PROBE_BYTES = 2**17


def build_write_error(path: Path | str, reason: str = "") -> DataError:
    return DataError(
        "Cannot write '{path}'. Check that its directory exists and has free space, that you have write "
        "permission, and that no other program has the file open. {reason}",
        path=path,
        reason=shorten(reason, 200, placeholder="…"),
    )


class OutputTransaction:
    """Write to the paths that `stage` returns, then call `prepare` and `commit`. Always call `close`.

    No destination changes before `prepare`, and no file before `commit`. Failures raise `DataError`.
    """

    def __init__(self) -> None:
        self._entries: dict[Path, _StagedFiles] = {}
        self._deferred_writes: list[Callable[[], None]] = []

    def stage(self, path: Path, sidecars: Iterable[Path] = (), *, update: bool = False) -> Path:
        """Return a path with the same file name in a staging directory, whose whole content is committed.

        The commit removes the `sidecars` that were not written again. With `update`, the staged file starts as a copy
        of `path`, and a second call returns the same copy.
        """
        key = path.parent.resolve() / path.name
        if key not in self._entries:
            is_database = update and path.suffix.lower() in SQLITE_SUFFIXES and path.exists()
            entry = self._entries[key] = (_StagedDatabase if is_database else _StagedFiles)(path, list(sidecars))
            with self._translate_errors(path):
                entry.staged_path.parent.mkdir()
                if update:
                    entry.copy_destination()
        return self._entries[key].staged_path

    def defer_write(self, write: Callable[[], None]) -> None:
        """Register a write that can be neither staged nor rolled back, such as one to a database server."""
        self._deferred_writes.append(write)

    def resolve_staged_paths(self, text: str) -> str:
        """Replace each staged path in `text` with its destination path."""
        for entry in self._entries.values():
            for separator in "/\\":
                text = text.replace(entry.staged_path.parent.name + separator, "")
        return text

    def prepare(self) -> None:
        """Verify that every staged file is complete, then run the deferred writes."""
        for entry in self._entries.values():
            with self._translate_errors(entry.path):
                entry.verify_complete()
        self.run_deferred_writes()

    def run_deferred_writes(self) -> None:
        while self._deferred_writes:
            self._deferred_writes.pop(0)()

    def commit(self) -> None:
        """Replace every destination. If one replacement fails, restore those before it."""
        # Databases come last: a rollback needs a full copy of each, except the final one.
        entries = sorted(self._entries.values(), key=lambda entry: isinstance(entry, _StagedDatabase))
        try:
            for entry in entries:
                with self._translate_errors(entry.path):
                    entry.replace_destination(is_last=entry is entries[-1])
        except BaseException:
            self._roll_back(entries)
            raise

    def close(self) -> None:
        """Delete the staging directories."""
        for entry in self._entries.values():
            entry.close()
        self._entries.clear()
        self._deferred_writes.clear()

    def _roll_back(self, entries: list[_StagedFiles]) -> None:
        for entry in reversed(entries):
            try:
                entry.restore_destination()
            except (OSError, sqlite3.Error):
                entry.keeps_backup = True
        if backups := [str(entry.backup_directory) for entry in entries if entry.keeps_backup]:
            raise DataError(
                "The outputs could not be replaced, and some earlier files could not be restored. Copy them from: "
                "{directories}",
                directories=", ".join(backups),
            )

    @contextmanager
    def _translate_errors(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise build_write_error(
                path, self.resolve_staged_paths(getattr(error, "strerror", None) or str(error))
            ) from None


class _StagedFiles:
    """A file and its sidecars, replaced by renaming."""

    def __init__(self, path: Path, sidecars: list[Path]) -> None:
        self.path = path
        # Beside the destination, so that a rename stays on one file system. On Windows, `mkdtemp` would give the
        # outputs an access list that excludes other users.
        name = f".dm-{uuid.uuid4().hex[:8]}"
        self.staged_path = path.parent / name / path.name
        self.backup_directory = path.parent / f"{name}-old"
        self.keeps_backup = False
        self._old_paths = [path, *sidecars]
        self._renames: list[tuple[Path, Path]] = []
        self._copied_version: object = None

    def _read_version(self) -> object:
        return [(path.stat().st_size, path.stat().st_mtime_ns) for path in self._old_paths if path.exists()]

    def _require_unchanged(self) -> None:
        if self._copied_version is not None and self._copied_version != self._read_version():
            raise DataError("'{path}' was modified by another program during the run. Run it again.", path=self.path)

    def copy_destination(self) -> None:
        self._copied_version = self._read_version()
        for path in filter(Path.exists, self._old_paths):
            shutil.copyfile(path, self.staged_path.with_name(path.name))

    def verify_complete(self) -> None:
        """Detect truncation by probing for free space: most drivers ignore a full disk when they close a file."""
        if not any(self.staged_path.parent.iterdir()):
            raise build_write_error(self.path)
        for path in filter(Path.is_file, self.staged_path.parent.iterdir()):
            if path.suffix.lower() in SQLITE_SUFFIXES:
                # QGIS leaves a GeoPackage in WAL mode, in which a read-only or network copy cannot be opened.
                with closing(sqlite3.connect(path)) as database:
                    database.execute("PRAGMA journal_mode = DELETE")
        for path in filter(Path.is_file, self.staged_path.parent.iterdir()):
            _retry_while_locked(_probe_free_space, path)

    def replace_destination(self, *, is_last: bool) -> None:
        self._require_unchanged()
        new_paths = {staged: self.path.with_name(staged.name) for staged in self.staged_path.parent.iterdir()}
        for old_path in [*self._old_paths, *new_paths.values()]:
            if old_path.is_dir():
                raise build_write_error(old_path)
            if old_path.exists():
                if (staged := self.staged_path.with_name(old_path.name)).exists():
                    # Some network and FAT file systems have no permission bits.
                    with suppress(OSError):
                        shutil.copymode(old_path, staged)
                self.backup_directory.mkdir(exist_ok=True)
                self._rename(old_path, self.backup_directory / old_path.name)
        for staged, path in new_paths.items():
            self._rename(staged, path)

    def _rename(self, source: Path, target: Path) -> None:
        _retry_while_locked(os.replace, source, target)
        self._renames.append((source, target))

    def restore_destination(self) -> None:
        for source, target in reversed(self._renames):
            _retry_while_locked(os.replace, target, source)

    def close(self) -> None:
        shutil.rmtree(self.staged_path.parent, ignore_errors=True)
        if not self.keeps_backup:
            shutil.rmtree(self.backup_directory, ignore_errors=True)


class _StagedDatabase(_StagedFiles):
    """An SQLite file whose other tables may be open. SQLite's backup API rewrites it in place, in one transaction."""

    _connection: sqlite3.Connection | None = None
    _is_replaced = False

    def _connect(self) -> sqlite3.Connection:
        # `data_version` is comparable only within one connection. The commit may run on another thread.
        self._connection = self._connection or sqlite3.connect(self.path, LOCK_TIMEOUT_SECONDS, check_same_thread=False)
        return self._connection

    def _read_version(self) -> object:
        return self._connect().execute("PRAGMA data_version").fetchall()

    def _save_copy(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as copy:
            _copy_database(self._connect(), copy)
            copy.execute("PRAGMA journal_mode = DELETE")

    def _load_copy(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as copy:
            _copy_database(copy, self._connect())

    def copy_destination(self) -> None:
        self._copied_version = self._read_version()
        self._save_copy(self.staged_path)

    def replace_destination(self, *, is_last: bool) -> None:
        if not is_last:
            self.backup_directory.mkdir()
            self._save_copy(self.backup_directory / self.path.name)
        self._require_unchanged()
        self._load_copy(self.staged_path)
        self._is_replaced = True

    def restore_destination(self) -> None:
        if self._is_replaced:
            self._load_copy(self.backup_directory / self.path.name)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        super().close()


def _copy_database(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    def raise_if_locked(status: int, remaining_pages: int, total_pages: int) -> None:
        # The connection's timeout has elapsed by now, and `backup` would retry for ever.
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("database is locked")

    source.backup(target, progress=raise_if_locked)


def _probe_free_space(staged_path: Path) -> None:
    # One handle both extends and truncates, and any failure discards the file, so no padding reaches an output.
    with staged_path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        try:
            file.write(bytes(_PROBE_BYTES))
            file.flush()
            file.truncate(size)
            os.fsync(file.fileno())
        except PermissionError as error:
            # A retry would treat the padded length as the original size.
            raise OSError(error.strerror) from None


def _retry_while_locked(operation: Callable[..., None], *paths: Path) -> None:
    """Retry `operation` for LOCK_TIMEOUT_SECONDS. On Windows, virus scanners and rendering lock files briefly."""
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return operation(*paths)
        time.sleep(_RETRY_SECONDS)
    return operation(*paths)
