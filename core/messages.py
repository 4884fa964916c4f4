"""User-facing text as templates with values, and the one formatter that renders it."""

import math
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

MAX_LISTED = 10
type RowLabeller = Callable[[Sequence[int]], Sequence[str]]

_row_labeller: ContextVar[RowLabeller | None] = ContextVar("row_labeller", default=None)


@dataclass(frozen=True)
class ParameterLabel:
    """A message value that is shown as the dialog's label of the parameter `name`, in quotation marks."""

    name: str


class Message:
    """A `str.format` template and its values. The template is the key in the translation catalogue.

    - `{areas}` lists the labels of `rows`.
    - A placeholder with no value, such as `{observed}`, is the field chosen for the parameter of that name.
    - `{count:area|areas}` selects the singular or the plural.
    - The format specifications `amount`, `percent` and `p_value` round numbers for display.
    """

    def __init__(self, template: str, rows: Any = (), **values: Any) -> None:
        self.template = template
        self.rows = rows
        self.values = values
        self.row_labeller = _row_labeller.get()

    def __str__(self) -> str:
        return MessageFormatter().format_message(self)


class DataError(ValueError):
    """Input that cannot give a trustworthy result. The message names the cause and the remedy."""

    def __init__(self, template: str, rows: Any = (), **values: Any) -> None:
        super().__init__(template)
        self.message = Message(template, rows, **values)

    def __str__(self) -> str:
        return str(self.message)


@contextmanager
def label_rows(row_labeller: RowLabeller) -> Iterator[None]:
    """Messages created, raised or formatted inside label their rows with `row_labeller`, not by the first input."""
    token = _row_labeller.set(row_labeller)
    try:
        yield
    except DataError as error:
        error.message.row_labeller = error.message.row_labeller or row_labeller
        raise
    finally:
        _row_labeller.reset(token)


def create_row_labeller(labels: Sequence[str]) -> RowLabeller:
    return lambda rows: [labels[row] for row in rows]


def format_list(items: Sequence[Any], max_count: int = MAX_LISTED) -> str:
    """Join the first `max_count` items with commas."""
    texts = [str(item) for item in items[:max_count]]
    return ", ".join([*texts, "…"] if len(items) > max_count else texts)


def find_plural_placeholders(template: str) -> list[str]:
    return [name for _, name, spec, _ in string.Formatter().parse(template) if name and "|" in (spec or "")]


@dataclass(frozen=True, kw_only=True)
class MessageFormatter(string.Formatter):
    """Applies the translation catalogue, plurals and the locale's separators. The defaults give English."""

    translate: Callable[[str, int], str] = lambda template, count: template
    """From a template and the count that selects its plural form, or -1, to the translated template."""
    decimal_point: str = "."
    group_separator: str = ","
    parameter_labels: Mapping[str, str] = field(default_factory=dict)
    field_names: Mapping[str, str] = field(default_factory=dict)
    """The chosen field of each parameter, by the parameter's lower-case name."""
    row_labeller: RowLabeller | None = None

    def format_message(self, message: Message) -> str:
        values = self.resolve_values(message)
        plurals = find_plural_placeholders(message.template)
        count = min(round(values[plurals[0]]), 2**31 - 1) if plurals else -1
        return self.vformat(self.translate(message.template, count), (), values)

    def resolve_values(self, message: Message) -> dict[str, Any]:
        """Return the values of `message`, with one added for each placeholder that has none."""
        values = dict(message.values)
        for _, name, _, _ in self.parse(message.template):
            if name == "areas" and name not in values:
                values[name] = self._format_rows(message)
            elif name and name not in values:
                values[name] = f"'{self.field_names[name]}'" if name in self.field_names else name
        return values

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Message):
            return self.format_message(value)
        if isinstance(value, ParameterLabel):
            return f"'{self.translate(self.parameter_labels.get(value.name, value.name), -1)}'"
        if "|" in format_spec:
            singular, plural = format_spec.split("|")
            return singular if value == 1 else plural
        if not isinstance(value, Real) or (isinstance(value, Integral) and not format_spec):
            return format(value, format_spec)
        if format_spec == "amount" and math.isnan(value):
            return self.format_message(Message("unknown"))
        separators = {ord("."): self.decimal_point, ord(","): self.group_separator}
        return _format_number(value, format_spec).translate(separators)

    def _format_rows(self, message: Message) -> str:
        rows = [int(row) for row in message.rows[: MAX_LISTED + 1]]
        row_labeller = message.row_labeller or _row_labeller.get() or self.row_labeller
        if row_labeller is None:
            return f"rows {format_list(rows)}"
        labels, count = row_labeller(rows), len(message.rows)
        if count == 1:
            return labels[0]
        return self.format_message(
            Message("{count:,} {count:area|areas}: {names}", count=count, names=format_list(labels))
        )


def _format_number(value: Any, format_spec: str) -> str:
    match format_spec:
        case "amount":
            return f"{value:.3g}" if 0 < abs(value) < 1 else f"{value:,.2f}".rstrip("0").rstrip(".")
        case "percent":
            return f"{100 * value:.6g}%"
        case "p_value":
            return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
        case _:
            return format(value, format_spec)
