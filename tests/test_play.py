import io
import socket
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import psutil
import pytest
from serving import Server
from support import python

import wardrop_env as wardrop
from wardrop_env import agents, estimation
from wardrop_env.play.experiment import Experiment, RefusedError
from wardrop_env.play.store import Setup, Store

EVEN = [1 / 3] * 3


@pytest.fixture
def experiment(tmp_path):
    with closing(
        Store(tmp_path / "a.sqlite", wardrop.load("five_players"), Setup(6, 0.1, pairs=2, seed=5))
    ) as store:
        yield Experiment(store)


def test_a_person_who_plays_hedge_among_bots_gives_simulate(experiment):
    run = wardrop.simulate(
        "five_players", agents.Hedge(), 6, noise=0.1, seed=5, record="strategies"
    )
    person = experiment.join("Ada", "a")
    experiment.start()
    for t in range(6):
        experiment.move(person, t + 1, run.strategy_history[0, t, 0].tolist())
    log = experiment.log()
    assert (experiment.phase, log.players[0], len(log.players)) == ("finished", "Ada (seat 1)", 5)
    np.testing.assert_allclose(log.gaps(), run.potential_gap[0], rtol=1e-5)
    assert log.fit(0).rate == pytest.approx(1, rel=1e-4)


def test_a_missed_round_and_a_late_arrival(experiment, tmp_path):
    first = experiment.join("Ada", "a")
    experiment.start()
    experiment.move(first, 1, [0.7, 0.1, 0.1, 0.1])
    experiment.close_round(2)
    late = experiment.join("Bo", "b")
    with pytest.raises(RefusedError, match="taken"):
        experiment.join("Cy", "c")
    experiment.move(late, 3, EVEN)
    experiment.close_round(3)
    estimation.write_log(experiment.log(), tmp_path / "log.csv")
    log = estimation.read_log(tmp_path / "log.csv")
    ada, bo, bot = map(log.players.index, ["Ada (seat 1)", "Bo (seat 2)", "bot 2"])
    np.testing.assert_allclose(log.shares[ada], [[0.7, 0.1, 0.1, 0.1]] * 3)
    assert log.missed[ada].tolist() == [False, True, True]
    assert (log.present[bo].tolist(), log.present[bot].tolist()) == (
        [False, False, True],
        [True, True, False],
    )
    assert log.complete().all()


def test_a_class_shares_the_pairs(experiment):
    people = [experiment.join(f"p{i}", str(i)) for i in range(5)]
    experiment.start()
    for person in people:
        experiment.move(person, 1, [1] + [0] * (experiment.paths_of(person.seat) - 1))
    log = experiment.log()
    assert (
        log.weights.tolist() == [1 / 3] * 6 + [1] * 3
    )  # five people, one bot beside them, three pairs of bots
    stated, log.potential_gap = log.potential_gap, None
    np.testing.assert_allclose(log.gaps(), stated)


def test_nothing_is_lost_or_counted_twice_across_kill_9(tmp_path):
    def play(folder, kill):
        with Server(
            folder,
            "two_populations",
            "--rounds",
            "3",
            "--seats",
            "4",
            "--noise",
            "0.1",
            "--seed",
            "1",
        ) as server:
            links = server.host_link, server.join_link
            ada, bo = server.join("Ada"), server.join("=Bo")
            assert server.move(ada, 1, EVEN) == 409  # not yet begun
            server.order("start")
            for t in (1, 2, 3):
                assert server.move(ada, t, [0.2, 0.8, 0]) == 200
                if kill:
                    server.kill()
                    assert (server.start().host_link, server.join_link) == links
                assert server.ask("state", ada).json()["moved"]
                assert [server.move(ada, t, split) for split in ([0.2, 0.8, 0], EVEN)] == [200, 409]
                assert server.move(bo, t + 1, EVEN) == 409
                assert [server.move(bo, t, EVEN) for _ in "12"] == [200, 200]
            return server.ask("host/log.csv", server.host).text, (
                ada,
                bo,
                server.host,
                server.invitation,
            )

    (tmp_path / "calm").mkdir()
    export, tokens = play(tmp_path, kill=True)
    assert export == play(tmp_path / "calm", kill=False)[0]
    assert not any(token in export for token in tokens)
    assert set(pd.read_csv(io.StringIO(export))["player"]) == {
        "Ada (seat 1)",
        "'=Bo (seat 2)",
        "bot 3",
        "bot 4",
    }


def test_the_timer_closes_a_round_but_not_in_a_pause(tmp_path):
    with Server(tmp_path, "braess", "--timer", "0", "--rounds", "1000") as server:
        ada = server.join("Ada")
        version = server.order("start").json()["version"]
        version = server.order("timer", seconds=0.05).json()["version"]
        state = server.ask(f"state?version={version}", ada).json()
        assert state["history"][0]["missed"]
        assert server.move(ada, 1, EVEN) == 409
        paused = server.order("pause").json()
        assert (paused["seconds_left"], server.move(ada, paused["round"], EVEN)) == (None, 409)


def test_nobody_gets_where_they_do_not_belong(tmp_path):
    with Server(tmp_path, "braess") as server:
        ada, bo = server.join("Ada"), server.join("Bo")
        listening = [
            c.laddr.ip
            for c in psutil.Process(server.process.pid).net_connections()
            if c.status == "LISTEN"
        ]
        assert listening == ["127.0.0.1"]
        assert (tmp_path / "braess.sqlite").stat().st_mode & 0o077 == 0
        server.order("start")
        for token in (ada, server.invitation, "x"):
            asked = [server.ask(path, token) for path in ("host", "host/fits", "host/log.csv")]
            assert {
                r.status_code for r in (*asked, server.ask("host", token, {"action": "pause"}))
            } == {403}
        for token in (server.host, server.invitation, "x"):
            assert (server.ask("state", token).status_code, server.move(token, 1, EVEN)) == (
                403,
                403,
            )
        assert server.ask("join", ada, {"name": "x", "nonce": "0" * 32}).status_code == 403
        assert server.ask("move", bo, {"round": 1, "split": EVEN, "seat": 0}).status_code == 422
        server.move(ada, 1, [0.123, 0.877, 0])
        seen = server.ask("state", bo).text
        server.move(bo, 1, EVEN)
        assert "0.123" not in seen + server.ask("state", bo).text

        bodies = [
            b"{",
            b"[]",
            b"\xff",
            b'{"round":2,"split":[NaN,0,1]}',
            b'{"round":2,"split":[1,1,1]}',
            b'{"round":2,"split":[1]}',
            b"[" * 9000,
            b'{"round":1' + b"0" * 30 + b',"split":[1,0,0]}',
        ]
        for body in bodies:
            assert 400 <= server.ask("move", ada, content=body).status_code < 500
        for name in ("", "a\nb", "x" * 41, 5):
            assert (
                server.ask("join", server.invitation, {"name": name, "nonce": "0" * 32}).status_code
                == 422
            )
        with socket.create_connection(("127.0.0.1", server.client.base_url.port)) as raw:
            raw.sendall(b"POST /api/move HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n")
            assert raw.recv(20).startswith(b"HTTP/1.1 413")
        assert server.ask("state", ada).json()["round"] == 2


def test_an_existing_file_is_never_overwritten(tmp_path):
    braess, path = wardrop.load("braess"), tmp_path / "a.sqlite"
    with closing(Store(path, braess, Setup())), pytest.raises(ValueError, match="in use"):
        Store(path, braess, Setup())
    for game, setup, message in (
        (wardrop.load("pigou"), Setup(), "game braess, not pigou"),
        (braess, Setup(5), "rounds 20, not 5"),
    ):
        with pytest.raises(ValueError, match=message):
            Store(path, game, setup)
    with (
        closing(sqlite3.connect(path)) as newer,
        closing(sqlite3.connect(tmp_path / "b.sqlite")) as other,
    ):
        newer.execute("PRAGMA user_version = 2")
        other.execute("CREATE TABLE mine (x)")
    (tmp_path / "c.sqlite").write_text("my notes " * 100)
    for name, message in {
        "a": "format version 2",
        "b": "other database",
        "c": "cannot be used",
    }.items():
        before = (tmp_path / f"{name}.sqlite").read_bytes()
        with pytest.raises(ValueError, match=message):
            Store(tmp_path / f"{name}.sqlite", braess, Setup())
        assert (tmp_path / f"{name}.sqlite").read_bytes() == before


def test_bad_settings_leave_no_file(tmp_path):
    done = python("-m", "wardrop_env", "play", "braess", "--bots", "lri", cwd=tmp_path)
    assert (done.returncode, "needs drivers" in done.stderr, list(tmp_path.iterdir())) == (
        1,
        True,
        [],
    )
