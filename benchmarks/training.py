"""`sb3_env` against SuperSuit, and its share of PPO's training time."""

import time

import numpy as np
import supersuit
from harness import duration, once, race, ratio, ratios, row, stepping, table
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback

from wardrop_env import routing_v0, training


def against_supersuit(drivers, envs):
    ours = routing_v0.sb3_env(envs, "braess", drivers=drivers)
    single = supersuit.pettingzoo_env_to_vec_env_v1(
        routing_v0.parallel_env("braess", drivers=drivers)
    )
    theirs = supersuit.concat_vec_envs_v1(single, envs, num_cpus=0, base_class="stable_baselines3")
    ours.reset(), theirs.reset()
    actions = np.random.default_rng(0).integers(3, size=envs * drivers)
    times, results = race(stepping(ours, actions, 100), stepping(theirs, actions, 100))
    for own, other in zip(results[0][:3], results[1][:3], strict=True):
        np.testing.assert_allclose(own, other, rtol=1e-6)
    work = f"`sb3_env`, `braess`, {drivers:,} drivers in {envs:,} environments, a player-step"
    ratio(work, times[0] / 100 / len(actions), "SuperSuit", times[1] / 100 / len(actions), 10)


class InEnvironment(BaseCallback):
    """Adds up the time that training spends inside `step`."""

    seconds = 0.0

    def _init_callback(self):
        step = self.training_env.step

        def timed(actions):
            began = time.perf_counter()
            result = step(actions)
            self.seconds += time.perf_counter() - began
            return result

        self.training_env.step = timed

    def _on_step(self):
        return True


def share_of_training(label, train):
    train(InEnvironment(), 1)
    clock = InEnvironment()
    seconds, _ = once(lambda: train(clock, 400_000))
    row(label, duration(seconds), f"{clock.seconds / seconds:.1%}")


def sb3_defaults(clock, steps):
    venv = routing_v0.sb3_env(16, "braess", drivers=20)
    PPO("MlpPolicy", venv, n_steps=128, batch_size=1024).learn(steps, clock)


if __name__ == "__main__":
    ratios()
    for drivers, envs in ((2, 64), (20, 64), (200, 16)):
        against_supersuit(drivers, envs)
    table("400,000 steps of PPO", "time", "in the environment (target: under 10%)")
    share_of_training("SB3's `MlpPolicy`, `braess`, 20 drivers", sb3_defaults)
    for game, drivers in (("braess", 20), ("sioux_falls", None)):
        share_of_training(
            f"`train_drivers`, `{game}`, {drivers or 'no'} drivers",
            lambda clock, steps, game=game, drivers=drivers: training.train_drivers(
                game, drivers=drivers, steps=steps, callback=clock
            ),
        )
