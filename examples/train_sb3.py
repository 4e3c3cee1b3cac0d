"""PPO from Stable-Baselines3, one policy shared by all drivers. Usage: train_sb3.py [updates]"""

import sys

from stable_baselines3 import PPO

import wardrop_env as wardrop
from wardrop_env import agents, routing_v0, training

updates = int(sys.argv[1]) if len(sys.argv) > 1 else 40
setting = {"game": "braess", "drivers": 20}

venv = routing_v0.sb3_env(num_envs=16, **setting)
# A round's cost hardly depends on one driver's earlier choices, hence gamma=0.
model = PPO(
    "MlpPolicy", venv, gamma=0, n_steps=25, batch_size=1000, n_epochs=4, learning_rate=3e-3, seed=0
)
before = wardrop.evaluate(model, **setting, runs=20, seed=1, name="untrained")
model.learn(updates * 25 * venv.num_envs, callback=training.GapCallback())
after = wardrop.evaluate(model, **setting, runs=20, seed=1, name="trained")
hedge = wardrop.evaluate(agents.Hedge(), **setting, runs=20, seed=1)
print(wardrop.compare([before, after, hedge], last=20))
