"""GeoDa's GAL format: a header, then for each area a line with its code and neighbour count, and a line of codes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Integers, raise_for_rows
from ..messages import DataError, format_list
from ..tables.codes import UNMATCHED, match_areas
from ..tables.labels import is_digits
from .graph import Graph, validate_link_count

_TOKEN = re.compile(r'"([^"\r\n]*)"|([^\s,;]+)')


@dataclass(frozen=True, kw_only=True)
class GalFile:
    name: str
    id_field: str
    """The field that holds the codes. In the old format there is none, and codes are row numbers."""
    codes: list[str]
    graph: Graph

    @property
    def has_row_numbers(self) -> bool:
        numbers = sorted(int(code) if is_digits(code) else -1 for code in self.codes)
        return numbers[0] in (0, 1) and numbers == list(range(numbers[0], numbers[0] + len(numbers)))

    def align_by_row_number(self, area_count: int) -> Graph:
        if area_count != len(self.codes):
            raise DataError(
                "'{file}' has {entry_count:,} numbered entries, but the layer has {area_count:,} features. Use the "
                "layer that it was made for, with no filter or selection.",
                file=self.name,
                entry_count=len(self.codes),
                area_count=area_count,
            )
        return self.graph.select_subgraph(np.argsort(list(map(int, self.codes))))

    def align_by_code(self, codes: Sequence[str]) -> Graph:
        """Return the subgraph of the areas with `codes`, in that order. The file may hold more areas."""
        indices = match_areas(codes, self.codes).target
        raise_for_rows(
            indices == UNMATCHED,
            "'{file}' has no entry for {areas}. Its first codes are {codes}. Choose the file made for this layer.",
            file=self.name,
            codes=format_list(self.codes, max_count=3),
        )
        _validate_unique_codes(indices)
        return self.graph.select_subgraph(indices)


def _validate_unique_codes(codes: Sequence[str] | Integers) -> None:
    _, inverse, counts = np.unique(codes, return_inverse=True, return_counts=True)
    raise_for_rows(
        counts[inverse] > 1,
        "A GAL file needs a unique code for each area, but codes are duplicated in {areas}. Choose another field "
        "for the area code.",
    )


def _tokenise(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in _TOKEN.findall(text)]


def is_valid_code(text: str) -> bool:
    return _tokenise(text) == [text]


def format_header_name(name: str) -> str:
    """spdep needs four words in the header, and GeoDa takes any quoted text in it for the layer's name."""
    return re.sub(r'[\s",;]', "_", name)


def parse_gal(name: str, text: str) -> GalFile:
    header, *lines = [tokens for tokens in map(_tokenise, text.lstrip("\ufeff").splitlines()) if tokens] or [[""]]
    count = header[1] if header[0] == "0" and len(header) > 1 else header[0]
    if not is_digits(count) or not lines:
        raise DataError("'{file}' is not a GAL file: its first line must give the number of areas.", file=name)
    neighbours_by_code: dict[str, list[str]] = {}
    remaining_lines = iter(lines)
    for entry in remaining_lines:
        neighbour_count = int(entry[1]) if len(entry) == 2 and is_digits(entry[1]) else -1
        neighbours: list[str] = []
        while len(neighbours) < neighbour_count and (next_line := next(remaining_lines, None)):
            neighbours += next_line
        if len(neighbours) != neighbour_count or entry[0] in neighbours_by_code:
            raise DataError(
                "'{file}' is malformed at or before area '{code}'. Each area must appear once, with its number of "
                "neighbours, followed by a line with exactly that many codes. Correct the file, or save it again as "
                "GAL.",
                file=name,
                code=entry[0],
            )
        neighbours_by_code[entry[0]] = neighbours
    row_by_code = {code: row for row, code in enumerate(neighbours_by_code)}
    neighbour_codes = [code for neighbours in neighbours_by_code.values() for code in neighbours]
    validate_link_count(len(neighbour_codes))
    if (undefined_codes := sorted(set(neighbour_codes).difference(row_by_code))) or len(neighbours_by_code) != int(
        count
    ):
        raise DataError(
            "'{file}' is incomplete: its header declares {count} areas, and it has {entry_count} entries. Neighbours "
            "without an entry: {codes}. Correct the file, or save it again.",
            file=name,
            count=count,
            entry_count=len(neighbours_by_code),
            codes=format_list(undefined_codes) or "0",
        )
    sources = np.repeat(np.arange(len(neighbours_by_code)), list(map(len, neighbours_by_code.values())))
    graph = Graph.from_links(len(neighbours_by_code), sources, [row_by_code[code] for code in neighbour_codes])
    return GalFile(
        name=name, id_field=header[-1] if header[-1] != count else "", codes=list(neighbours_by_code), graph=graph
    )


def format_gal(graph: Graph, layer_name: str, id_field: str, codes: Sequence[str]) -> str:
    """If `id_field` is empty, `codes` are row numbers and the header has the old format."""
    header = str(len(graph))
    if id_field:
        _validate_unique_codes(codes)
        raise_for_rows(
            ~np.array(list(map(is_valid_code, codes))),
            "A code in a GAL file cannot be empty or contain a space or a comma. The code is invalid in {areas}. "
            "Choose another field for the area code.",
        )
        header = f"0 {header} {format_header_name(layer_name) or 'layer'} {format_header_name(id_field)}"
    neighbours = np.split(np.array(codes, object)[graph.weights.indices], graph.weights.indptr[1:-1])
    entries = (
        f"{code} {len(neighbour_codes)}\n{' '.join(neighbour_codes)}\n"
        for code, neighbour_codes in zip(codes, neighbours)
    )
    return f"{header}\n{''.join(entries)}"
