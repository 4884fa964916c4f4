"""A column of text in which values repeat, so that each distinct one is looked at only once."""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Integers, Mask


def normalise_text(text: str) -> str:
    """Text without the differences that typing brings: letter case, stray spaces and Unicode's twin forms."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def is_digits(text: str) -> bool:
    return text.isdecimal() and text.isascii()


@dataclass(frozen=True)
class Labels:
    """Row i holds `names[codes[i]]`."""

    codes: Integers
    names: list[str]

    @classmethod
    def from_texts(cls, texts: Sequence[Any]) -> Labels:
        position = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        return cls(np.fromiter(map(position.__getitem__, texts), np.intp, len(texts)), list(position))

    @classmethod
    def constant(cls, rows: int, name: str = "") -> Labels:
        return cls(np.zeros(rows, np.intp), [name])

    def __len__(self) -> int:
        return self.codes.size

    def at(self, rows: Sequence[int] | Integers) -> list[str]:
        return [self.names[code] for code in self.codes[rows]]

    def where(self, holds: Callable[[str], object]) -> Mask:
        return np.array([bool(holds(name)) for name in self.names], bool)[self.codes]

    def among(self, texts: Collection[str]) -> Mask:
        """The rows that hold one of some `plain` texts."""
        return self.where(lambda name: normalise_text(name) in texts)

    def first_rows(self) -> Integers:
        """For each name, the first row that holds it."""
        first = np.zeros(len(self.names), np.intp)
        first[self.codes[::-1]] = np.arange(len(self) - 1, -1, -1)
        return first

    def merged(self, keys: Sequence[Hashable]) -> Labels:
        """Names that share a key become one, spelt as the first of them."""
        groups = Labels.from_texts(keys)
        names = [self.names[name].strip() for name in groups.first_rows().tolist()]
        return Labels(self.codes if len(names) == len(keys) else groups.codes[self.codes], names)

    def rename_categories(self, names: Sequence[Any]) -> Labels:
        """With a new name for each old one. Those that become alike are one."""
        new = Labels.from_texts(names)
        return Labels(new.codes[self.codes], new.names)

    def tidied(self) -> Labels:
        return self if all(map(is_digits, self.names)) else self.merged([normalise_text(name) for name in self.names])

    def take(self, rows: Mask | Integers | slice) -> Labels:
        """Some rows, and only the names that they use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.names)) > 0
        if used.all():
            return Labels(codes, self.names)
        return Labels((np.cumsum(used) - 1)[codes], list(itertools.compress(self.names, used.tolist())))


def joined(columns: Sequence[Labels]) -> Labels:
    """One column after the other. A name that several have stands several times."""
    offsets = np.cumsum([0, *(len(column.names) for column in columns)])
    codes = np.concatenate([column.codes + offset for column, offset in zip(columns, offsets)])
    return Labels(codes, [name for column in columns for name in column.names])


def paired(first: Labels, second: Labels, name: Callable[[str, str], str]) -> Labels:
    """One label for each pair of labels that occurs."""
    width = len(second.names)
    pairs, codes = _distinct(first.codes * width + second.codes, len(first.names) * width)
    return Labels(codes, [name(first.names[pair // width], second.names[pair % width]) for pair in pairs.tolist()])


def crossed(columns: Sequence[Labels], rows: int) -> Labels:
    """One label for each combination of the columns' labels that occurs."""
    combined = Labels.constant(rows)
    for done, column in enumerate(columns):
        combined = paired(combined, column, ("{0}, {1}" if done else "{1}").format)
    return combined


def _distinct(keys: Integers, possible: int) -> tuple[Integers, Integers]:
    """The sorted distinct keys and each row's position among them. Counting beats sorting where keys are dense."""
    if possible > 4 * keys.size + 1000:
        return np.unique(keys, return_inverse=True)
    used = np.zeros(possible, bool)
    used[keys] = True
    return np.flatnonzero(used), keys if used.all() else (np.cumsum(used) - 1)[keys]
