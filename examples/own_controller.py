"""A controller of your own, beside two that come with the package, during an incident."""

import numpy as np

from wardrop_env import control


class AvoidSurprises(control.Controller):
    """Route as the social optimum does, but shun paths that just cost more than they should."""

    def act(self, seen):
        surprise = seen.costs - seen.expected_costs  # (runs, edges)
        by_path = np.array([seen.problem.game.path_set.sums(row) for row in surprise])
        return seen.problem.as_split(seen.problem.optimal_split * np.exp(-5 * by_path))


closure = control.Incident(edges=[(0, 1)], factor=3, start=20, duration=15)
problem = control.Problem("two_populations", fraction=0.3, horizon=50, disturbances=[closure])
controllers = [control.Scale(), AvoidSurprises(), control.MPC()]
print(control.compare(control.evaluate(problem, each) for each in controllers).to_string())
