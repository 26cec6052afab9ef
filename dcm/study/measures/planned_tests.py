"""The output `next_test`, which gives a form or an adaptive test from a fit's bank, and scores it against the truth.

The persons and their answers follow from the data set alone. So all estimators of a condition meet the same ones, and
their rules are compared in pairs.
"""

import zlib
from typing import Any

import numpy as np

from dcm.data import Responses, all_profiles
from dcm.data.sparse_log import of_items, tally
from dcm.errors import InputError
from dcm.simulation import SimulatedData
from dcm.study.spec.output_options import NextTestOptions


def next_test(fit: Any, data: SimulatedData, options: NextTestOptions) -> dict[str, Any]:
    """Simulate a fixed form or an adaptive test from the fit's items, and return its measures as columns to store.

    They are its true and its claimed accuracy, its length, and the exposure of its most used item.
    """
    if data.profiles is None or data.q.coding.occasions or fit.q.attributes != data.q.attributes:
        raise InputError("it needs the true profiles of one occasion, and a fit with the attributes of the data.")
    key = zlib.crc32(np.ascontiguousarray(data.profiles).tobytes() + tally(data.responses.answers, 0, True).tobytes())
    responses, profiles = (data.responses, None) if options.answers == "stored" else _new_persons(data, options, key)
    counts = dict.fromkeys(fit.q.attributes, (options.per_attribute, None)) if options.per_attribute else None
    if options.rule == "fixed":
        found = fit.assemble(options.length, options.accuracy, counts=counts)
        [form], chains = found.forms, fit.q.coding.chains
        given = of_items(responses.answers, np.isin(fit.q.coding.items, form)[chains.chain_of], closed_up=False)
        mastery, length, exposure = fit.score(Responses(given)).to_numpy(), len(form), 1.0
        claimed = found.accuracy["accuracy"].iloc[-1]
    else:
        test = fit.adaptive(options.rule, options.length, options.stop, options.max_exposure, seed=key, counts=counts)
        found = test.replay(Responses(responses.answers))
        mastery, exposure = found.mastery.to_numpy(), found.exposure.max()
        length, claimed = found.persons[["length", "certainty"]].mean()
    is_right = (mastery > 0.5) == (data.profiles_for(mastery) if profiles is None else profiles)
    statistics = {"aar": is_right.mean(), "par": is_right.all(axis=1).mean(), "length": length, "exposure": exposure}
    statistics |= {"claimed_aar": np.maximum(mastery, 1 - mastery).mean(), "claimed_par": claimed}
    return {"statistics": {f"test_{name}": [float(value)] for name, value in statistics.items()}}


def _new_persons(data: SimulatedData, options: NextTestOptions, key: int) -> tuple[Responses, np.ndarray]:
    """Draw true profiles and answers to the whole bank. Without class probabilities, the data's profiles are reused."""
    if data.eta is None or data.profiles is None:
        raise InputError(
            "new answers need the true success probabilities of binary attributes. Give answers: stored, "
            "which tests the calibration's own persons and so flatters a small calibration."
        )
    rng, groups = np.random.default_rng((key, 36)), data.responses.groups
    rows = np.resize(rng.permutation(len(data.profiles)), options.persons)
    profiles, groups = data.profiles[rows], np.zeros(len(rows), dtype=int) if groups is None else groups[rows]
    for group, shares in enumerate(() if data.pi is None else data.pi):
        classes = rng.choice(len(shares), np.count_nonzero(groups == group), p=shares / shares.sum())
        profiles[groups == group] = all_profiles(profiles.shape[1])[classes]
    places = data.q.groups_of(profiles)
    chances = np.where(
        groups[:, None] > 0, (data.eta if data.focal_eta is None else data.focal_eta)[places], data.eta[places]
    )
    answers = (rng.random(chances.shape) < chances).view(np.uint8)
    data.q.coding.chains.hide_unreached(answers)
    return Responses(answers), profiles
