"""BenchMARL's IPPO, MAPPO and QMIX on the cooperative tasks. It needs the extra `benchmarl`.
Usage: tasks_benchmarl.py [task ...] [agent ...]"""

import tempfile
import time
from functools import partial

import _tasks
import torch
from benchmarl.algorithms import algorithm_config_registry
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.experiment.callback import Callback
from benchmarl.models import MlpConfig

from wardrop_env import routing_v0

COOPERATIVE = ["team-v0", "fleet-v0", "ingolstadt-v0"]
RATES = {"IPPO": 3e-3, "MAPPO": 3e-3, "QMIX": 1e-3}
ENVS, PASSES, UPDATES = 4, 3, 10  # each batch is an episode in each environment

torch.set_num_threads(1)


class Curve(Callback):
    def __init__(self, task, players):
        super().__init__()
        self.task, self.players, self.points, self.seconds = task, players, [], 0.0

    def on_batch_collected(self, batch):
        steps = (self.experiment.total_frames - batch.numel()) * self.players  # learnt from
        if steps >= len(self.points) * self.task.steps // _tasks.POINTS:
            self.note(steps)

    def note(self, steps):
        began, agent = time.process_time(), self.experiment.task.agent(self.experiment)
        with torch.random.fork_rng():
            self.points.append((steps, self.task.score(agent)))
        self.seconds += time.process_time() - began

    def __getstate__(self):  # BenchMARL pickles its callbacks
        return {}


def configured(algorithm, rounds, iterations):
    """BenchMARL's own settings would take days here. These have our trainer's discount."""
    config, frames = ExperimentConfig.get_from_yaml(), ENVS * rounds
    config.loggers, config.create_json, config.evaluation = [], False, False
    config.gamma, config.lr = 0.0, RATES[algorithm]
    config.max_n_iters, config.max_n_frames = iterations, None
    config.on_policy_n_envs_per_worker = config.off_policy_n_envs_per_worker = ENVS
    config.on_policy_collected_frames_per_batch = frames
    config.off_policy_collected_frames_per_batch = frames
    config.on_policy_n_minibatch_iters = PASSES
    config.on_policy_minibatch_size = config.off_policy_train_batch_size = frames // UPDATES
    config.off_policy_n_optimizer_steps = PASSES * UPDATES
    config.off_policy_memory_size = 10 * frames
    return config


def train(algorithm, task, seed):
    env = task.make(1)
    iterations = task.steps // (ENVS * env.max_cycles * env.num_players)
    config, curve = configured(algorithm, env.max_cycles, iterations), Curve(task, env.num_players)
    model = MlpConfig.get_from_yaml()
    model.num_cells = [64, 64]
    began = time.process_time()
    with tempfile.TemporaryDirectory() as config.save_folder:
        Experiment(
            routing_v0.benchmarl_task(name=task.name, **task.settings),
            algorithm_config_registry[algorithm.lower()].get_from_yaml(),
            model,
            seed=seed,
            config=config,
            callbacks=[curve],
        ).run()
    curve.note(task.steps)
    return curve.points, time.process_time() - began - curve.seconds


_tasks.run("tasks_benchmarl", {name: partial(train, name) for name in RATES}, COOPERATIVE)
