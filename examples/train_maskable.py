"""MaskablePPO where pairs have unequally many paths. Usage: train_maskable.py [updates]"""

import sys

from sb3_contrib import MaskablePPO

import wardrop_env as wardrop
from wardrop_env import routing_v0

updates = int(sys.argv[1]) if len(sys.argv) > 1 else 40
setting = {"game": "five_players", "drivers": 100}

venv = routing_v0.sb3_env(num_envs=4, **setting)  # it offers action_masks() by itself
model = MaskablePPO(
    "MlpPolicy", venv, gamma=0, n_steps=25, batch_size=1000, n_epochs=4, learning_rate=3e-3, seed=0
)
before = wardrop.evaluate(model, **setting, runs=20, seed=1, name="untrained")
model.learn(updates * 25 * venv.num_envs)
after = wardrop.evaluate(model, **setting, runs=20, seed=1, name="trained")
print(wardrop.compare([before, after], last=20))
