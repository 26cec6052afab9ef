"""This package draws data sets whose true values are known.

`keywords`, `checks` and `calibration` make a `Scenario`. From it, `generate` draws the population's `truth`, then its
`persons`, and then their `answers`, from which `gaps` takes some out. `streams` hands out the random numbers.
"""

from dcm.simulation.dataset import SimulatedData, as_data
from dcm.simulation.generate import generate, simulate
from dcm.simulation.scenario import Scenario

__all__ = ["Scenario", "SimulatedData", "as_data", "generate", "simulate"]
