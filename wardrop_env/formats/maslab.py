"""The `.net` files of the MASLAB collection."""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from wardrop_env.base import checks
from wardrop_env.formats.draft import Draft
from wardrop_env.formats.formula import Formula
from wardrop_env.formats.text import TextFile

_SHAPES = {
    "function": "function NAME (FLOW) FORMULA",
    "node": "node NAME",
    "edge": "edge NAME FROM TO FUNCTION CONSTANTS...",
    "dedge": "dedge NAME FROM TO FUNCTION CONSTANTS...",
    "od": "od NAME FROM TO FLOW",
    "order": "order ...",  # only a hint for drawing
}
_FUNCTION = re.compile(r"\s*\S+\s+([^\s(]+)\s*\(\s*(\w+)\s*\)\s*(\S.*)")


def read(path: Path) -> Draft:
    file = TextFile(path)
    lines = _lines_by_kind(file)
    formulas: dict[str, Formula] = {}
    for line, text in lines["function"]:
        with file.at(line):
            if not (parts := _FUNCTION.match(text)):
                raise ValueError(f"expected '{_SHAPES['function']}'")
            if parts[1] in formulas:
                raise ValueError(f"the function {parts[1]} is defined twice")
            formulas[parts[1]] = Formula(parts[3].strip(), parts[2])
    declared = {text.split()[1] for _, text in lines["node"]}

    draft = Draft(path.stem, str(path))
    costs: dict[tuple[str, ...], Any] = {}
    for line, text in sorted(lines["edge"] + lines["dedge"] + lines["od"]):
        kind, _, tail, head, *rest = text.split()
        for node in (tail, head):
            if declared and node not in declared:
                raise file.error(
                    line, f"{node!r} has no node line; {checks.suggestion(node, sorted(declared))}"
                )
        if kind.lower() == "od":
            draft.add_demand(tail, head, file.number(line, "the flow", rest[0]), file.place(line))
            continue
        if (key := tuple(rest)) not in costs:
            values = [file.number(line, "a constant", value, -math.inf) for value in rest[1:]]
            with file.at(line):
                formula = formulas[checks.one_of("function", rest[0], formulas)]
                if len(values) != len(formula.constants):
                    raise ValueError(
                        f"{rest[0]} has the constants {formula.constants}, but got {len(values)}"
                    )
                costs[key] = formula.cost(dict(zip(formula.constants, values, strict=True)))
        draft.add_edge(tail, head, costs[key], file.place(line), two_way=kind.lower() == "edge")
    if not lines["od"]:
        raise file.error(len(file.lines), "there is no od line; is the file cut off?")
    return draft


def _lines_by_kind(file: TextFile) -> dict[str, list[tuple[int, str]]]:
    lines: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for line, text in enumerate(file.lines, 1):
        words = (text := text.partition("#")[0]).split()
        if not words or (not lines and words[0].lower() not in _SHAPES):
            continue  # empty, or a title
        with file.at(line):
            kind = checks.one_of("kind of line", words[0].lower(), _SHAPES)
            least = {"function": 3, "node": 2, "order": 1}.get(kind, 5)
            if len(words) < least or (kind in ("node", "od") and len(words) > least):
                raise ValueError(f"expected '{_SHAPES[kind]}'")
        lines[kind].append((line, text))
    return lines
