"""A folder in the General Modeling Network Specification. Costs are BPR, in minutes."""

import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from wardrop_env.base import checks
from wardrop_env.base.files import PathLike
from wardrop_env.costs import BPR
from wardrop_env.formats import demand as demand_file
from wardrop_env.formats.draft import Draft
from wardrop_env.formats.sheet import Table, plain
from wardrop_env.formats.text import beside

FILES = ("node.csv", "link.csv", "demand.csv", "config.csv")
_METRES = {
    **dict.fromkeys(("m", "meter", "meters", "metre", "metres"), 1.0),
    **dict.fromkeys(("km", "kilometer", "kilometers", "kilometre", "kilometres"), 1000.0),
    **dict.fromkeys(("mi", "mile", "miles"), 1609.344),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
}
_METRES_AN_HOUR = {
    **dict.fromkeys(("kph", "kmh", "kmph", "kmhr", "kmperhour", "kilometersperhour"), 1000.0),
    **dict.fromkeys(("mph", "mih", "milesperhour"), 1609.344),
    **dict.fromkeys(("ms", "mps"), 3600.0),
}
_CARS = {"auto", "car", "all", "sov", "vehicle", "vehicles", "motorvehicle", "drive"}
_LINKS = dict.fromkeys(
    (
        "from_node_id",
        "to_node_id",
        "directed",
        "length",
        "free_speed",
        "capacity",
        "allowed_uses",
        "vdf_alpha",
        "vdf_beta",
    ),
    (),
) | {"lanes": ("num_lanes", "number_of_lanes")}
_NODES = dict.fromkeys(("node_id", "x_coord", "y_coord", "zone_id", "node_type"), ())


def read(
    folder: Path,
    *,
    trips: PathLike | None = None,
    length_unit: str | None = None,
    speed_unit: str | None = None,
) -> Draft:
    """The units default to those of `config.csv`; with neither, they must be given."""
    draft = Draft(folder.resolve().name, str(folder))
    nodes = Table(_file(folder, "node.csv"), _NODES, ["node_id", "x_coord", "y_coord"])
    nodes.refuse_misspelt(_NODES)
    points = zip(
        *(nodes.numbers(axis, -math.inf).tolist() for axis in ("x_coord", "y_coord")), strict=True
    )
    draft.positions = {}
    for row, (name, point) in enumerate(zip(nodes.names("node_id"), points, strict=True)):
        if draft.positions.setdefault(name, point) is not point:
            raise nodes.row_error(row, f"node_id {name} is listed twice")
    links = Table(
        _file(folder, "link.csv"),
        _LINKS,
        ["from_node_id", "to_node_id", "length", "free_speed", "capacity"],
    )
    links.refuse_misspelt(_LINKS)
    _add_links(draft, links, _minutes(folder, length_unit, speed_unit))
    _add_demand(draft, nodes, Path(trips) if trips else _file(folder, "demand.csv"))
    return draft


def _file(folder: Path, name: str) -> Path:
    if (path := beside(folder / name, name)) is None:
        raise ValueError(f"{folder} is read as a GMNS folder, but has no {name}")
    return path


def _minutes(folder: Path, length_unit: str | None, speed_unit: str | None) -> float:
    """The minutes that one unit of length takes at one unit of speed."""
    where = ""
    if path := beside(folder / "config.csv", "config.csv"):
        config = Table(path, {"long_length": (), "speed": ()}, [])
        length_unit = length_unit or config.cells("long_length")[0]
        speed_unit = speed_unit or config.cells("speed")[0]
        where = f"{config.place(config.numbers_of_lines[0])}: "
    if not length_unit or not speed_unit:
        raise ValueError(
            f"{where}{folder} does not state its units. Give long_length and speed in config.csv, "
            "or pass length_unit and speed_unit, such as 'mile' and 'mph' or 'm' and 'kph'"
        )
    try:
        length = _METRES[checks.one_of("length unit", plain(length_unit), _METRES)]
        return (
            60
            * length
            / _METRES_AN_HOUR[checks.one_of("speed unit", plain(speed_unit), _METRES_AN_HOUR)]
        )
    except ValueError as error:
        raise ValueError(f"{where}{error}") from None


def _add_links(draft: Draft, links: Table, minutes: float) -> None:
    """`capacity` is for each lane, and `lanes` for each direction of an undirected link."""
    uses = [
        {plain(use) for use in re.split("[,;|]", cell)} - {"", "nan"}
        for cell in links.cells("allowed_uses")
    ]
    lanes = links.numbers("lanes", default=1.0)
    usable = np.array([not own or bool(own & _CARS) for own in uses]) & (lanes > 0)
    if not usable.all():
        draft.notes.append(
            f"{(~usable).sum():,} links with no lanes, or closed to cars, are left out"
        )
    values = {
        name: links.numbers(name, default=math.nan) for name in ("length", "free_speed", "capacity")
    }
    b, power = links.numbers("vdf_alpha", default=0.15), links.numbers("vdf_beta", default=4.0)
    tails = links.names("from_node_id")
    heads = links.names("to_node_id")
    directed = links.flags("directed", True)
    for row in np.flatnonzero(usable).tolist():
        length, speed, capacity = (float(column[row]) for column in values.values())
        for name, fine in (
            ("length", length >= 0),
            ("free_speed", speed > 0),
            ("capacity", capacity > 0),
        ):
            if not fine:
                raise links.row_error(row, f"a link for cars needs a {name} above 0")
        for node in (tails[row], heads[row]):
            if node not in (draft.positions or {}):
                raise links.row_error(row, f"node {node} is not in node.csv")
        with links.at(line := links.numbers_of_lines[row]):
            cost = BPR(
                minutes * length / speed,
                capacity * float(lanes[row]),
                float(b[row]),
                float(power[row]),
            )
        draft.add_edge(tails[row], heads[row], cost, links.place(line), two_way=not directed[row])


def _zone(name: str) -> str:
    """Whole numbers often turn into floats on their way through pandas: zone 7 becomes 7.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", name)


def _add_demand(draft: Draft, nodes: Table, path: Path) -> None:
    """A zone's trips use its centroids, which nothing passes through. A zone without one shares
    its trips equally among its nodes. With no zone_id at all, demand names nodes."""
    on_edges = {node for edge in draft.edges for node in edge[:2]}
    members: dict[str, list[str]] = defaultdict(list)
    centroids: dict[str, list[str]] = defaultdict(list)
    for node, zone, kind in zip(
        nodes.names("node_id"), nodes.cells("zone_id"), nodes.cells("node_type"), strict=True
    ):
        is_centroid = "centroid" in kind.lower()
        draft.zones += [node] * is_centroid
        if node in on_edges and zone.lower() not in ("", "nan"):
            (centroids if is_centroid else members)[_zone(zone)].append(node)
    zones = members | centroids or {str(node): [str(node)] for node in on_edges}
    known = {*zones, *(f"{zone}.0" for zone in zones)}
    for start, end, flow, place in demand_file.read(path, known):
        origin, destination = (name if name in zones else _zone(name) for name in (start, end))
        for zone in (origin, destination):
            if flow and zone not in zones:
                raise ValueError(f"{place}: zone {zone} has no node on a link")
        if flow and origin == destination:
            draft.add_demand(origin, origin, flow, place)
        elif flow:
            count = len(zones[origin]) * len(zones[destination])
            if len(draft.demand) + count > 5_000_000:
                raise ValueError(
                    f"{place}: these zones make over 5,000,000 pairs of nodes; give each a centroid"
                )
            for a in zones[origin]:
                for b in zones[destination]:
                    draft.add_demand(a, b, flow / count, place)
