"""Asserts on the values of messages, so that tests do not depend on their English."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest

from checkout import register_package

register_package()

from diseasemap.core.messages import DataError, Message, MessageFormatter, ParameterLabel  # noqa: E402


@dataclass(frozen=True)
class FormattedMessage:
    text: str
    values: dict
    """Includes `rows`, `areas`, and the names of fields and parameters without quotation marks."""


class Contains:
    """Equals any text, such as a list of areas, that contains all of `parts`."""

    __hash__ = None

    def __init__(self, *parts):
        self.parts = parts

    def __eq__(self, text):
        return all(part in str(text) for part in self.parts)

    def __repr__(self):
        return f"Contains{self.parts}"


class MessageList(list):
    def find(self, **expected_values):
        """Return the messages that have all of `expected_values`. Use `ANY`, `Contains` or `pytest.approx` freely."""
        assert expected_values
        return [
            message
            for message in self
            if all(name in message.values and value == message.values[name] for name, value in expected_values.items())
        ]

    def assert_any(self, **expected_values):
        assert self.find(**expected_values), f"No message has {expected_values}:\n" + "\n".join(map(str, self))

    def select_shown_in(self, text):
        return MessageList(message for message in self if message.text in text)


@contextmanager
def record_messages():
    messages, format_message = MessageList(), MessageFormatter.format_message

    def record_message(formatter, message):
        text = format_message(formatter, message)
        values = {name: _simplify_value(value) for name, value in message.values.items()}
        values |= {
            name: field
            for name, field in formatter.field_names.items()
            if name not in values and f"{{{name}}}" in message.template
        }
        if "{areas}" in message.template and "areas" not in values:
            values["areas"] = formatter.resolve_values(message)["areas"]
        messages.append(FormattedMessage(text, {"rows": np.asarray(message.rows).tolist(), **values}))
        return text

    with patch.object(MessageFormatter, "format_message", record_message):
        yield messages


@contextmanager
def raises_message(**expected_values):
    """Expect a DataError, or a tool's plain error, with `expected_values`. Yields pytest's exception info."""
    with record_messages() as messages, pytest.raises(Exception) as raised:  # noqa: PT011
        yield raised
    assert isinstance(raised.value, DataError) or type(raised.value).__name__ == "QgsProcessingException"
    with record_messages() as later_messages:
        text = str(raised.value)
    assert "Traceback" not in text, text
    MessageList(messages + later_messages).select_shown_in(text).assert_any(**expected_values)


@contextmanager
def raises_cancellation():
    from qgis.core import QgsProcessingException

    from diseasemap.algorithms.framework.runner.feedback import CANCELLED

    with pytest.raises(QgsProcessingException, match=re.escape(CANCELLED)) as raised:
        yield raised


def _simplify_value(value):
    if isinstance(value, ParameterLabel):
        return value.name
    return value.template if isinstance(value, Message) else value
