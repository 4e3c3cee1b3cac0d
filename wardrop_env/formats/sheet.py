"""CSV files as people save them: any common separator, decimal commas, titles, empty rows."""

import csv
import difflib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wardrop_env.base.arrays import Floats
from wardrop_env.base.tables import from_text
from wardrop_env.formats.text import TextFile

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234: a fraction, or a thousand?
_DECIMAL = {mark: re.compile(rf"[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?\s*%?") for mark in ".,"}
_QUOTED_COMMA = re.compile(r'"[-+]?\d*,\d')  # a decimal comma in a file of commas
_YES, _NO = {"1", "1.0", "true", "yes", "y", "t"}, {"0", "0.0", "false", "no", "n", "f"}


class NoHeaderError(ValueError):
    """No line of a file has the columns that were looked for."""


def plain(name: str) -> str:
    """A heading without its letter case, spaces, punctuation, and any unit in brackets."""
    return re.sub(r"[(\[].{0,30}[)\]]$|[\W_]", "", name.casefold())


class Sheet(TextFile):
    """The rows under the first line that `is_header` accepts, given its cells.

    Attributes:
        header: The cells of that line.
        rows: The later rows that are not empty, each as long as the header.
        numbers_of_lines: The line that each row ends on.
    """

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> None:
        super().__init__(path)
        for number, line in enumerate(self.lines[:_TITLE_LINES], 1):
            text = line[:100_000].replace("\0", "")
            # A heading that is wrapped in its cell goes on, in quotes, on the next lines.
            lines = [text, *(" " + more[:1000] for more in self.lines[number : number + 20])]
            for separator in sorted(_SEPARATORS, key=text.count, reverse=True):
                reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
                cells = next(reader, [])
                if len(header := [cell.strip() for cell in cells]) > 1 and is_header(header):
                    self.header, self.separator = header, separator
                    self.header_line = number + reader.line_num - 1
                    self._read_rows()
                    return
        raise NoHeaderError(f"{self.place(1)}: found no header line with {wanted}")

    def _read_rows(self) -> None:
        while not self.header[-1]:
            self.header.pop()
        self.rows: list[list[str]] = []
        self.numbers_of_lines: list[int] = []
        below = (line + "\n" for line in self.lines[self.header_line :])
        reader = csv.reader(below, delimiter=self.separator, skipinitialspace=True, strict=True)
        width = len(self.header)
        try:
            for cells in reader:
                row, line = list(map(str.strip, cells)), self.header_line + reader.line_num
                if len(row) != width and any(row):
                    if any(row[width:]) or len(row) < width:
                        raise self.error(line, f"{len(row)} cells, but the header has {width}")
                    del row[width:]
                if any(row) and row != self.header:
                    self.rows.append(row)
                    self.numbers_of_lines.append(line)
        except csv.Error as error:
            raise self.error(
                self.header_line + reader.line_num, f"broken quotes: {error}"
            ) from None
        if not self.rows:
            raise self.error(self.header_line, "no rows follow the header")

    def row_error(self, row: int, problem: str) -> ValueError:
        return self.error(self.numbers_of_lines[row], problem)

    @cached_property
    def _decimal_mark(self) -> str:
        """The mark that the file's unambiguous numbers use, or else the separator's usual one."""
        if self.separator == "," and not _QUOTED_COMMA.search(self.text):
            return "."
        cells = {cell for row in self.rows for cell in row if not _EITHER.fullmatch(cell)}
        marks = [mark for mark, form in _DECIMAL.items() if any(map(form.fullmatch, cells))]
        return marks[0] if len(marks) == 1 else "," if self.separator == ";" else "."

    def to_numbers(
        self, cells: Sequence[str], field: str, least: float = 0.0, default: float | None = None
    ) -> Floats:
        """One cell from each row, as numbers. `default` stands for an empty cell."""
        if self.separator == "," and self._decimal_mark == ".":
            try:
                values = np.array(cells, dtype=np.float64)
                if np.isfinite(values).all() and values.min() >= least:
                    return values
            except ValueError:
                pass
        empty = () if default is None else ("", "nan")
        return np.array(
            [
                default if cell.lower() in empty else self.to_number(row, field, cell, least)
                for row, cell in enumerate(cells)
            ]
        )

    def to_number(self, row: int, field: str, cell: str, least: float = 0.0) -> float:
        if _EITHER.fullmatch(cell) and self._decimal_mark not in cell:
            raise self.row_error(
                row,
                f"{field} {cell} could be a decimal or have a thousands separator; "
                "write it with another number of decimals, or with no separator",
            )
        if cell.count(",") == 1 and "." not in cell:
            cell = cell.replace(",", ".")
        return self.number(self.numbers_of_lines[row], field, cell, least)


class Table(Sheet):
    """A sheet with named columns.

    Args:
        names: For each column, the other headings that it may have.
        required: Columns that the header must hold.
    """

    def __init__(
        self, path: Path, names: Mapping[str, Sequence[str]], required: Sequence[str]
    ) -> None:
        meaning = {
            plain(other): name for name, others in names.items() for other in (name, *others)
        }

        def is_header(cells: list[str]) -> bool:
            found = {meaning.get(plain(cell)) for cell in cells} - {None}
            return bool(found) and set(required) <= found

        super().__init__(path, is_header, f"the columns {', '.join(required or names)}")
        self._place: dict[str, int] = {}
        self.unknown = [cell for cell in self.header if cell and plain(cell) not in meaning]
        for i, cell in enumerate(self.header):
            if (name := meaning.get(plain(cell))) and self._place.setdefault(name, i) != i:
                first = self.header[self._place[name]]
                raise self.error(
                    self.header_line, f"both {first!r} and {cell!r} could be the {name}"
                )

    def refuse_misspelt(self, names: Iterable[str]) -> None:
        """An unknown heading is ignored, unless it is nearly that of a column which is absent."""
        absent = {plain(name): name for name in names if name not in self}
        for cell in self.unknown:
            for near in difflib.get_close_matches(plain(cell), absent, 1, cutoff=0.78):
                raise self.error(
                    self.header_line, f"unknown column {cell!r}; did you mean {absent[near]!r}?"
                )

    def __contains__(self, name: str) -> bool:
        return name in self._place

    def __len__(self) -> int:
        return len(self.rows)

    def cells(self, name: str) -> list[str]:
        if name not in self:
            return [""] * len(self)
        place = self._place[name]
        return [row[place] for row in self.rows]

    def names(self, name: str) -> list[str]:
        """A column of identifiers, which stay text: `007` is not `7`, and `NA` is a name."""
        cells = self.cells(name)
        if "" in cells:
            raise self.row_error(cells.index(""), f"{name} is empty")
        return [from_text(cell) if cell[0] == "'" else cell for cell in cells]

    def numbers(self, name: str, least: float = 0.0, default: float | None = None) -> Floats:
        if name not in self and default is not None:
            return np.full(len(self), default)
        return self.to_numbers(self.cells(name), name, least, default)

    def whole_numbers(self, name: str, least: int = 0) -> Any:
        values = self.numbers(name, least)
        for row in np.flatnonzero((values != np.floor(values)) | (values > 2**53))[:1]:
            raise self.row_error(row, f"{name} must be a whole number, not {values[row]:g}")
        return values.astype(np.int64)

    def flags(self, name: str, default: bool) -> Any:
        cells = self.cells(name)
        meanings = {
            c: c.lower() in _YES if c else default
            for c in set(cells)
            if not c or c.lower() in _YES | _NO
        }
        for row, cell in enumerate(cells):
            if cell not in meanings:
                raise self.row_error(row, f"{name} must be 1 or 0, or true or false, not {cell!r}")
        return np.array([meanings[cell] for cell in cells])
