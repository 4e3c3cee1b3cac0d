"""Saved models: SB3's own zip file, with one more member, `wardrop.json`.

That member holds the format version, the algorithm, the game's name and fingerprint, the
settings and the learning curve. SB3 files contain pickles, so load only those that you trust.
"""

import dataclasses
import io
import json
import zipfile
from typing import Any

from stable_baselines3 import PPO, SAC
from stable_baselines3.common.save_util import data_to_json, json_to_data

from wardrop_env import control, games
from wardrop_env.base.files import PathLike, replacing
from wardrop_env.engine.observations import Fields
from wardrop_env.envs.policies import TrainedPolicy
from wardrop_env.training.path_policy import PathPolicy

VERSION = 1
_MEMBER = "wardrop.json"
_ALGORITHMS: dict[str, Any] = {"PPO": PPO, "SAC": SAC}


def save(trained: TrainedPolicy | control.Learned, path: PathLike) -> None:
    """Write what `train_drivers` or `train_controller` returned."""
    with replacing(path) as file:
        file.write(to_bytes(trained))


def to_bytes(trained: TrainedPolicy | control.Learned) -> bytes:
    model = trained.model
    header = {"version": VERSION, "algorithm": type(model).__name__, "curve": trained.curve}
    if header["algorithm"] not in _ALGORITHMS:
        raise ValueError(f"only PPO and SAC models can be saved here, not {header['algorithm']}")
    if isinstance(trained, control.Learned):
        header |= {"kind": "controller", "action": trained.action, "problem": trained.trained_on}
    else:
        header |= {"kind": "drivers", "game": trained.game, "fingerprint": trained.fingerprint}
        header["settings"] = json.loads(data_to_json(trained.settings))
        if isinstance(model.policy, PathPolicy):
            header["fields"] = dataclasses.asdict(model.policy_kwargs["fields"])
    buffer = io.BytesIO()
    model.save(buffer, exclude=["_last_obs", "_last_original_obs", "_last_episode_starts"])
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(_MEMBER, json.dumps(header))
    return buffer.getvalue()


def load(path: PathLike | io.BytesIO, game: games.GameLike | None = None) -> Any:
    """A `TrainedPolicy` for `evaluate`, or a controller for `control.evaluate`.

    Either refuses to play another game than its own; given `game`, that is checked at once.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_MEMBER))
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is not a model saved by wardrop-env ({error})") from None
    if header["version"] > VERSION:
        raise ValueError(f"{path} has format version {header['version']}; upgrade wardrop-env")
    own: dict[str, Any] = {}
    if "fields" in header:  # given here, so that the file does not depend on where our classes live
        own = {"policy_class": PathPolicy, "policy_kwargs": {"fields": Fields(**header["fields"])}}
    model = _ALGORITHMS[header["algorithm"]].load(path, device="cpu", custom_objects=own)
    curve = [tuple(point) for point in header["curve"]]
    trained: Any
    if header["kind"] == "controller":
        trained = control.Learned(model, header["action"], header["problem"], curve)
    else:
        settings = json_to_data(json.dumps(header["settings"]))
        trained = TrainedPolicy(model, header["game"], header["fingerprint"], settings, curve)
    if game is not None:
        trained.check_game(games.load(game))
    return trained
