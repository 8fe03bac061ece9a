"""The cells of a table as numbers, collected chunk by chunk."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from lagsep.arrays import Floats, Integers
from lagsep.errors import LagsepError
from lagsep.io.cells import GAPS, NUMBERS, THOUSANDS
from lagsep.io.options import ReadOptions
from lagsep.io.tables.outline import Outline
from lagsep.io.tables.spool import Spool
from lagsep.recording import stamps
from lagsep.recording.clock import Clock
from lagsep.recording.columns import Columns, column_reader, label

_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|mean|average|gesamt):?", re.IGNORECASE)


class Values:
    """Collects the cells of a table. `lines` are always the positions of some rows in the file."""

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
        self._dates = [
            (column, form) for column, forms in outline.formats.items() for form in forms
        ]
        self._stored = [*self.numeric, *self._labels, *self._unknown]
        self._spool = Spool(len(self._stored) + len(self._dates))
        # What the unknown columns turn out to hold, and the error for the first word in each.
        self._n_numbers: Counter[int] = Counter()
        self._n_words: Counter[int] = Counter()
        self._n_filled: Counter[int] = Counter()
        self._strays: dict[int, LagsepError] = {}

    def fill(self, numbers: Floats, odd: Integers, texts: pl.DataFrame, lines: Integers) -> None:
        """Put in place of each NaN in the rows `odd` what its text says, or refuse a word.

        `numbers` has the numeric columns of all rows, and `texts` all columns of those rows.
        """
        places, rows = np.nonzero(np.isnan(numbers.T)[:, odd])
        cells = pl.concat([texts.to_series(column) for column in self.numeric])
        cells = cells.gather(places * len(odd) + rows)
        parsed = _to_numbers(cells, self.outline.decimal)
        rows = odd[rows]
        numbers[rows, places] = parsed.to_numpy()
        strays = parsed.is_null().to_numpy()
        if wanted := self._options.channels:
            matters = [self._names[at] in (*wanted, "") for at in self.numeric]
            strays = strays & np.array(matters)[places]
        if strays.any():
            first = int(np.flatnonzero(strays)[rows[strays].argmin()])
            raise self._stray(cells[first], self.numeric[places[first]], lines[rows[first]])

    def add(self, numbers: Floats, texts: pl.DataFrame, lines: Integers) -> None:
        """Add rows: the numbers of the numeric columns, and texts for all the others."""
        columns = list(numbers.T)
        for column in self._labels:
            filled = texts.to_series(column).str.len_bytes().fill_null(0).to_numpy()
            columns.append(np.where(filled, 0.0, np.nan))
        columns += [self._count(texts.to_series(at), at, lines) for at in self._unknown]
        columns += [stamps.seconds(texts.to_series(column), form) for column, form in self._dates]
        self._spool.append(len(numbers), columns)

    def _count(self, cells: pl.Series, column: int, lines: Integers) -> Floats:
        """Read a column that was empty at first, where a word may yet turn out to be a label."""
        parsed = _to_numbers(cells, self.outline.decimal)
        self._n_numbers[column] += int(parsed.is_not_nan().sum())
        self._n_words[column] += parsed.null_count()
        self._n_filled[column] += int((cells.str.strip_chars() != "").sum())
        if parsed.has_nulls() and column not in self._strays:
            row = int(parsed.is_null().arg_true()[0])
            self._strays[column] = self._stray(cells[row], column, lines[row])
        return parsed.fill_null(0).to_numpy()

    def _stray(self, cell: str, column: int, line: int) -> LagsepError:
        cell = cell.strip()[:40]
        fix = "Correct it, empty it, or exclude the column"
        if any(re.fullmatch(number, cell) for number in NUMBERS.values()):
            fix = "Correct it, or give the decimal mark"
        return LagsepError(
            f"Line {line + 1} has {cell!r} in {label(self._names, column)}, which is not a number "
            f"like the others. {fix}."
        )

    def columns(self, n_rows: int) -> Columns:
        """Return the first `n_rows` rows of the columns, once all are in."""
        numeric = list(self.numeric)
        labels = list(self._labels)
        for column in self._unknown:
            unwanted = self._options.channels and self._names[column] not in self._options.channels
            if self._n_words[column] > self._n_numbers[column] or (
                unwanted and column in self._strays
            ):
                labels.append(column)
            elif column in self._strays:
                raise self._strays[column]
            elif self._n_filled[column]:
                numeric.append(column)
        spool = self._spool
        slots = {column: slot for slot, column in enumerate(self._stored)}
        dates = [
            Clock(
                label(self._names, column), column_reader(spool.read, slot), wrap=stamps.wrap(form)
            )
            for slot, (column, form) in enumerate(self._dates, len(slots))
        ]

        def read(start: int, stop: int, columns: list[int]) -> Floats:
            return spool.read(start, stop, [slots[column] for column in columns])

        header = self.outline.header
        return Columns(
            read, n_rows, self._names, sorted(numeric), labels, dates, header.units, header.rate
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


def _to_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Read texts as numbers. A gap becomes NaN, and a word null."""
    if cells.null_count() == len(cells):
        return pl.Series(np.full(len(cells), np.nan))
    text = pl.first().fill_null("").str.strip_chars().str.replace_all("−", "-", literal=True)
    plain = text.str.replace_all(THOUSANDS[decimal], "")
    plain = plain.str.replace_many([",", "d", "D"], [".", "e", "e"])
    number = (
        pl.when(text.str.contains(f"^({NUMBERS[decimal]}|(?i)[+-]?inf(inity)?)$"))
        .then(plain.cast(pl.Float64, strict=False))
        .when(text.str.to_lowercase().is_in(list(GAPS)))
        .then(float("nan"))
    )
    return cells.to_frame().select(number).to_series()
