"""`load` and `save`: from a name or a path to a game, and back."""

import os
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from wardrop_env.base import checks
from wardrop_env.base.files import PathLike
from wardrop_env.base.names import construct, parse_call
from wardrop_env.formats import archive, los_angeles, tntp
from wardrop_env.game import Game
from wardrop_env.games import catalogue, textbook
from wardrop_env.games.city import city

GameLike = Game | PathLike

BUILT_IN: dict[str, Callable[..., Game]] = {
    "pigou": textbook.pigou,
    "braess": textbook.braess,
    "two_populations": textbook.two_populations,
    "five_players": textbook.five_players,
    "city": city,
}
READERS: dict[str, Callable[..., Game]] = {
    ".npz": archive.read,
    ".tntp": tntp.read,
    ".mat": los_angeles.read,
}
WRITERS: dict[str, Callable[[Game, Path], None]] = {".npz": archive.write}


def names() -> list[str]:
    """Every name that `load` knows: the built-in games, then the public networks."""
    return [*BUILT_IN, *catalogue.entries()]


def load(game: GameLike, **options: Any) -> Game:
    """A game from its name or from a file. A `Game` is returned as it is.

    Args:
        game: A name from `wardrop games`, a path or a `Game`.
        **options: Keywords of that game's generator or file reader, such as `seed` for `"city"`
            or `trips` for a TNTP file.
    """
    if isinstance(game, Game):
        if options:
            raise ValueError(f"a Game takes no options, but got {', '.join(options)}")
        return game
    if not isinstance(game, str | os.PathLike):
        raise ValueError(f"a game must be a name, a path or a Game, not {type(game).__name__}")
    if isinstance(game, str) and game in names():
        return _named(game, **options)
    path = Path(game).expanduser()
    if not path.exists():
        if path.suffix or len(path.parts) > 1:
            raise ValueError(f"there is no file {path}")
        raise ValueError(f"unknown game {str(game)!r}; {checks.suggestion(game, names())}")
    return _read(path, options)


def load_written(text: str, **options: Any) -> Game:
    """`load`, for text that may carry options, such as `city(seed=3)`."""
    name, written = (text, {}) if os.path.exists(text) else parse_call(text)  # noqa: PTH110
    return load(name, **(written | options))


def save(game: GameLike, path: PathLike) -> None:
    """Write a game to a `.npz` file that keeps its paths and its solves, for `load`."""
    path = Path(path).expanduser()
    WRITERS[checks.one_of("file type", path.suffix.lower(), WRITERS)](load(game), path)


@lru_cache(maxsize=16)  # so that everything made from one name shares its solves
def _named(name: str, /, **options: Any) -> Game:
    if name in BUILT_IN:
        return construct(BUILT_IN[name], options)
    return catalogue.build(name, lambda path, defaults: _read(path, defaults | options))


def _read(path: Path, options: dict[str, Any]) -> Game:
    if path.suffix.lower() not in READERS:
        raise ValueError(f"cannot read {path}: the known file types are {', '.join(READERS)}")
    return construct(partial(READERS[path.suffix.lower()], path), options)
