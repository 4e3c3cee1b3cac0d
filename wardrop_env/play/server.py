"""Running the experiment's server."""

import socket
from contextlib import closing
from pathlib import Path

import uvicorn

from wardrop_env import agents
from wardrop_env.base import checks, random
from wardrop_env.base.files import PathLike
from wardrop_env.games import GameLike, load
from wardrop_env.play.api import make_app
from wardrop_env.play.experiment import Experiment
from wardrop_env.play.store import Setup, Store
from wardrop_env.play.table import Table, open_pairs


def serve(
    game: GameLike,
    database: PathLike,
    setup: Setup | None = None,
    *,
    timer: float = 60.0,
    host: str = "127.0.0.1",
    port: int = 8765,
) -> None:
    """Create or resume the experiment in `database`, print its links, and serve until Ctrl-C.

    Args:
        timer: The seconds that a round of a new experiment lasts; 0 waits for everybody.
    """
    game, setup, timer = load(game), setup or Setup(), checks.number("timer", timer, high=86_400)
    # A trial round finds bad settings before a file is made, and compiles before people wait.
    pairs = open_pairs(game, setup.pairs)
    trial = Table(
        game,
        pairs,
        len(pairs),
        agents.by_name(setup.bots),
        setup.noise,
        random.resolve_seed(setup.seed),
    )
    trial.play(trial.bot_splits())
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise ValueError(f"cannot listen on {host} port {port} ({error}); try --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, closing(Store(Path(database), game, setup)) as store:
        if "timer" not in store.facts:
            store.set("timer", timer)
        experiment = Experiment(store)
        config = uvicorn.Config(
            make_app(experiment),
            log_level="warning",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=1,
        )
        name = f"[{host}]" if ":" in host else host
        if host in ("0.0.0.0", "::"):
            name = socket.gethostname()
        address = f"http://{name}:{listener.getsockname()[1]}"
        state = (
            f"Resuming {database} after {len(experiment.history)} rounds"
            if store.resumed
            else f"Saving to {database}"
        )
        print(f"{state}. Ctrl-C stops the server.")
        print(f"host link (keep it to yourself): {address}/host#{store.facts['host']}")
        print(f"join link (share it):            {address}/#join={store.facts['join']}", flush=True)
        uvicorn.Server(config).run([listener])
