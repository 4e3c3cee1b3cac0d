"""The rules of an experiment: who may do what, and when a round closes. No HTTP here."""

import hmac
import json
import time
from dataclasses import dataclass

import numpy as np

from wardrop_env import agents
from wardrop_env.base.arrays import Floats
from wardrop_env.estimation import Log
from wardrop_env.play.store import MOST_SEATS, Setup, Store
from wardrop_env.play.table import Played, Table, open_pairs


class RefusedError(ValueError):
    """A well-formed request that the state of the game does not allow."""


@dataclass(frozen=True)
class Person:
    seat: int
    name: str
    token: str
    since: int  # the first round that is theirs; a bot played the seat before


class Experiment:
    """State is written to the store first, so memory never holds what a crash would lose.

    Attributes:
        version: Changes whenever every player has something new to see.
        deadline: When the round closes, on the monotonic clock; `None` without a running timer.
    """

    def __init__(self, store: Store) -> None:
        self.store, self.game, self.setup = store, store.game, Setup(**store.facts["setup"])
        self.pairs = open_pairs(self.game, self.setup.pairs)
        self.people = [Person(*row) for row in store.rows("SELECT * FROM people ORDER BY seat")]
        self.by_token = {person.token: person for person in self.people}
        self.moves = {
            (t, seat): json.loads(split) for t, seat, split in store.rows("SELECT * FROM moves")
        }
        self.version = time.time_ns() // 1000  # so it also differs after a restart
        self._load()
        self._restart_timer()
        self._close_if_all_moved()

    def _load(self) -> None:
        """Bring the bots to where they were, by playing the stored rounds again."""
        self.history: list[Played] = []
        facts = self.store.facts
        seats = facts["seats"] or len(self.pairs)
        self.table = Table(
            self.game,
            self.pairs,
            seats,
            agents.by_name(self.setup.bots),
            self.setup.noise,
            facts["seed"],
        )
        for _, splits, costs, gap in self.store.rows("SELECT * FROM rounds ORDER BY round"):
            played = Played(
                np.frombuffer(splits, "<f8").reshape(-1, self.table.width),
                np.frombuffer(costs, "<f8"),
                gap,
            )
            self.table.play(played.splits[:seats].copy())
            self.history.append(played)

    @property
    def phase(self) -> str:
        """`lobby`, `running`, `paused` or `finished`."""
        return "finished" if len(self.history) >= self.setup.rounds else self.store.facts["phase"]

    @property
    def round(self) -> int:
        """The round that is open."""
        return len(self.history) + 1

    @property
    def timer(self) -> float:
        return self.store.facts.get("timer", 0)

    def pair_of(self, seat: int) -> int:
        return int(self.pairs[seat % len(self.pairs)])

    def paths_of(self, seat: int) -> int:
        return int(self.game.path_set.counts[self.pair_of(seat)])

    def kept_split(self, person: Person) -> Floats:
        """What the person plays without a move: the seat's last split, at first the uniform one."""
        paths = self.paths_of(person.seat)
        return (
            self.history[-1].splits[person.seat, :paths]
            if self.history
            else np.full(paths, 1 / paths)
        )

    def join(self, name: str, nonce: str) -> Person:
        """Seat a person. The same nonce gets the same seat, so a request can be repeated."""
        secret = self.store.facts["secret"].encode()
        token = hmac.new(secret, nonce.encode(), "sha256").hexdigest()[:32]
        if token not in self.by_token:
            if self.phase == "finished":
                raise RefusedError("This game is over.")
            if len(self.people) >= (
                MOST_SEATS if self.phase == "lobby" else self.store.facts["seats"]
            ):
                raise RefusedError("All seats are taken.")
            person = Person(len(self.people), name, token, self.round)
            self.store.add("people", person.seat, name, token, person.since)
            self.people.append(person)
            self.by_token[token] = person
        return self.by_token[token]

    def move(self, person: Person, t: int, shares: list[float]) -> None:
        """Take a person's split for round t. The first one counts; repeating it does no harm."""
        if len(shares) != self.paths_of(person.seat) or abs(sum(shares) - 1) > 0.011:
            raise ValueError(f"A split is {self.paths_of(person.seat)} shares that add up to 1.")
        split = [share / sum(shares) for share in shares]
        if (earlier := self.moves.get((t, person.seat))) is not None:
            if earlier != split:
                raise RefusedError(f"You have already moved in round {t}.")
            return
        self.close_if_due()
        if self.phase != "running" or t != self.round:
            raise RefusedError(f"Round {t} is not open.")
        self.store.add("moves", t, person.seat, json.dumps(split))
        self.moves[t, person.seat] = split
        self._close_if_all_moved()

    def start(self) -> None:
        if self.phase == "lobby":
            if not self.people:
                raise RefusedError("Nobody has joined yet.")
            each = -(-max(len(self.people), self.setup.seats) // len(self.pairs))
            self.store.set("seats", each * len(self.pairs))
            self._load()
        self._enter("running", ("lobby", "paused", "running"))

    def pause(self) -> None:
        self._enter("paused", ("running", "paused"))

    def finish(self) -> None:
        self._enter("finished", ("running", "paused", "finished"))

    def _enter(self, phase: str, allowed: tuple[str, ...]) -> None:
        if self.phase not in allowed:
            raise RefusedError(
                "The game is over." if self.phase == "finished" else "The game has not begun."
            )
        if phase != self.phase:
            self.store.set("phase", phase)
            self._restart_timer()

    def set_timer(self, seconds: float) -> None:
        """Rounds close after this long, counted afresh from now; 0 waits for everybody."""
        self.store.set("timer", seconds)
        self._restart_timer()

    def _restart_timer(self) -> None:
        self.deadline = (
            time.monotonic() + self.timer if self.timer and self.phase == "running" else None
        )
        self.version += 1

    def close_if_due(self) -> None:
        if self.deadline is not None and time.monotonic() >= self.deadline:
            self.close_round(self.round)

    def _close_if_all_moved(self) -> None:
        if self.phase == "running" and all(
            (self.round, p.seat) in self.moves for p in reversed(self.people)
        ):
            self.close_round(self.round)

    def close_round(self, t: int) -> None:
        if self.phase != "running" or t != self.round:
            raise RefusedError(f"Round {t} is not open.")
        splits = self.table.bot_splits()
        for person in self.people:
            own = self.moves.get((t, person.seat)) or self.kept_split(person)
            splits[person.seat, : len(own)] = own
        played = self.table.play(splits)
        try:
            blobs = (array.astype("<f8").tobytes() for array in (played.splits, played.costs))
            self.store.add("rounds", t, *blobs, played.potential_gap)
        except Exception:
            self._load()  # the bots have seen a round that did not count
            raise
        self.history.append(played)
        self._restart_timer()

    def log(self) -> Log:
        """All closed rounds. People come first, in the order of their seats."""
        if not self.history:
            raise RefusedError("No round has been played yet.")
        splits = np.array([played.splits for played in self.history]).transpose(1, 0, 2)
        rounds, logged = np.arange(1, self.round), self.table.logged[: len(splits)]
        since = np.full(len(splits), self.round)
        since[: len(self.people)] = [person.since for person in self.people]
        bots = np.flatnonzero(since > 1)
        seats = np.concatenate([np.arange(len(self.people)), bots])
        theirs = rounds >= since[seats, None]
        theirs[len(self.people) :] ^= True
        missed = np.zeros(theirs.shape, dtype=bool)
        missed[: len(self.people)] = [
            [(t, p.seat) not in self.moves for t in rounds.tolist()] for p in self.people
        ]
        return Log.of_game(
            self.game,
            [f"{p.name} (seat {p.seat + 1})" for p in self.people]
            + [f"bot {seat + 1}" for seat in bots],
            logged.pairs[seats],
            logged.weights[seats],
            np.where(theirs[..., None], splits[seats], np.nan),
            np.array([played.costs for played in self.history]),
            normalize=True,
            missed=missed & theirs,
            potential_gap=np.array([played.potential_gap for played in self.history]),
        )
