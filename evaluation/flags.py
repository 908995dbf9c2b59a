"""The name under which programs may import the scenario's flags too."""

from simulator.flags import ScenarioFlags

__all__ = ["ScenarioFlags"]
