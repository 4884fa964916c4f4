"""Converts DataError and MemoryError to exceptions that QGIS shows without a traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from qgis.core import QgsProcessingException

from ....core.messages import DataError
from ..text import format_message, tr


@contextmanager
def convert_errors() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise QgsProcessingException(format_message(error.message)) from None
    except MemoryError:
        raise QgsProcessingException(
            tr(
                "The computer ran out of memory. Close other programs and layers, save the outputs to files, or work "
                "on one region at a time."
            )
        ) from None


def release_references(error: BaseException | None) -> None:
    """QGIS never frees a failed run's exception, whose frames and row labeller would keep the inputs open."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        if isinstance(error, DataError):
            error.message = DataError(error.message.template).message
        error = error.__context__
