"""One agent a driver, each seeing only its own observation and reward."""

from wardrop_env import agents, routing_v0

env = routing_v0.parallel_env("braess", drivers=20, noise=0.1, feedback="bandit", max_cycles=500)
env.reset(seed=0)
drivers = {name: agents.Agent(agents.LRI(), env, name, seed=0) for name in env.agents}
while env.agents:
    actions = {name: driver.act() for name, driver in drivers.items()}
    observations, rewards, _, _, infos = env.step(actions)
    for name, driver in drivers.items():
        driver.learn(observations[name], rewards[name])
print(infos["driver_0"])
