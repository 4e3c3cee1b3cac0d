"""PPO in RLlib, one policy shared by all drivers. Usage: train_rllib.py [updates]

It drives an EnvRunner and a Learner in this process and starts no Ray cluster. With a cluster,
the same `config` goes to `config.build_algo()`.
"""

import sys

import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv

import wardrop_env as wardrop
from wardrop_env import routing_v0

updates = int(sys.argv[1]) if len(sys.argv) > 1 else 40
setting = {"game": "braess", "drivers": 20}


class Routing(ParallelPettingZooEnv):
    def __init__(self, config=None):
        super().__init__(routing_v0.parallel_env(**setting))


config = (
    PPOConfig()
    .environment(Routing)
    .env_runners(num_env_runners=0)
    .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
    .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[32, 32]))
    .training(gamma=0.0, lr=3e-3)
    .debugging(seed=0)
)
runner = MultiAgentEnvRunner(config)
learner = config.build_learner(spaces=runner.get_spaces())


@torch.no_grad()
def policy(rows):
    output = runner.module["shared"].forward_exploration({"obs": torch.as_tensor(rows)})
    return torch.distributions.Categorical(logits=output["action_dist_inputs"]).sample().numpy()


runner.module.set_state(learner.module.get_state(inference_only=True))
before = wardrop.evaluate(policy, **setting, runs=20, name="untrained")
for _ in range(updates):
    learner.update(episodes=runner.sample(num_episodes=2), num_epochs=4, minibatch_size=1000)
    runner.module.set_state(learner.module.get_state(inference_only=True))
print(
    wardrop.compare([before, wardrop.evaluate(policy, **setting, runs=20, name="trained")], last=20)
)
