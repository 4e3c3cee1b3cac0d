"""The theory of Barth et al. (2008) for weighted drivers, as tools."""

from wardrop_env.theory.drivers import DriverGame

__all__ = ["DriverGame"]
