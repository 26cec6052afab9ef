"""This module chooses whether persons' posteriors are exact or approximate, by the number of classes to list."""

from dcm.assessment.beliefs.listed import ClassTables
from dcm.assessment.beliefs.propagated import Propagator
from dcm.assessment.item_bank import ItemBank
from dcm.assessment.populations import ProfilePopulation

MOST_CLASSES = 1024


def believer_for(bank: ItemBank, most_classes: float = MOST_CLASSES) -> ClassTables | Propagator:
    """Give the function that turns persons' answers to a bank's items into the posteriors of their profiles.

    It is exact if the population has at most `most_classes` classes, and approximate otherwise.
    """
    population = bank.population
    if isinstance(population, ProfilePopulation) and population.is_complete and len(population.shares) <= most_classes:
        return ClassTables(bank, population)
    return Propagator(bank)
