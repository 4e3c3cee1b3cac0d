"""Demand as a matrix in a sheet, with zones along the top and down the side."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from wardrop_env.base.arrays import Floats
from wardrop_env.base.tables import from_text
from wardrop_env.formats import headings
from wardrop_env.formats.draft import Draft
from wardrop_env.formats.report import some
from wardrop_env.formats.sheet import EMPTY, NUMBER, NoHeaderError, Sheet
from wardrop_env.formats.text import as_name

TOTALS = {"total", "totals", "sum", "grandtotal", "rowtotal", "columntotal", "all"}
_NONE = {"-", "\u2013", "\u2014"}  # how a spreadsheet may show a zero
_ROLES = re.compile(
    r"\b(?:(orig[a-z]*|from|source|productions?|o)|(dest[a-z]*|to|target|attractions?|d))\b"
)
_SIDES = re.compile(r"(\b(?:col(?:umn)?s?|across|top)\b|→)|\b(?:rows?|down|side)\b|↓")


def names(cells: Iterable[str]) -> list[str]:
    return [as_name(from_text(cell)) for cell in cells]


def is_total(draft: Draft, name: str) -> bool:
    return headings.plain(name) in TOTALS and name not in draft.known


def add(draft: Draft, path: Path) -> None:
    """An empty cell is no demand. Totals and columns of remarks are no zones."""
    spelt = _speller(draft)

    def known(cells: Iterable[str]) -> int:
        return sum(spelt(name) in draft.known for name in names(cells))

    def is_header(cells: list[str]) -> bool:
        # With no cell left for the corner, this is a row of data, which must not pass as a header.
        others = [c for i, c in enumerate(cells) if not known([c]) and not (i and NUMBER.match(c))]
        numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells[1:] if not known([cell]))
        return bool(others) and known(cells) >= max(numbers, 1)

    sheet = Sheet(path, is_header, "", draft)
    top = list(map(spelt, names(sheet.header)))
    others = [i for i, name in enumerate(top) if name not in draft.known]
    # Whole numbers of trips can look like zones, so a heading such as "from/to" counts for more.
    corner = max(
        (i for i in others if not is_total(draft, top[i]) and not (i and NUMBER.fullmatch(top[i]))),
        key=lambda i: (known(set(sheet.column(i))), bool(_ROLES.search(_words(top[i])))),
        default=others[0],
    )
    titles = (line.split(sheet.separator)[0] for line in sheet.lines[: sheet.header_line - 1])
    if known(titles) or not known(sheet.column(corner)):
        raise NoHeaderError
    side = list(map(spelt, names(sheet.column(corner))))
    remarks = [i for i in others if i != corner and not _holds_numbers(sheet, i)]
    if filled := [top[i] or f"column {i + 1}" for i in remarks if any(sheet.column(i))]:
        sheet.note(f"these columns are not used: {some(filled)}")
    columns = [
        i
        for i, name in enumerate(top)
        if i != corner and i not in remarks and not draft.rules_out(name)
        if not is_total(draft, name)
    ]
    flows = np.column_stack([_flows(sheet, i) for i in columns])
    flows[[is_total(draft, name) for name in side]] = 0
    places = list(map(sheet.place, sheet.numbers_of_lines))
    # A pivot table names its columns in the corner, and its rows in an empty row below that.
    labels = side[0] not in draft.known and not flows[0].any() and _ROLES.search(_words(side[0]))
    label = side[0] if labels else sheet.header[corner]
    if transposed := _is_transposed(label):
        sheet.note(f"by its corner {label!r}, destinations run down the side")
    elif re.search(r"\w\s*[/\\]\s*\w", label) and not _ROLES.search(_words(label)):
        sheet.note(f"its corner {label!r} is not understood; origins are read down the side")
    add_array(draft, flows, side, [top[i] for i in columns], places, transposed)


def add_array(
    draft: Draft,
    flows: Floats,
    side: Sequence[str],
    top: Sequence[str],
    places: Sequence[str],
    transposed: bool = False,
) -> None:
    for name, row, place in zip(side, flows, places, strict=True):
        for column in np.flatnonzero(row).tolist():
            ends = (top[column], name) if transposed else (name, top[column])
            draft.add_trips(*ends, float(row[column]), place)


def _speller(draft: Draft) -> Callable[[str], str]:
    """Headings get recased, so a name may differ from the network's if only one is that near."""

    def loose(name: str) -> str:
        return re.sub(r"[\s_]", "", name.casefold())

    near: dict[str, str | None] = {}
    for name in draft.known:
        near[loose(name)] = None if loose(name) in near else name
    return lambda name: name if name in draft.known else near.get(loose(name)) or name


def _holds_numbers(sheet: Sheet, position: int) -> bool:
    """Whether a column that no zone heads is demand all the same, to a zone that is absent."""
    cells = [cell for cell in sheet.column(position) if cell.lower() not in EMPTY | _NONE]
    numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
    return bool(sheet.header[position]) and 2 * numbers > len(cells)


def _flows(sheet: Sheet, position: int) -> Floats:
    cells = ["0" if cell in _NONE or not cell else cell for cell in sheet.column(position)]
    missing = sum(cell.lower() in EMPTY for cell in cells)
    sheet.note("cells that hold NaN, or the like, are read as no demand", missing)
    return sheet.to_numbers(cells, f"the demand under {sheet.header[position]}", default=0.0)


def _words(corner: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", corner).casefold()


def _is_transposed(corner: str) -> bool:
    """The corner names the rows first, as in `destination \\ origin`, unless it says otherwise."""
    role, side = _ROLES.search(_words(corner)), _SIDES.search(_words(corner))
    return role is not None and bool(role[2]) != bool(side and side[1])
