"""Rules by name, for the command line and for benchmark files."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

from wardrop_env.agents.rule import Rule
from wardrop_env.base import checks
from wardrop_env.base.names import construct, import_object, parse_call


def _descendants(base: type) -> Iterator[type]:
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)


def known_rules() -> dict[str, type[Rule]]:
    """The built-in rules, by their class names in snake case."""
    return {
        re.sub("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", rule.__name__).lower(): rule
        for rule in _descendants(Rule)
        if rule.__module__.startswith(f"{__package__}.") and not inspect.isabstract(rule)
    }


def by_name(text: str, **parameters: Any) -> Rule:
    """A rule from text such as `hedge`, `hedge(rate=2, decay=0.3)` or `my_module:MyRule`."""
    name, written = parse_call(text)
    if ":" in name:
        found = import_object(name)
    else:
        known = known_rules()
        loose = {key.replace("_", ""): key for key in known}
        found = known[
            checks.one_of("rule", loose.get(re.sub("[-_]", "", name.lower()), name), known)
        ]
    rule = found if isinstance(found, Rule) else construct(found, written | parameters)
    if not isinstance(rule, Rule):
        raise ValueError(f"{name} is not a rule: it must be a subclass of wardrop_env.agents.Rule")
    return rule
