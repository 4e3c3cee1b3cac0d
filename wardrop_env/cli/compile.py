"""`wardrop compile`."""

import typer


def compile_all() -> None:
    """Compile every feature now, as when building a container image."""
    from wardrop_env.base import interpreting, jit, kernel_cache
    from wardrop_env.base.progress import Progress
    from wardrop_env.cli.tour import STOPS

    if not kernel_cache.writable_folder(jit.call_from_python):
        raise ValueError("no folder can keep compiled code: set NUMBA_CACHE_DIR to a writable one")
    interpreting.MOST_ENTRIES = -1  # no game is too tiny now
    with Progress("compiling", len(STOPS)) as bar:
        for done, stop in enumerate(STOPS, 1):
            stop()
            bar.update(done)
    typer.echo(f"Compiled for {kernel_cache.processor()}.")
