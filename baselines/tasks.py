"""The heuristic, our trainer and untuned PPO on every task.
Usage: tasks.py [task ...] [agent ...]"""

import time

import _tasks
import torch
from stable_baselines3 import PPO

from wardrop_env import en_route_v0, routing_v0, tasks, training

torch.set_num_threads(1)


def heuristic(task, seed):
    return [(0, task.score(task.baseline(seed)))], 0


def trained(task, train):
    scores = training.ScoreCallback(task.score, task.steps // _tasks.POINTS)
    began = time.process_time()
    agent = train(scores)
    seconds = time.process_time() - began - scores.seconds
    curve = [point for point in scores.curve if point[0] < task.steps]
    return [*curve, (task.steps, task.score(agent))], seconds


def ours(task, seed):
    return trained(task, lambda scores: tasks.train(task.name, seed=seed, callback=scores))


def untuned(task, seed):
    """Stable-Baselines3's defaults, with one network for all agents, who each learn from their own
    observations and rewards. Only the batches are larger, as many slots are stepped at once."""
    if task.interface == "Gymnasium":
        venv = training.control_env(64, task.problem)
    else:
        module = en_route_v0 if task.interface == "en_route_v0" else routing_v0
        venv = module.sb3_env(-(-200 // task.make(1).num_players), **task.settings)
    ticks = 128 if venv.num_envs < 1000 else 64
    model = PPO("MlpPolicy", venv, n_steps=ticks, batch_size=ticks * venv.num_envs // 32, seed=seed)
    rollout = ticks * venv.num_envs
    return trained(task, lambda scores: model.learn(task.steps // rollout * rollout, scores))


_tasks.run(
    "tasks", {"heuristic": heuristic, "our PPO": ours, "untuned PPO": untuned}, tasks.names()
)
