"""Independent PPO on the array environment: each driver has a network of its own.

Usage: train_independent_ppo.py [updates]
"""

import sys

import torch
from torch import nn
from torch.distributions import Categorical

import wardrop_env as wardrop
from wardrop_env import routing_v0

updates = int(sys.argv[1]) if len(sys.argv) > 1 else 40
setting = {"game": "braess", "drivers": 20}
env = routing_v0.vector_env(32, **setting)
players, size, paths = env.num_players, env.fields.size, env.fields.paths
torch.manual_seed(0)


class EachOwnLinear(nn.Module):
    """One linear layer for each player, applied to (batch, players, inputs) at once."""

    def __init__(self, inputs, outputs, gain=1.0):
        super().__init__()
        self.weight = nn.Parameter(gain * torch.randn(players, inputs, outputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(players, outputs))

    def forward(self, x):
        return torch.einsum("bpi,pio->bpo", x, self.weight) + self.bias


actor = nn.Sequential(EachOwnLinear(size, 16), nn.Tanh(), EachOwnLinear(16, paths, 0.01))
critic = nn.Sequential(EachOwnLinear(size, 16), nn.Tanh(), EachOwnLinear(16, 1))
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=1e-2)


@torch.no_grad()
def act(observations):
    return Categorical(logits=actor(torch.as_tensor(observations).view(-1, players, size))).sample()


def score(name):
    return wardrop.evaluate(lambda rows: act(rows).ravel().numpy(), **setting, runs=20, name=name)


before = score("untrained")
observations, _ = env.reset(seed=0)
for _ in range(updates):
    steps = []
    for _ in range(50):
        actions = act(observations)
        following, rewards, _, _, _ = env.step(actions.numpy())
        steps.append((torch.tensor(observations), actions, torch.tensor(rewards).float()))
        observations = following
    seen, taken, paid = map(torch.cat, zip(*steps, strict=True))
    with torch.no_grad():  # with gamma = 0, the return is the round's own reward
        old = Categorical(logits=actor(seen)).log_prob(taken)
        advantage = paid - critic(seen)[..., 0]
        advantage = (advantage - advantage.mean(0)) / (advantage.std(0) + 1e-8)
    for _ in range(4):
        ratio = (Categorical(logits=actor(seen)).log_prob(taken) - old).exp()
        gain = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
        optimizer.zero_grad()
        ((critic(seen)[..., 0] - paid).square().mean() - gain).backward()
        optimizer.step()
print(wardrop.compare([before, score("trained")], last=20))
