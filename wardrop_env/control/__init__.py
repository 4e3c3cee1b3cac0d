"""A central authority routes a fraction of the traffic, while the rest keeps learning."""

from wardrop_env.control.adaptive import AdaptiveMPC
from wardrop_env.control.adjoint import Adjoint
from wardrop_env.control.controller import Controller, NoControl, Plan, Situation
from wardrop_env.control.disturbances import DemandChange, Disturbance, Incident, RandomIncidents
from wardrop_env.control.evaluation import Result, compare, evaluate
from wardrop_env.control.greedy import Greedy
from wardrop_env.control.learned import Learned
from wardrop_env.control.mpc import MPC
from wardrop_env.control.planner import NoDerivativeError, Planner
from wardrop_env.control.problem import Problem
from wardrop_env.control.stackelberg import LargestLatencyFirst, Scale

__all__ = [
    "MPC",
    "AdaptiveMPC",
    "Adjoint",
    "Controller",
    "DemandChange",
    "Disturbance",
    "Greedy",
    "Incident",
    "LargestLatencyFirst",
    "Learned",
    "NoControl",
    "NoDerivativeError",
    "Plan",
    "Planner",
    "Problem",
    "RandomIncidents",
    "Result",
    "Scale",
    "Situation",
    "compare",
    "evaluate",
]
