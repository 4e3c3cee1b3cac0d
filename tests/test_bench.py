import dataclasses
import json
import math
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from support import free_port, output_of, python

import wardrop_env as wardrop
from wardrop_env import agents, bench, training
from wardrop_env.bench import entrants, scores

MINE = """
import os, time
from dataclasses import dataclass
import numpy as np
from wardrop_env import agents
from helper import PULL

@dataclass(frozen=True)
class Mine(agents.Rule):
    rate: float = 0.5

    def update(self, strategy, state, seen):
        if seen.t == 1:
            time.sleep(0.05)
        weights = strategy * np.exp(-PULL * self.rate * seen.path_costs)
        return weights / weights.sum(axis=1, keepdims=True), state

class Raises(agents.Rule):
    name = "=<script>x</script>$^"

    def update(self, strategy, state, seen):
        raise RuntimeError("<b>broken</b>")

class Nan(agents.Rule):
    def update(self, strategy, state, seen):
        return strategy * np.nan, state

class Dies(agents.Rule):
    def update(self, strategy, state, seen):
        os._exit(3)
"""
SUITE = """
games = ["pigou", { game = "own.npz", rounds = 30 }]
rules = ["hedge", "lri", "mine:Mine"]
rounds = 40
seeds = 3
tuning = 3
noise = [0, 0.05, 0.1, 0.2]
"""
COMMAND = ["-m", "wardrop_env", "bench", "suite.toml"]


@pytest.fixture
def folder(tmp_path):
    for name, text in {"mine.py": MINE, "helper.py": "PULL = 1.0", "suite.toml": SUITE}.items():
        (tmp_path / name).write_text(text)
    wardrop.save("braess", tmp_path / "own.npz")
    return tmp_path


def numbers(folder, out="wardrop-bench"):
    return pd.read_csv(folder / out / "suite" / "runs.csv").drop(columns="seconds")


def cells(folder, out="wardrop-bench"):
    return {path.name: path.stat().st_mtime_ns for path in (folder / out / "cells").glob("*.json")}


def wait_for(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


def test_rounds_to_a_threshold_means_staying_there():
    gaps = np.array([1, 0.005, 0.02, 0.005, 0.0005])
    assert [scores.rounds_to(gaps, x) for x in (2, 1e-2, 1e-3, 1e-4)] == [1, 4, 5, math.inf]
    assert scores.fitted_rate(3 * np.arange(1, 500) ** -0.7) == pytest.approx(-0.7)


def test_scores_of_a_fixed_split_on_pigou():
    found = scores.score(wardrop.simulate("pigou", agents.Fixed(None), 10))
    expected = {"final_gap": 0.25, "area": 0.25, "average_gap": 0.25, "regret": 1 / 3, "rate": 0}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_every_rule_gets_the_same_budget_and_keeps_what_the_user_set():
    for rule in entrants.built_in():
        tried = entrants.trials(rule, 8)
        assert len(tried) == (1 if rule.name in ("RegretMatchingPlus", "AdaptiveMomentum") else 8)
        for setting in tried:
            type(rule)(**setting)
    assert {key for setting in entrants.trials(agents.Hedge(rate=3), 8) for key in setting} == {
        "decay"
    }


def test_the_frame_holds_what_simulate_gives(tmp_path):
    suite = bench.Suite(
        ["two_populations"],
        rules=[agents.Hedge(), agents.LRI()],
        rounds=60,
        seeds=[4, 9],
        relative_noise=[0.1],
    )
    frame = bench.run(suite, out=tmp_path).set_index(["rule", "seed"])
    row = frame.loc["Hedge", 9]
    noise = 0.1 * wardrop.equilibrium("two_populations").edge_costs.mean()
    run = wardrop.simulate(
        "two_populations", agents.by_name(f"hedge({row['tuned']})"), 60, noise=noise, seed=9
    )
    assert row["area"] == pytest.approx(run.relative_gap.mean(), rel=1e-12)
    board = bench.leaderboard(frame.reset_index()).set_index("rule")
    assert board["rank"].tolist() == [1, 1]  # each is first at its own level
    assert (board["low"] <= board["score"]).all()
    assert (board.loc["LRI", "never_1e-4"], board.loc["LRI", "rounds_to_1e-4"]) == (
        1,
        pytest.approx(60),
    )


def test_a_trained_policy_enters(tmp_path):
    training.save(training.train_drivers("braess", drivers=20, steps=40_000), tmp_path / "ppo.zip")
    suite = bench.Suite(["braess", "pigou"], rules=["hedge"], rounds=20, seeds=2, tuning=1)
    frame = bench.run(suite, [tmp_path / "ppo.zip"], out=tmp_path)
    rivals = frame[frame["rule"] == "Hedge as drivers"]
    assert (set(rivals["players"]), set(rivals["error"])) == ({"drivers"}, {""})
    own = frame[frame["rule"] == "ppo"]
    assert (set(own["game"]), set(own["error"]), own["final_gap"].notna().all()) == (
        {"braess"},
        {""},
        True,
    )


def test_bad_rules_fail_only_their_own_cells_and_names_stay_text(folder):
    (folder / "suite.toml").write_text(
        'games = ["pigou"]\nrules = ["hedge"]\nrounds = 20\nseeds = 2'
    )
    done = python(
        *COMMAND, *(f"--rule=mine:{name}" for name in ("Raises", "Nan", "Dies")), cwd=folder
    )
    errors = numbers(folder).groupby("rule")["error"].first().fillna("")
    assert done.returncode == 1
    assert "Dies failed in 1 of its cells" in done.stderr
    assert errors["Hedge"] == ""
    assert "crashed" in errors["Dies"]
    assert "Nan in round 1" in errors["Nan"]
    assert "broken" in errors["'=<script>x</script>$^"]
    page = (folder / "wardrop-bench" / "suite" / "report.html").read_text()
    assert "&lt;b&gt;broken" in page
    assert "<script" not in page
    assert "http" not in page.replace("base64,", "\0").split("\0")[0]
    assert (folder / "wardrop-bench" / "suite" / "full-populations.pdf").read_bytes()[:4] == b"%PDF"


def test_it_resumes_after_a_kill_and_never_reuses_a_changed_cell(folder):
    output_of(*COMMAND, "--out", "whole", cwd=folder)
    with subprocess.Popen(
        [sys.executable, *COMMAND], cwd=folder, start_new_session=True
    ) as process:
        wait_for(lambda: cells(folder))
        os.killpg(process.pid, signal.SIGKILL)
    early = cells(folder)
    assert len(early) < 24
    output_of(*COMMAND, cwd=folder)
    pd.testing.assert_frame_equal(numbers(folder), numbers(folder, "whole"))
    assert early.items() <= cells(folder).items()
    assert cells(folder).keys() == cells(folder, "whole").keys()

    (folder / "helper.py").write_text("PULL = 2.25")
    output_of(*COMMAND, cwd=folder)
    assert len(cells(folder)) == 24 + 8
    (folder / "suite.toml").write_text(SUITE.replace("rounds = 40", "rounds = 41"))
    output_of(*COMMAND, cwd=folder)
    assert len(cells(folder)) == 32 + 12
    assert json.loads(next((folder / "whole" / "cells").iterdir()).read_text())["version"] == 1


def test_a_cluster_gives_the_same_numbers_though_a_worker_is_killed(folder, tmp_path_factory):
    output_of(*COMMAND, "--out", "local", cwd=folder)
    elsewhere, address = tmp_path_factory.mktemp("workers"), f"tcp://127.0.0.1:{free_port()}"
    bare = {key: value for key, value in os.environ.items() if key != "WARDROP_DATA"}
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments, **options):
            process = stack.enter_context(subprocess.Popen([sys.executable, *arguments], **options))
            stack.callback(process.kill)
            return process

        start("-m", "dask", "scheduler", "--host", address, *quiet, cwd=elsewhere, env=bare)
        worker = [
            "-m",
            "dask",
            "worker",
            address,
            "--host",
            "127.0.0.1",
            "--nthreads",
            "1",
            "--no-nanny",
            *quiet,
        ]
        workers = [start(*worker, cwd=elsewhere, env=bare) for _ in range(2)]
        client = start(*COMMAND, "--scheduler", address, cwd=folder)
        wait_for(lambda: len(cells(folder)) >= 3 or client.poll() is not None)
        workers[0].kill()
        assert len(cells(folder)) < 24
        assert client.wait(600) == 0
    pd.testing.assert_frame_equal(numbers(folder), numbers(folder, "local"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('games = ["pigou"]\nround = 5', "did you mean 'rounds'"),
        ('games = ["pigou"]\nnoise = 0,1', "line 2"),
        ('games = ["pigou"]\nfeedback = "ful"', "did you mean 'full'"),
        ("rounds = 5", "needs a value for 'games'"),
    ],
)
def test_bad_suite_files(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(ValueError, match=f"s.toml.*{message}"):
        bench.Suite.read(tmp_path / "s.toml")


def test_a_suite_file_as_people_save_it(tmp_path):
    (tmp_path / "s.toml").write_bytes(b'\xef\xbb\xbfGames = "pigou"\r\n\r\nROUNDS = 5\r\n')
    suite = bench.Suite.read(tmp_path / "s.toml")
    assert (suite.games, suite.rounds) == (["pigou"], 5)
    assert [bench.Suite.read(name).version for name in ("quick", "standard")] == [1, 1]


def test_a_float_field_with_a_whole_default_is_tuned():
    @dataclasses.dataclass(frozen=True)
    class Whole(agents.Rule):
        depth: int = 2
        rate: float = 1

        def update(self, strategy, state, seen):
            return strategy, state

    assert [list(setting) for setting in entrants.trials(Whole(), 3)] == [[], ["rate"], ["rate"]]


def test_a_rule_may_have_a_predict_method_and_any_kind_of_float_field(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Guessing(agents.Rule):
        cap: float = None
        rate: object = dataclasses.field(default=np.float64(0.5))

        def predict(self, costs):
            return costs

        def update(self, strategy, state, seen):
            return strategy, state

    assert [entrant.name for entrant in entrants.gather([Guessing()], tmp_path)] == ["Guessing"]
    assert [list(setting) for setting in entrants.trials(Guessing(), 2)] == [[], ["rate"]]
