"""Where cells are played: in local processes, or on a Dask cluster."""

import queue
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from wardrop_env.base import checks
from wardrop_env.bench import cells
from wardrop_env.bench.cells import Cell

Results = Iterator[tuple[Cell, dict[str, Any]]]
_IDLE = 20  # seconds after which a worker leaves, as it must if this process was killed


def locally(todo: Sequence[Cell], games: Mapping[str, bytes], workers: int) -> Results:
    """Each worker has a pool of its own, so a rule that kills its process fails only its cell."""
    import loky

    def new_pool() -> Any:
        return loky.ProcessPoolExecutor(
            1, timeout=_IDLE, env={"WARDROP_THREADS": "1", "OMP_NUM_THREADS": "1"}
        )

    def play(cell: Cell) -> tuple[Cell, dict[str, Any]]:
        slot = free.get()
        try:
            return cell, pools[slot].submit(cells.play, cell, games[cell.game]).result()
        except loky.BrokenProcessPool:
            pools[slot] = new_pool()
            return cell, {"error": "its process crashed"}
        finally:
            free.put(slot)

    pools, free = [new_pool() for _ in range(min(workers, len(todo)))], queue.SimpleQueue[int]()
    for slot in range(len(pools)):
        free.put(slot)
    feeders = ThreadPoolExecutor(max(len(pools), 1))
    try:
        for future in as_completed([feeders.submit(play, cell) for cell in todo]):
            yield future.result()
    finally:
        feeders.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)


def on_cluster(todo: Sequence[Cell], games: Mapping[str, bytes], address: str) -> Results:
    """Games go into the task graph, not to the workers directly, so they outlive any worker."""
    checks.extra("cluster", "distributed")
    import distributed

    try:
        client = distributed.Client(address, timeout=20, set_as_default=False)
    except OSError as error:
        raise ValueError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = {key: client.submit(bytes, game) for key, game in games.items()}
        futures = {
            client.submit(cells.play, cell, sent[cell.game], pure=False): cell for cell in todo
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield futures[future], future.result()
            except distributed.KilledWorker:
                yield futures[future], {"error": "its process crashed"}
