"""The default title of a layer, report or print layout, as in 'Lung cancer, female, 2016–2020'."""

from collections.abc import Mapping
from pathlib import PurePath

from ...framework.data.provenance import Provenance
from ...framework.data.table import Table
from ...framework.text import tr, translate


def format_subject(attributes: Mapping[str, str], default_topic: str) -> str:
    """`attributes` are those of a `Subject`, as `Provenance.get_subject` returns them."""
    sex = attributes.get("sex")
    years = attributes.get("years", "").replace("-", "–")
    return ", ".join(filter(None, (attributes.get("topic") or default_topic, sex and translate(sex).lower(), years)))


def build_default_title(provenance: Provenance, table: Table, cases_field: str) -> str:
    """Return the recorded disease, sex and years, or else the names of the original cases field and file or layer.

    `table` and `cases_field` are the original ones if `provenance` records no others.
    """
    if attributes := provenance.get_subject():
        return format_subject(attributes, tr("Cases"))
    settings = provenance.get_expected_counts_settings() or provenance.get_settings("directrates")
    settings = settings or provenance.get_settings("smr")
    name = str(settings.get("CASES") or settings.get("OBSERVED") or cases_field)
    field = table.find_field(name)
    label = table.fields.field(field).displayName() if field else name
    # In a model or a script, every imported table has the same generic name.
    imported_name = PurePath(provenance.get_settings("importcounts").get("CASES_FILE", "")).stem
    return f"{label[:1].upper()}{label[1:]}: {imported_name or settings.get('INPUT') or table.name}"
