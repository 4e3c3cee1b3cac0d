"""Cores, memory and the progress bar."""

import io
import signal
import sys
import threading
import tracemalloc

import loky
import pytest
from support import output_of

import wardrop_env as wardrop
from wardrop_env import Class, Group, agents, routing_v0
from wardrop_env.base import memory, progress, threads


def test_threads_follow_the_variable_and_else_the_quota(monkeypatch, request):
    request.addfinalizer(threads._cores.cache_clear)
    threads._cores.cache_clear()
    answers = [37]  # asking twice fails
    monkeypatch.setattr(loky, "cpu_count", answers.pop)
    monkeypatch.delenv("WARDROP_THREADS", raising=False)
    assert threads.count() == threads.count() == 37
    monkeypatch.setenv("WARDROP_THREADS", "3")
    assert threads.count() == 3


@pytest.mark.parametrize(
    ("groups", "files", "least"),
    [
        ("0::/", {"memory.max": "1000"}, 1000),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/job/step", {"job/memory.max": "1000", "job/step/memory.max": "max"}, 1000),
        ("5:cpu:/a\n4:memory:/docker/a:b\n0::/", {"memory/memory.limit_in_bytes": "1000"}, 1000),
        (None, {}, None),
    ],
)
def test_a_containers_memory_limit_is_found(tmp_path, groups, files, least):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert min(memory._group_limits(tmp_path), default=None) == least


def test_a_request_past_the_containers_limit_is_refused(monkeypatch, request):
    request.addfinalizer(memory._installed.cache_clear)
    memory._installed.cache_clear()
    monkeypatch.setattr(memory, "_group_limits", lambda _: [5 * 10**8])
    with pytest.raises(ValueError, match=r"only 0\.4 GB"):
        memory.require(10**9, "this")


def classes(count, pairs):
    game = wardrop.load("city", pairs=pairs)
    return game.with_classes([Class(f"c{i}", 1 / count) for i in range(count)])


def fifty_groups(game, rule=None):
    return {"game": game, "groups": [Group("g" * (i + 1), 0.02, rule) for i in range(50)]}


def rush():
    return wardrop.load("bottleneck", drivers=20_000)


@pytest.mark.parametrize(
    ("request_", "named"),
    [
        (lambda: classes(5000, 500), "5,000 classes"),
        (lambda: routing_v0.vector_env(**fifty_groups(classes(100, 500))), "50 groups"),
        (lambda: wardrop.simulate(**fifty_groups(classes(12, 500), agents.Hedge())), "paths of"),
        (lambda: wardrop.simulate(rush(), agents.Hedge()), "301 slots"),
        (lambda: routing_v0.vector_env(1, rush()), "301 slots"),
        (lambda: rush().settled, "settling"),
    ],
)
def test_too_many_classes_groups_or_options_are_refused_before_they_take_the_memory(
    monkeypatch, request_, named
):
    wardrop.simulate("city", agents.Hedge(), 1), classes(2, 500).segments  # compiling takes some
    monkeypatch.setattr(memory, "limit", lambda: 10**8)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{named}.* would need about"):
            request_()
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("terminal", "delay", "shown"), [(True, 0, True), (True, 1000, False), (False, 0, False)]
)
def test_a_bar_shows_only_on_a_terminal_and_after_a_while(monkeypatch, terminal, delay, shown):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)
    monkeypatch.setattr(sys, "stderr", Stream())
    monkeypatch.setattr(progress, "_DELAY", delay)
    with progress.Progress("[red]{a}", 2.0) as bar:
        for done in (-1, 0.5, 1, 9):
            bar.update(done)
        assert not terminal or bar._bar.n == 2
    assert ("[red]{a}" in sys.stderr.getvalue()) == bool(sys.stderr.getvalue()) == shown


@pytest.mark.parametrize("day", [False, True])
def test_ctrl_c_in_a_search_for_paths_stays_what_it_is(day):
    game = wardrop.load("city")
    game = wardrop.Day.from_game(game, 600) if day else game
    game.with_paths(k=2)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for _ in range(10):
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
                while True:
                    game.with_paths(k=30)
    finally:
        signal.signal(signal.SIGINT, usual)


def test_off_a_terminal_the_bars_library_is_not_imported():
    code = "import sys, wardrop_env as w; w.equilibrium('pigou'); print('tqdm' in sys.modules)"
    assert output_of("-c", code) == "False\n"
