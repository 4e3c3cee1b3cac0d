"""Learning rules. Each plays in `simulate`, and as an `Agent` or `Team` in a PettingZoo loop."""

from wardrop_env.agents.compiled import CompiledRule
from wardrop_env.agents.fixed import Fixed
from wardrop_env.agents.hedge import Hedge
from wardrop_env.agents.lri import LRI
from wardrop_env.agents.registry import by_name, known_rules
from wardrop_env.agents.rule import Rule, Seen
from wardrop_env.agents.smd import SMD
from wardrop_env.agents.team import Agent, Team

__all__ = [
    "LRI",
    "SMD",
    "Agent",
    "CompiledRule",
    "Fixed",
    "Hedge",
    "Rule",
    "Seen",
    "Team",
    "by_name",
    "known_rules",
]
