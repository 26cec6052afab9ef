"""This module refuses keywords that contradict each other, that do not fit Q, or that would have no effect."""

import numpy as np

from dcm.data import MAX_ATTRIBUTES, QMatrix
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES
from dcm.simulation.keywords import CLASSES, ITEM_LOGITS, ITEM_PROBABILITIES, LOG_LINEAR, TRAITS, Keywords, require
from dcm.simulation.values import Normal, Range, Values, limits

MAX_ANSWERS = 2_000_000_000

_BY_ITEM = ("model", "quality", "guess", "slip", *sorted(ITEM_LOGITS), "slope", "location", "testlets")
_BY_ATTRIBUTE = ("difficulty", "higher_order", "loglinear_main", "gain", "loss", "growth")

# Each keyword has an effect only together with one of those that follow it.
_NEEDS = {
    "icc": ["clusters"],
    "effect": ["covariates"],
    **{name: ["occasions"] for name in ("gain", "loss", "growth", "stability", "anchors")},
    "testlets": ["testlet_effect"],
    "random_chance": ["random_responders"],
    "spared_identities": ["q_errors"],
    "intercept": ["main_effect"],
    "main_effect": ["intercept"],
    "interaction": ["intercept"],
    "loglinear_order": ["loglinear_interaction"],
    "missing_by": ["missing", "not_reached"],
    "missing_effect": ["missing_by"],
    "not_reached_items": ["not_reached"],
}


def check(keywords: Keywords, q: QMatrix, prerequisites: np.ndarray) -> None:
    """Check the keywords against each other and against Q, which is an example where Q is random.

    `prerequisites` is the K × K matrix that a hierarchy and the levels of attributes give.
    """
    for name, others in _NEEDS.items():
        require(not keywords.written({name}) or keywords.written(others), f"{name} needs {' or '.join(others)}")
    for names, size, unit in ((_BY_ITEM, keywords.n_items, "item"), (_BY_ATTRIBUTE, keywords.k, "attribute")):
        for name in names:
            if isinstance(value := getattr(keywords, name), tuple):
                require(len(value) == size, f"{name} lists {len(value)} values, but needs one per {unit}: {size}")
    _check_latent(keywords, prerequisites)
    _check_item_probabilities(keywords)
    _check_item_logits(keywords)
    _check_traits(keywords, prerequisites)
    _check_classes(keywords)
    _check_sample(keywords)
    _check_gaps(keywords, q)
    _check_occasions(keywords, prerequisites)


def check_normal_traits(keywords: Keywords, has_classes: bool) -> None:
    """Refuse schools and covariates where `has_classes` says that the profiles do not come from normal traits."""
    require(
        not (keywords.clusters or keywords.covariates)
        or not (has_classes or keywords.in_use({"higher_order", *CLASSES})),
        "clusters and covariates move normal traits, so describe the attributes by correlation, "
        "and not by higher_order, hierarchy, levels or class probabilities",
    )


def _check_latent(keywords: Keywords, prerequisites: np.ndarray) -> None:
    if not keywords.is_continuous:
        wrong = keywords.in_use({"form", "slope", "location", "growth", "stability"})
        require(not wrong, f"latent: continuous is needed for {wrong}")
        require(keywords.correlation <= 0.99, "correlation must be at most 0.99, unless latent is continuous")
        return
    wrong = keywords.in_use({"higher_order", "hierarchy", "class_table", *CLASSES, "levels", "options", "gain", "loss"})
    require(not wrong and not prerequisites.any(), f"latent: binary is needed for {wrong or 'a Q with levels'}")
    wrong = keywords.in_use({"model", "quality", "effects", "item_table", *ITEM_LOGITS})
    require(not (wrong and keywords.has_logistic_items), f"latent: binary or form: partial is needed for {wrong}")
    require(_is_positive(keywords.slope), "slope must be above 0")


def _check_item_probabilities(keywords: Keywords) -> None:
    low, high = limits(1.0 if keywords.has_logistic_items else keywords.quality)
    require(keywords.has_logistic_items or ((low > 0) & (high < 1)).all(), "quality must lie between 0 and 1")
    both = (keywords.guess, keywords.slip)
    for values in both:
        if values is not None and keywords.has_logistic_items:
            require((limits(values)[0] >= 0).all(), "guess and slip must be 0 or more")
        elif values is not None:
            require(_is_positive(values), "guess and slip must be above 0")
    highest = sum((1 - low) / 2 if values is None else limits(values)[1] for values in both)
    require(np.all(highest < 1), "guess + slip must be below 1, or mastery would not help")
    require(
        not keywords.guess_slip_correlation or all(isinstance(values, Range | Normal) for values in both),
        "guess_slip_correlation needs a distribution for each of guess and slip",
    )
    require(
        keywords.exponent == 1 or set(keywords.model_names) <= {"gdina", "lcdm", "dina", "dino"},
        "exponent would give additive items interactions, so it takes only gdina, lcdm, dina and dino",
    )


def _check_item_logits(keywords: Keywords) -> None:
    if not keywords.in_use(ITEM_LOGITS):
        return
    clash, models = keywords.in_use(ITEM_PROBABILITIES), set(keywords.model_names)
    require(not clash, f"intercept and main_effect take the place of {clash}, so give only one")
    require(not models & {"acdm", "rrum"}, "acdm and rrum are not linear in the logit, so give them guess and slip")
    require(not keywords.interaction or models & {"gdina", "lcdm"}, "interaction needs items of gdina or lcdm")
    require(keywords.intercept is not None, "main_effect and interaction need an intercept")
    require(keywords.main_effect is not None and _is_positive(keywords.main_effect), "main_effect must be above 0")


def _check_traits(keywords: Keywords, prerequisites: np.ndarray) -> None:
    if isinstance(keywords.blocks, int):
        require(1 <= keywords.blocks <= keywords.k, f"blocks must be between 1 and the {keywords.k} attributes")
    sizes = keywords.block_sizes
    require(
        sum(sizes) == keywords.k and min(sizes) > 0, f"the sizes in blocks must be positive and add to {keywords.k}"
    )
    require(keywords.between <= keywords.correlation, "between cannot exceed correlation")
    require(keywords.between == 0 or len(sizes) > 1, "between needs two or more blocks")
    if keywords.higher_order is not None:
        require(keywords.correlation == 0 and len(sizes) == 1, "higher_order excludes correlation and blocks")
        require(np.abs(limits(keywords.higher_order)).max() <= 10, "higher_order slopes must lie within ±10")
    linked = np.count_nonzero((prerequisites | prerequisites.T).any(axis=0))
    require(
        linked <= MAX_ENUMERATED_ATTRIBUTES,
        f"hierarchy links {linked} attributes or levels; simulation allows {MAX_ENUMERATED_ATTRIBUTES}",
    )


def _check_classes(keywords: Keywords) -> None:
    if not (given := keywords.in_use(CLASSES)):
        return
    clash = keywords.in_use(TRAITS)
    require(not clash, f"{given} cannot go with {clash}, which describes the attributes in another way")
    require(keywords.dirichlet is None or not keywords.in_use(LOG_LINEAR), "classes are log-linear or from dirichlet")
    require(keywords.k <= MAX_ENUMERATED_ATTRIBUTES, f"{given} takes up to K = {MAX_ENUMERATED_ATTRIBUTES}")
    require(not isinstance(keywords.loglinear_interaction, tuple), "loglinear_interaction takes no list")


def _check_sample(keywords: Keywords) -> None:
    require(
        keywords.n * keywords.n_items * keywords.steps * keywords.occasions <= MAX_ANSWERS,
        f"n × items is above the limit of {MAX_ANSWERS:,} answers",
    )
    require(keywords.groups > 1 or not (keywords.has_dif or keywords.impact), "dif and impact need groups: 2 or more")
    limit = keywords.dif_limit
    require(abs(keywords.dif) < limit, f"dif must lie between -{limit} and {limit}")
    require(len(keywords.group_shares) in (0, keywords.groups), "group_shares needs a share for each of the groups")
    require(keywords.group_sizes.min() >= max(keywords.booklets, 1), "n is too small for so many groups and booklets")
    require(keywords.clusters != 1 and keywords.clusters <= keywords.n, "clusters must be from 2 to n")


def _check_gaps(keywords: Keywords, q: QMatrix) -> None:
    require(
        not keywords.booklets or keywords.booklets * round(q.n_items * (1 - keywords.missing)) >= q.n_items,
        f"{keywords.booklets} booklets with missing: {keywords.missing} leave some items in no booklet",
    )
    cause, open_share = keywords.missing_by, 1 - keywords.n_always_answered / q.n_items
    require(
        cause == "chance" or not (keywords.booklets or keywords.routing), "missing_by excludes booklets and routing"
    )
    require(cause != "covariate" or keywords.covariates, "missing_by: covariate needs covariates")
    require(
        keywords.missing < open_share,
        f"missing_by: score keeps the first items whole, so missing must be below {open_share:.2g}",
    )
    require(
        not q.coding.steps or (cause == "chance" and not keywords.not_reached and keywords.anchors is None),
        "missing_by, not_reached and anchors take a Q with a row for each item; use steps for partial credit",
    )


def _check_occasions(keywords: Keywords, prerequisites: np.ndarray) -> None:
    for name in ("gain", "loss"):
        low, high = limits(getattr(keywords, name))
        require((low >= 0).all() and (high <= 1).all(), f"{name} must lie between 0 and 1")
    require(keywords.k * keywords.occasions <= MAX_ATTRIBUTES, f"k × occasions is above the limit of {MAX_ATTRIBUTES}")
    require(
        keywords.occasions == 1 or not prerequisites.any(),
        "gains and losses are independent, and would break a hierarchy or levels",
    )
    if keywords.anchors is not None:
        require(keywords.anchors <= keywords.n_items, f"anchors is above the {keywords.n_items} items")
        require(
            not (keywords.not_reached or keywords.routing or keywords.missing_by == "score"),
            "anchors excludes not_reached, routing and missing_by: score, which go by an item's place in one form",
        )


def _is_positive(values: Values) -> bool:
    """Say whether every value is above 0. A distribution may begin at 0, since it never gives its very end."""
    low, high = limits(values)
    return bool((low >= 0).all() and (high > 0).all())
