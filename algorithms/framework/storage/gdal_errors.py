"""Makes GDAL raise its errors as exceptions, without changing the setting for other plugins."""

from collections.abc import Iterator
from contextlib import contextmanager

from osgeo import gdal


@contextmanager
def raise_gdal_errors(**options: str) -> Iterator[None]:
    """Enable GDAL exceptions and set the thread-local configuration `options` for the duration of the context."""
    with gdal.ExceptionMgr(useExceptions=True), gdal.config_options(options, thread_local=True):
        yield
