"""Timing two things side by side, and printing the result."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_MEASURED = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print("took", time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def race(*contestants: Callable[[], object], repeats: int = 5) -> tuple[list[float], list]:
    """Median seconds and last result of each, warm. They take turns, so drift hits all alike."""
    results = [contestant() for contestant in contestants]
    times: list[list[float]] = [[] for _ in contestants]
    for _ in range(repeats):
        for i, contestant in enumerate(contestants):
            began = time.perf_counter()
            results[i] = contestant()
            times[i].append(time.perf_counter() - began)
    return [statistics.median(own) for own in times], results


def once(work: Callable[[], object]) -> tuple[float, object]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def stepping(env, actions, steps: int) -> Callable[[], object]:
    def play():
        for _ in range(steps):
            result = env.step(actions)
        return result

    return play


def in_a_process(*arguments: object, **options) -> tuple[float, int, str]:
    """The seconds, peak bytes and output of a new Python process."""
    command = [sys.executable, "-c", _MEASURED, sys.executable, *map(str, arguments)]
    shown = subprocess.check_output(command, text=True, **options)
    output, _, figures = shown.rpartition("took")
    seconds, kilobytes = figures.split()
    return float(seconds), 1024 * int(kilobytes), output


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 999 * size else f"{seconds:.0f} s"
    return f"{seconds * 1e9:.3g} ns"


def table(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def ratios() -> None:
    table("work", "ours", "against", "theirs", "ratio", "target")


def ratio(work: str, ours: float, peer: str, theirs: float, target: float | None = None) -> None:
    goal = f"{target:g}×{' MISSED' * (theirs / ours < target)}" if target else ""
    row(work, duration(ours), peer, duration(theirs), f"{theirs / ours:,.1f}×", goal)
