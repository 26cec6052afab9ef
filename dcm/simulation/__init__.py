"""Data sets with known true values: a `Scenario` describes one, `generate` and `simulate` draw it."""

from dcm.simulation.dataset import SimulatedData, as_data
from dcm.simulation.generate import generate, simulate
from dcm.simulation.scenario import Scenario

__all__ = ["Scenario", "SimulatedData", "as_data", "generate", "simulate"]
