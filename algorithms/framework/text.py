"""Binds the message formatter to Qt's translation catalogue and to QGIS's number locale."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from qgis.PyQt.QtCore import QCoreApplication, QLocale

from ...core.messages import Message, MessageFormatter

TRANSLATION_CONTEXT = "DiseaseMapping"

_run_formatter: ContextVar[MessageFormatter | None] = ContextVar("run_formatter", default=None)


def translate(text: str, count: int = -1) -> str:
    """Look up text that is not a template, such as a declaration's label."""
    # PyQt 5 accepts non-ASCII text only as bytes.
    return QCoreApplication.translate(TRANSLATION_CONTEXT, text.encode(), None, count)


def get_formatter() -> MessageFormatter:
    """Return the formatter of the current run, or else one that knows no parameters."""
    if formatter := _run_formatter.get():
        return formatter
    locale = QLocale()
    return MessageFormatter(
        translate=translate, decimal_point=locale.decimalPoint(), group_separator=locale.groupSeparator()
    )


@contextmanager
def extend_formatter(**members: Any) -> Iterator[None]:
    """Override `members` of the current `MessageFormatter` for the duration of the context."""
    token = _run_formatter.set(replace(get_formatter(), **members))
    try:
        yield
    finally:
        _run_formatter.reset(token)


def format_message(message: Message | str) -> str:
    """A `str` is text that is already translated."""
    return get_formatter().format_message(message) if isinstance(message, Message) else message


def tr(template: str, **values: Any) -> str:
    """Translate and format the literal `template` immediately. See `Message` for the syntax."""
    return format_message(Message(template, **values))


def format_number(value: float, format_spec: str = "amount") -> str:
    """`format_spec` is one of Python's, or `amount`, `percent` or `p_value`."""
    return get_formatter().format_field(value, format_spec)
