"""Controllers by name, for the command line."""

from wardrop_env.base.names import find_class
from wardrop_env.control.controller import Controller


def by_name(text: str) -> Controller:
    """A controller from text such as `greedy`, `mpc(iterations=20)` or `my_module:Mine`."""
    found = find_class(text, "controller", Controller)
    if not callable(getattr(found, "act", None)):
        raise ValueError(f"{text} is not a controller: it has no method act")
    return found
