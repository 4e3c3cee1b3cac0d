"""Rules by name, for the command line and for benchmark files."""

from typing import Any

from wardrop_env.agents.rule import Rule
from wardrop_env.base.names import built_in, find_class


def known_rules() -> dict[str, type[Rule]]:
    """The built-in rules, by their class names in snake case."""
    return built_in(Rule)


def by_name(text: str, **parameters: Any) -> Rule:
    """A rule from text such as `hedge`, `hedge(rate=2, decay=0.3)` or `my_module:MyRule`."""
    rule = find_class(text, "rule", Rule, **parameters)
    if not isinstance(rule, Rule):
        raise ValueError(f"{text} is not a rule: it must be a subclass of wardrop_env.agents.Rule")
    return rule
