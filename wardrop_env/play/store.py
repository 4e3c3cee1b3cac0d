"""The experiment's SQLite file. Every write is on disk when it returns."""

import io
import json
import os
import secrets
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wardrop_env.base import checks
from wardrop_env.formats import archive
from wardrop_env.model import Game

VERSION = 2
MOST_SEATS = 1000
_APPLICATION = int.from_bytes(b"WDRP")
_TABLES = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",  # values are JSON
    "CREATE TABLE game (archive BLOB NOT NULL)",  # as `wardrop.save` writes it
    "CREATE TABLE people (number INTEGER PRIMARY KEY, name TEXT, token TEXT UNIQUE,"
    " since INTEGER, seat INTEGER, until INTEGER)",
    "CREATE TABLE moves (round INTEGER, person INTEGER, split TEXT, PRIMARY KEY (round, person))",
    # The blobs are little-endian float64: (players, paths) splits, and (edges,) costs met.
    "CREATE TABLE rounds (round INTEGER PRIMARY KEY, splits BLOB, costs BLOB, potential_gap REAL)",
)
# In version 1 nobody could leave, so a person's number was their seat.
_FROM_VERSION_1 = (
    "ALTER TABLE people RENAME COLUMN seat TO number",
    "ALTER TABLE people ADD COLUMN seat INTEGER",
    "ALTER TABLE people ADD COLUMN until INTEGER",
    "UPDATE people SET seat = number",
    "ALTER TABLE moves RENAME COLUMN seat TO person",
    "INSERT INTO facts VALUES ('first_version', '1')",
    "PRAGMA user_version = 2",
)


@dataclass(frozen=True)
class Setup:
    """What is fixed when an experiment is created.

    Attributes:
        pairs: How many pairs people can take; bots play the rest.
        seats: The least number of seats. Bots play the free ones, and more people add more.
        bots: The bots' rule, as on the command line.
    """

    rounds: int = 20
    noise: float = 0.0
    pairs: int = 10
    seats: int = 1
    bots: str = "hedge"
    seed: int | None = None

    def __post_init__(self) -> None:
        checks.number("noise", self.noise)
        for name, most in (("rounds", 10_000), ("pairs", MOST_SEATS), ("seats", MOST_SEATS)):
            checks.number(name, checks.whole(name, getattr(self, name)), high=most)


def _is_same(game: Game, stored: Game) -> bool:
    """Whether they differ in their paths at most."""
    alike = (game.edges, game.pairs) == (stored.edges, stored.pairs)
    return alike and game.restricted_to(stored.path_set).fingerprint == stored.fingerprint


class Store:
    """Opens the experiment in `path`, or creates it if there is no such file.

    Attributes:
        game: The stored game, which is the one that is played.
        is_as_asked: Whether it is also the `game` that was given.
        backup: The copy of the file as it was, if this opening upgraded its format.
    """

    def __init__(self, path: Path, game: Game, setup: Setup) -> None:
        self.backup: Path | None = None
        path.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))  # it holds the tokens
        self._db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            self._open(path, game, setup)
        except BaseException as error:
            self.close()
            if isinstance(error, sqlite3.Error):
                busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
                cause = "is in use by another server" if busy else f"cannot be used ({error})"
                raise ValueError(f"{path} {cause}; pick another file with --db") from None
            raise

    def _open(self, path: Path, game: Game, setup: Setup) -> None:
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA fullfsync = ON")  # macOS's plain sync stops at the disk's cache
        self._db.execute("BEGIN EXCLUSIVE")
        application, version, pages = (
            self.rows(f"PRAGMA {name}")[0][0]
            for name in ("application_id", "user_version", "schema_version")
        )
        self.resumed = bool(application or pages)
        if not self.resumed:
            self._create(game, setup)
        elif application != _APPLICATION:
            raise ValueError(f"{path} is some other database; pick another file with --db")
        elif version > VERSION:
            raise ValueError(f"{path} has format version {version}; upgrade wardrop-env to open it")
        self.facts = {name: json.loads(value) for name, value in self.rows("SELECT * FROM facts")}
        # The stored game has the paths that people saw, whatever a later release would choose.
        self.game = archive.read(io.BytesIO(self.rows("SELECT * FROM game")[0][0]))
        stored = {"game": self.game.name, **self.facts["setup"]}
        asked = {"game": game.name, **asdict(setup)}
        self.is_as_asked = _is_same(game, self.game)
        # The readers have changed since version 1, so the same files may now give another game.
        reread = self.facts.get("first_version", version) == 1 and game.source.files
        if game.name == self.game.name and not self.is_as_asked and not reread:
            asked["game"] = f"this version of {game.name}"
        for name in (name for name in asked if asked[name] != stored[name]):
            raise ValueError(
                f"{path} holds an experiment with {name} {stored[name]}, not {asked[name]}; "
                "repeat its settings to resume it, or pick another file with --db"
            )
        self._db.execute("COMMIT")
        if version == 1:  # only now, so that a file that is refused stays as it was
            self._upgrade(path)
        self._db.execute("PRAGMA journal_mode = WAL")

    def _upgrade(self, path: Path) -> None:
        """Keep a copy that the first release can open, then change the file in one transaction."""
        handle, name = tempfile.mkstemp(".sqlite", f"{path.stem[:40]}.v1-", path.parent)
        os.close(handle)
        try:
            with closing(sqlite3.connect(name)) as copy:
                copy.execute("PRAGMA fullfsync = ON")
                self._db.backup(copy)  # a copy of the bytes would miss moves that are in the WAL
        except BaseException:
            Path(name).unlink()
            raise
        self.backup = Path(name)
        for statement in ("BEGIN", *_FROM_VERSION_1, "COMMIT"):
            self._db.execute(statement)
        self.facts["first_version"] = 1

    def _create(self, game: Game, setup: Setup) -> None:
        for statement in (
            *_TABLES,
            f"PRAGMA application_id = {_APPLICATION}",
            f"PRAGMA user_version = {VERSION}",
        ):
            self._db.execute(statement)
        self.add("game", archive.to_bytes(game))
        facts: dict[str, Any] = {
            name: secrets.token_urlsafe(18) for name in ("host", "join", "secret")
        }
        facts |= {"setup": asdict(setup), "phase": "lobby", "seats": 0}
        facts["seed"] = secrets.randbits(62) if setup.seed is None else setup.seed
        for name, value in facts.items():
            self.add("facts", name, json.dumps(value))

    def rows(self, query: str, *values: Any) -> list[tuple]:
        return self._db.execute(query, values).fetchall()

    def add(self, table: str, *values: Any) -> None:
        self._db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    def set(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))
        self.facts[name] = value

    def close(self) -> None:
        self._db.close()
