"""Reads external reference rates, or a standard population, for the strata of a table of counts."""

from ....core.arrays import Floats
from ....core.feedback import Feedback
from ....core.messages import DataError, Message, ParameterLabel, format_list, label_rows
from ....core.tables import words
from ....core.tables.area_counts import StratifiedCounts
from ....core.tables.labels import Labels
from ....core.tables.lookup import Stratum, by_stratum, rates_for
from ....core.tables.numbers import Quantity
from ....core.tables.strata import kind_of
from ...framework.data.table import Table

_RATE_HEADING = words.any_of("rates?, taxa, tasa, taux, incidence, mortality, risk")
_STANDARD_HEADING = words.any_of(r"pop\w*, weights?, standard, std\w*")


def read_reference_rates(table: Table, field: str, counts: StratifiedCounts, feedback: Feedback) -> Floats:
    """Return the rate of each stratum of `counts`, in the unit of `table`."""
    field = field or _find_value_field(table, _RATE_HEADING, "REFERENCE_RATE")
    shared_fields, keys = _read_keys(table, field, counts)
    if unadjusted := ", ".join(name for name in counts.fields if name not in shared_fields):
        feedback.log_warning(
            Message("The reference rates are not by {fields}, so that is not adjusted for.", fields=unadjusted)
        )
    for name in keys.keys() - set(shared_fields):
        if len(labels := set(keys[name].names) - {""}) == 1 and not words.is_total(label := labels.pop()):
            feedback.log_warning(
                Message("The reference rates are for '{label}' only. Check that your table is too.", label=label)
            )
    with label_rows(table.label_rows):
        rates = by_stratum(keys, shared_fields, table.read_numbers(field), table.name, adds_up=False)
    feedback.log_info(Message("The reference rates are '{field}' of '{table}'.", field=field, table=table.name))
    return rates_for(counts.labels_in(shared_fields), shared_fields, rates)


def read_standard_population(
    table: Table, field: str, counts: StratifiedCounts
) -> tuple[list[str], dict[Stratum, float]]:
    """Return the fields of strata that `table` shares with `counts`, and the population of each stratum."""
    field = field or _find_value_field(table, _STANDARD_HEADING, "STANDARD_POPULATION")
    shared_fields, keys = _read_keys(table, field, counts)
    population = table.read_numbers(field, Quantity.POPULATION)
    return shared_fields, by_stratum(keys, shared_fields, population, table.name, adds_up=True)


def _read_keys(table: Table, value_field: str, counts: StratifiedCounts) -> tuple[list[str], dict[str, Labels]]:
    """Return the fields of `counts` that `table` has by name or by kind, and those plus any other sex or age."""
    stratum_kinds = {
        field: kind_of(field, sorted(set(labels))) for field, labels in zip(counts.fields, zip(*counts.strata))
    }
    fields = [field for field in table.fields.names() if field != value_field]
    table.prefetch(*fields)
    # In reverse, so that the first field of each kind wins.
    field_by_kind = {kind: field for field in fields[::-1] if (kind := kind_of(field, table.read_labels(field).names))}
    keys = {
        stratum: table.read_labels(field)
        for stratum, kind in stratum_kinds.items()
        if (field := table.find_field(stratum) or field_by_kind.get(kind or ""))
    }
    shared_fields = list(keys)
    for kind in (words.SEX, words.AGE):
        if kind in field_by_kind and kind not in map(stratum_kinds.get, shared_fields):
            keys[field_by_kind[kind]] = table.read_labels(field_by_kind[kind])
    return shared_fields, keys


def _find_value_field(table: Table, heading_pattern: words.Vocabulary, parameter_name: str) -> str:
    names = table.fields.names()
    matching = [name for name in names if heading_pattern.search(words.heading_words(name))]
    if len(matching) != 1:
        raise DataError(
            "For {parameter}, choose one of: {fields}.",
            parameter=ParameterLabel(parameter_name),
            fields=format_list(names),
        )
    return matching[0]
