"""Demand in a CSV file: a list of pairs, or a matrix."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wardrop_env.base.tables import from_text
from wardrop_env.formats.sheet import NoHeaderError, Sheet, Table, plain

_COLUMNS = {
    "origin": ["from", "source", "o", "o_zone_id", "from_zone", "origin_zone", "from_node", "orig"],
    "destination": [
        "to",
        "target",
        "d",
        "d_zone_id",
        "to_zone",
        "destination_zone",
        "to_node",
        "dest",
    ],
    "demand": ["volume", "trips", "flow"],
}
_TOTALS = {"total", "totals", "sum", "grandtotal"}


def read(path: Path, known: set[str]) -> Iterator[tuple[str, str, float, str]]:
    """(origin, destination, flow, place in the file). `known` has the names that demand can have,
    which tell a matrix's header from a title."""
    try:
        table = Table(path, _COLUMNS, list(_COLUMNS))
    except NoHeaderError:
        return _matrix(path, known)
    places = map(table.place, table.numbers_of_lines)
    return zip(
        table.names("origin"),
        table.names("destination"),
        table.numbers("demand").tolist(),
        places,
        strict=True,
    )


def _matrix(path: Path, known: set[str]) -> Iterator[tuple[str, str, float, str]]:
    """Origins down the side and destinations along the top; an empty cell is no demand."""

    def is_header(cells: list[str]) -> bool:
        # A corner that is a node would be a list without its header, and must not pass as one.
        names = [from_text(cell) for cell in cells[1:] if cell]
        mostly_known = 2 * len(known.intersection(names)) >= max(len(names), 1)
        return mostly_known and from_text(cells[0]) not in known

    wanted = "the columns origin, destination, demand, or with a matrix's destinations"
    sheet = Sheet(path, is_header, wanted)
    if any(
        cell and from_text(cell) in known
        for line in sheet.lines[: sheet.header_line - 1]
        for cell in line.split(sheet.separator)[:1]
    ):
        raise sheet.error(1, f"found no header line with {wanted}")
    origins = [from_text(row[0]) for row in sheet.rows]
    destinations = list(map(from_text, sheet.header[1:]))
    flows = np.column_stack(
        [
            sheet.to_numbers([row[i] for row in sheet.rows], f"the demand to {name}", default=0.0)
            for i, name in enumerate(destinations, 1)
        ]
    )
    for names, axis in ((origins, flows), (destinations, flows.T)):
        if plain(names[-1]) in _TOTALS and names[-1] not in known:
            axis[-1] = 0
    for row, column in zip(*np.nonzero(flows), strict=True):
        yield (
            origins[row],
            destinations[column],
            float(flows[row, column]),
            sheet.place(sheet.numbers_of_lines[row]),
        )
