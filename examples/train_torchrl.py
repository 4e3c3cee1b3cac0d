"""MAPPO in TorchRL: a shared actor and a central critic. Usage: train_torchrl.py [updates]"""

import sys

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

import wardrop_env as wardrop
from wardrop_env import routing_v0

updates = int(sys.argv[1]) if len(sys.argv) > 1 else 40
setting = {"game": "braess", "drivers": 20}
torch.manual_seed(0)

parallel = routing_v0.parallel_env(**setting)
fields = parallel.fields("driver_0")
env = PettingZooWrapper(parallel, categorical_actions=True, seed=0)  # one group, named "driver"
keys = {name: ("driver", name) for name in ("observation", "logits", "action", "reward", "value")}


def network(outputs, centralized):
    return MultiAgentMLP(
        fields.size, outputs, 20, centralized=centralized, share_params=True, depth=2, num_cells=32
    )


logits = network(fields.paths, centralized=False)
actor = ProbabilisticActor(
    TensorDictModule(logits, [keys["observation"]], [keys["logits"]]),
    in_keys={"logits": keys["logits"]},
    out_keys=[keys["action"]],
    distribution_class=torch.distributions.Categorical,
    default_interaction_type="random",
    return_log_prob=True,
)
critic = TensorDictModule(network(1, centralized=True), [keys["observation"]], [keys["value"]])
loss = ClipPPOLoss(
    actor,
    critic,
    entropy_bonus=False,
    normalize_advantage=True,
    normalize_advantage_exclude_dims=(-2,),
)
ends = {"done": ("driver", "done"), "terminated": ("driver", "terminated")}
loss.set_keys(reward=keys["reward"], action=keys["action"], value=keys["value"], **ends)
loss.make_value_estimator(ValueEstimators.GAE, gamma=0.0, lmbda=0.0)
optimizer = torch.optim.Adam(loss.parameters(), lr=5e-3)


@torch.no_grad()
def policy(rows):
    scores = logits(torch.as_tensor(rows).view(-1, 20, fields.size))
    return torch.distributions.Categorical(logits=scores).sample().ravel().numpy()


before = wardrop.evaluate(policy, **setting, runs=20, name="untrained")
for _ in range(updates):
    with torch.no_grad():
        batch = env.rollout(200, actor, break_when_any_done=False)
        loss.value_estimator(batch, params=loss.critic_network_params)
    for _ in range(8):
        losses = loss(batch)
        optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"]).backward()
        optimizer.step()
print(
    wardrop.compare([before, wardrop.evaluate(policy, **setting, runs=20, name="trained")], last=20)
)
