"""Running the experiment's server."""

import gc
import socket
from contextlib import closing
from pathlib import Path

import uvicorn

from wardrop_env import agents
from wardrop_env.base import checks, random
from wardrop_env.base.files import PathLike
from wardrop_env.games import GameLike, load
from wardrop_env.model import Game
from wardrop_env.model.day import Day
from wardrop_env.play import addresses
from wardrop_env.play.api import make_app
from wardrop_env.play.experiment import Experiment
from wardrop_env.play.news import News
from wardrop_env.play.simulator import TrafficSimulator
from wardrop_env.play.store import Setup, Store
from wardrop_env.play.timer import set_length
from wardrop_env.play.trips import open_pairs

_DEFAULT_TIMER = 60.0
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # for a machine that is on no network


def serve(
    game: GameLike,
    database: PathLike,
    setup: Setup | None = None,
    *,
    timer: float | None = None,
    host: str = "127.0.0.1",
    port: int = 8765,
) -> None:
    """Create or resume the experiment in `database`, print its links, and serve until Ctrl-C.

    Args:
        timer: The seconds that a round lasts; 0 waits for everybody. Default: 60. A resumed
            experiment keeps its timer, unless this differs from what was given last.
    """
    game, setup = _playable(load(game)), setup or Setup()
    timer = None if timer is None else checks.number("timer", timer, high=86_400)
    _rehearse(game, setup)
    with _listen(host, port) as listener, closing(Store(Path(database), game, setup)) as store:
        _apply_timer(store, timer)
        experiment = Experiment(store)
        bound, port = listener.getsockname()[:2]
        public = addresses.for_others(bound, port)
        server = _Server(experiment, public)
        address = public[0] if public else addresses.url(_LOOPBACK.get(bound, bound), port)
        if store.backup:
            print(f"Upgraded the format of {database}. The file as it was is in {store.backup}.")
        print(f"{_news_of(experiment, database)} Ctrl-C stops the server.")
        print(f"host link (keep it to yourself): {address}host#{store.facts['host']}")
        print(f"join link (share it):            {address}#join={store.facts['join']}", flush=True)
        gc.freeze()  # or players would wait while the collector goes over all that was imported
        try:
            server.run([listener])
        finally:
            gc.unfreeze()


class _Server(uvicorn.Server):
    def __init__(self, experiment: Experiment, public: list[str]) -> None:
        self._news = News(experiment)
        app = make_app(experiment, self._news, public)
        super().__init__(
            uvicorn.Config(
                app, log_level="warning", timeout_keep_alive=75, timeout_graceful_shutdown=5
            )
        )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._news.close()
        await super().shutdown(sockets)


def _playable(game: Game | Day) -> Game:
    if isinstance(game, Day):
        raise ValueError(f"{game.name} is a day with a clock, and people play only static games")
    if game.classes:
        raise ValueError(
            f"{game.name} has classes of vehicle, which the experiment's trips and log cannot tell "
            "apart; play it without them, as game.with_classes([]) gives it"
        )
    if game.all_paths:
        raise ValueError(f"{game.name} lists no paths, so people would have none to choose from")
    return game


def _rehearse(game: Game, setup: Setup) -> None:
    """A trial round finds bad settings before a file is made, and compiles before people wait."""
    pairs, seed = open_pairs(game, setup.pairs), random.resolve_seed(setup.seed)
    traffic = TrafficSimulator(game, pairs, agents.by_name(setup.bots), setup.noise, seed)
    traffic.play(traffic.bot_splits()[pairs])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise ValueError(f"cannot listen on {host} port {port} ({error}); try --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _apply_timer(store: Store, asked: float | None) -> None:
    """Repeating a command must not undo what the host has set on the page since."""
    if asked is None and "timer" not in store.facts:
        asked = _DEFAULT_TIMER
    if asked is not None and asked != store.facts.get("timer_asked"):
        set_length(store, asked)
        store.set("timer_asked", asked)


def _news_of(experiment: Experiment, database: PathLike) -> str:
    if experiment.phase == "finished":
        return (
            f"The game in {database} is finished, so the links show its results. "
            "For a new game, name another file with --db."
        )
    seconds = experiment.timer.seconds
    pace = f"A round lasts {seconds:g} s." if seconds else "A round waits for everybody."
    if not experiment.store.is_as_asked:
        pace += " It keeps the network that it began with, though the files now read as another."
    if experiment.store.resumed:
        return f"Resuming {database} after {len(experiment.history)} rounds. {pace}"
    return f"Saving to {database}. {pace}"
