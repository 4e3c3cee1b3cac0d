"""Fitting mirror-descent rates to observed play, and predicting what players do next."""

from wardrop_env.estimation.choices import fit_choices
from wardrop_env.estimation.log import Log, write_log
from wardrop_env.estimation.log_reader import read_log
from wardrop_env.estimation.moves import UnidentifiedWarning, step_rates
from wardrop_env.estimation.prediction import METHODS, predict, prediction_errors
from wardrop_env.estimation.schedule import Fit, fit_schedule

__all__ = [
    "METHODS",
    "Fit",
    "Log",
    "UnidentifiedWarning",
    "fit_choices",
    "fit_schedule",
    "predict",
    "prediction_errors",
    "read_log",
    "step_rates",
    "write_log",
]
