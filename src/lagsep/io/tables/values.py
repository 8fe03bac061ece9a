"""The cells of a table as numbers, collected chunk by chunk."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from lagsep.arrays import Floats, Integers
from lagsep.errors import LagsepError
from lagsep.io.cells import NUMBER, THOUSANDS, with_points
from lagsep.io.options import ReadOptions
from lagsep.io.tables.outline import Outline
from lagsep.io.tables.spool import Spool
from lagsep.recording import stamps
from lagsep.recording.columns import Columns, label
from lagsep.recording.texts import GAPS

#: Gives the position in the file of one of the rows at hand.
LineOf: TypeAlias = Callable[[int], int]

_SUMMARY = re.compile(
    r"(grand )?(totals?|sum|summe|mean|average|gesamt|median|sd|std|stdev):?", re.I
)


class Values:
    """Collects the cells of a table, and refuses a word among numbers."""

    def __init__(self, outline: Outline, options: ReadOptions) -> None:
        self.outline = outline
        self._names = outline.header.names
        self._options = options.spelled_as(self._names)
        excluded = self._options.exclude or ()
        kinds = {
            at: kind for at, kind in enumerate(outline.kinds) if self._names[at] not in excluded
        }
        #: The columns of numbers.
        self.numeric = [column for column, kind in kinds.items() if kind == "number"]
        self._labels = [column for column, kind in kinds.items() if kind == "label"]
        self._unknown = [column for column, kind in kinds.items() if kind == "unknown"]
        self._dates = [(at, form) for at, forms in outline.formats.items() for form in forms]
        self._spool = Spool(
            [*self.numeric, *self._labels, *self._unknown],
            [(label(self._names, at), stamps.wrap(form)) for at, form in self._dates],
        )
        # What the unknown columns turn out to hold, and the error for the first word in each.
        self._n_numbers: Counter[int] = Counter()
        self._n_words: Counter[int] = Counter()
        self._n_filled: Counter[int] = Counter()
        self._strays: dict[int, LagsepError] = {}

    def __len__(self) -> int:
        return len(self._spool)

    def add(self, cells: pl.DataFrame, line_of: LineOf) -> None:
        """Add rows of texts that went through `with_points`."""
        texts = cells.get_columns()
        for column, wrapping in self.outline.wrappings.items():
            texts[column] = texts[column].str.replace(wrapping.pattern, "${2}")
        columns = list(self._numbers(texts, line_of)) if self.numeric else []
        for column in self._labels:
            filled = texts[column].str.len_bytes().fill_null(0).to_numpy()
            columns.append(np.where(filled, texts[column].hash().to_numpy(), np.nan))
        columns += [self._count(texts[column], column, line_of) for column in self._unknown]
        for column, form in self._dates:
            dates = texts[column]
            if self.outline.decimal == ",":
                dates = dates.str.replace_many([",", "."], [".", ","])
            columns.append(stamps.seconds(dates, form))
        self._spool.append(len(cells), columns)

    def _numbers(self, texts: list[pl.Series], line_of: LineOf) -> Floats:
        """Read the numeric columns, as (columns, rows). A word matters only in a wanted one."""
        n_rows = len(texts[0])
        cells = pl.concat([texts[column] for column in self.numeric])
        numbers, words = _to_numbers(cells, self.outline.decimal_known)
        if wanted := self._options.channels:
            matters = np.array([self._names[column] in (*wanted, "") for column in self.numeric])
            words = words[matters[words // n_rows]]
        if words.size:
            first = int(words[(words % n_rows).argmin()])
            place, row = divmod(first, n_rows)
            raise self._stray(cells[first], self.numeric[place], line_of(row))
        return numbers.reshape(-1, n_rows)

    def _count(self, cells: pl.Series, column: int, line_of: LineOf) -> Floats:
        """Read a column that was empty at first, where a word may yet turn out to be a label."""
        numbers, words = _to_numbers(cells, self.outline.decimal_known)
        self._n_numbers[column] += int(np.count_nonzero(~np.isnan(numbers)))
        self._n_words[column] += len(words)
        self._n_filled[column] += int((cells != "").sum())
        if words.size and column not in self._strays:
            self._strays[column] = self._stray(cells[int(words[0])], column, line_of(int(words[0])))
        numbers[words] = 0
        return numbers

    def _stray(self, cell: str, column: int, line: int) -> LagsepError:
        cell = cell.strip()[:40]
        fix = "Correct it, empty it, or exclude the column"
        if re.fullmatch(NUMBER, with_points(cell, ",")):
            fix = "Correct it, or give the decimal mark"
        return LagsepError(
            f"Line {line + 1} has {with_points(cell, self.outline.decimal)!r} in "
            f"{label(self._names, column)}, which is not a number like the others. {fix}."
        )

    def columns(self, n_rows: int) -> Columns:
        """Return the first `n_rows` rows of the columns, once all are in."""
        numeric = list(self.numeric)
        labels = list(self._labels)
        for column in self._unknown:
            unwanted = self._options.channels and self._names[column] not in self._options.channels
            if self._n_words[column] > (0 if unwanted else self._n_numbers[column]):
                labels.append(column)
            elif column in self._strays:
                raise self._strays[column]
            elif self._n_filled[column]:
                numeric.append(column)
        header = self.outline.header
        return Columns(
            self._spool.read,
            n_rows,
            self._names,
            sorted(numeric),
            labels,
            self._spool.clocks(),
            header.units,
            header.rate,
        )

    @property
    def empty(self) -> list[int]:
        """The columns that have nothing in them."""
        return [column for column in self._unknown if not self._n_filled[column]]


def refuse_summary(last: Sequence[str], before: Sequence[str], line: int) -> None:
    """Refuse a last row of totals, which would pass for a sample."""
    for cell in last:
        if _SUMMARY.fullmatch(cell) and cell not in before:
            raise LagsepError(f"Line {line + 1} is a row of {cell!r}, not a sample. Delete it.")


def _to_numbers(cells: pl.Series, decimal_known: bool) -> tuple[Floats, Integers]:
    """Read texts as numbers, with NaN for gaps and for words. Also say where the words are."""
    # As a query, the cast is shared among the threads.
    plain = cells.to_frame().lazy().cast(pl.Float64, strict=False).collect().to_series()
    numbers = plain.to_numpy(writable=True)
    if plain.null_count() == cells.null_count():
        return numbers, np.empty(0, np.intp)
    # These are marks of a gap such as NA, numbers as people write them such as −1'234, and words.
    others = (plain.is_null() & cells.is_not_null()).arg_true().to_numpy()
    texts = cells.gather(others).str.strip_chars().str.replace_all("−", "-", literal=True)
    is_number = texts.str.contains(f"^{NUMBER}$").to_numpy()
    if not decimal_known:
        is_number = is_number & ~texts.str.contains(",", literal=True).to_numpy()
    is_gap = texts.str.to_lowercase().is_in(list(GAPS)).to_numpy()
    digits = texts.filter(is_number).str.replace_all(THOUSANDS, "").str.replace("[dD]", "e")
    numbers[others[is_number]] = digits.cast(pl.Float64).to_numpy()
    return numbers, others[~is_number & ~is_gap]
