"""Item models, attribute distributions, and the likelihood that joins them."""

from dcm.models.attributes import AttributeDistribution
from dcm.models.item_models import ITEM_MODELS, LINKS, ItemModel, Link
from dcm.models.items import Items
from dcm.models.likelihood import MAX_EXACT_ATTRIBUTES, Expectation, Likelihood
from dcm.models.model import DISTRIBUTIONS, Model, Parameters, build_model

__all__ = [
    "DISTRIBUTIONS",
    "ITEM_MODELS",
    "LINKS",
    "MAX_EXACT_ATTRIBUTES",
    "AttributeDistribution",
    "Expectation",
    "ItemModel",
    "Items",
    "Likelihood",
    "Link",
    "Model",
    "Parameters",
    "build_model",
]
