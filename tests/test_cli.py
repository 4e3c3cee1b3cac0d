import json

import pandas as pd
import pytest
from PIL import Image
from support import output_of, python

import wardrop_env as wardrop
from wardrop_env import agents


def is_picture(path):
    with Image.open(path) as image:
        return len(image.convert("RGB").getcolors(10**6)) > 20


def test_games(command):
    assert "sioux_falls" in command("games")[1]
    assert [row["name"] for row in json.loads(command("games --json")[1])] == wardrop.games.names()


def test_solve(command):
    assert "price of anarchy: 1.333333" in command("solve braess")[1]
    result = json.loads(command("solve pigou --json --csv a.csv --figure a.png")[1])
    assert result["social_optimum"]["total_cost"] == pytest.approx(0.75)
    assert pd.read_csv("a.csv")["social_optimum_flow"].tolist() == pytest.approx([0.5, 0.5])
    assert is_picture("a.png")


def test_names_stay_text(command):
    game = wardrop.Game([("=1+1", "[/bold]", 1)], {("=1+1", "[/bold]"): 1}, name="[/red]")
    wardrop.save(game, "odd.npz")
    assert "[/red]" in command("solve odd.npz --csv a.csv")[1]
    assert pd.read_csv("a.csv")["tail"][0] == "'=1+1"


def test_run(command):
    line = (
        "run city(seed=1,nodes=9,pairs=5) --rule lri --rule smd(rate=2) --drivers 20 "
        "--rounds 30 --runs 2 --noise 0.1"
    )
    result = json.loads(
        command(line, "--json", "--csv", "a.csv", "--figure", "a.png", "--gif", "a.gif")[1]
    )
    game = wardrop.load("city", seed=1, nodes=9, pairs=5)
    run = wardrop.simulate(game, agents.SMD(2), 30, runs=2, drivers=20, noise=0.1, seed=0)
    assert result["results"][1]["potential_gap"] == run.potential_gap[:, -1].mean()
    assert len(pd.read_csv("a.csv")) == 120
    assert is_picture("a.png")
    assert is_picture("a.gif")
    assert "smd(rate=2)" in command(line)[1]


def test_control(command):
    rows = json.loads(command("control pigou --json --csv a.csv --figure a.png")[1])["results"]
    assert {r["controller"]: r["mean_delay"] for r in rows}["Greedy"] == pytest.approx(
        0.776960, abs=1e-6
    )
    assert len(pd.read_csv("a.csv")) == 300
    assert is_picture("a.png")
    assert (
        "MPC (model: Hedge)"
        in command("control pigou --rule lri --drivers 9 --horizon 4 --runs 2")[1]
    )


def test_train(command):
    for name in ("braess-drivers.zip", "braess-drivers-2.zip"):  # the first is not overwritten
        shown = command("train drivers braess --drivers 20 --steps 40000 --figure a.png")[1]
        assert all(word in shown for word in ("PPO", "L_R-I", "Hedge", "SMD", f"saved {name}"))
    assert "PPO" in command("train controller braess --horizon 5 --steps 2000 --out mine.zip")[1]
    assert "mine" in command("control braess --horizon 5 --model mine.zip")[1]
    assert "cannot play pigou" in command("control pigou --horizon 5 --model mine.zip")[2]
    assert "not a controller" in command("control braess --model braess-drivers.zip")[2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("solve braes", "did you mean 'braess'"),
        ("solve nothing.tntp", "no file"),
        ("run braess --rule hedg", "did you mean 'hedge'"),
        ("run braess --rule hedge(rat=1)", "did you mean 'rate'"),
        ("run braess --rule hedge(exit())", "cannot read"),
        ("run braess --rule lri", "needs drivers"),
        ("run braess --rule nowhere:Rule", "cannot import"),
        ("run braess --rounds many", "--rounds"),
        ("run braess --noise -1", "noise"),
        ("control braess --fraction 2", "fraction"),
        ("sove braess", "sove"),
    ],
)
def test_bad_input_is_one_line(command, line, cause):
    code, shown, error = command(line)
    assert (code != 0, shown, error.count("\n")) == (True, "", 1)
    assert cause in error


def test_import_and_help_stay_light():
    heavy = {"numba", "torch", "pandas", "matplotlib", "scipy"}
    for arguments in (("-c", "import wardrop_env"), ("-m", "wardrop_env", "--help")):
        done = python("-X", "importtime", *arguments)
        assert done.returncode == 0
        assert not heavy & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_the_core_never_imports_torch():
    code = (
        "import sys; from wardrop_env import control, routing_v0, evaluate; "
        "print('torch' in sys.modules)"
    )
    assert output_of("-c", code) == "False\n"


@pytest.mark.parametrize("line", ["solve x.csv --csv x.csv", "run x.csv --log ./x_demand.csv"])
def test_results_never_replace_an_input(command, line):
    wardrop.save("braess", "x.csv")
    code, _, error = command(line)
    assert (code, "is an input" in error, len(wardrop.load("x.csv").edges)) == (1, True, 5)


def test_a_log_with_tolls_is_fitted_but_not_predicted(command):
    command("run braess --rounds 20 --marginal-tolls --log x.csv")
    _, shown, note = command("estimate x.csv --json")
    assert json.loads(shown)["fits"][0]["rate"] == pytest.approx(1)
    assert (json.loads(shown)["prediction"], "tolls" in note) == ([], True)
