"""What a fit found, in plain words. docs/reports.md gives the rules behind each verdict."""

import numpy as np
import pandas as pd

from dcm.degrees.rivals import BINARY
from dcm.model.items.option_chances import likely_keys
from dcm.report.fit import latent
from dcm.report.fit.evidence import FEW_PERSONS, LEVEL, Evidence, Finding, p_value
from dcm.report.page import Page
from dcm.report.tables import ReportTable
from dcm.report.wording import counted, joined, percent, quoted

GOOD_ACCURACY, FAIR_ACCURACY = 0.9, 0.8
SMALL_MISFIT = 0.05  # This is the SRMSR beyond what chance gives.
LARGE_RESIDUAL = 0.1  # The model misses the correlation of two items by this much.
WEAK_ITEM = 0.1  # Mastery adds less than this to the chance of success.
_LITTLE_GAIN = 0.8  # A test gains little if it still makes this share of the errors made without it.
_MANY_CHANGES = 1 / 3  # Suggestions for more than this share of the items speak against Q as a whole.
_REJECTED_ROW = 0.05  # Even then, a row whose probability is below this needs a look.
_MOST_NAMED = 5
_SAMPLED_CHECKS = {
    "accuracy": "accuracy and consistency",
    "item_fit": "the items' RMSD",
    "compare_latent": "the comparison of binary and continuous skills",
    "added_value": "the added value",
    "validate_q": "Q validation",
    "dif": "DIF",
}


def add_findings(page: Page, found: Evidence) -> None:
    """Add the report's opening: its questions with their answers, the items that need a look, and the fit's notes."""
    page.section("Findings")
    if found.fit.converged is False:
        page.notice("The estimation did not converge, so do not rely on what follows. See “Estimation”.", "bad")
    if len(drifted := _drifted(found)):
        names = joined(map(quoted, drifted["item"]), _MOST_NAMED)
        outcome = "Their values were estimated again." if drifted["freed"].all() else "Holding them biases the rates."
        page.notice(f"These anchors no longer behave as when they were calibrated: {names}. {outcome}")
    concerns = _item_concerns(found)
    questions = {
        "Who masters what?": ("mastery_rates", _mastery),
        "Does the diagnosis tell more than the total score?": ("added_value", latent.added_value),
        "How far can the classifications be trusted?": ("accuracy", _trust),
        "Does the model fit the answers?": ("model_fit", _fit),
        "Which items need a look?": ("guess_slip", lambda found: _items(found, concerns)),
    }
    for question, (table, answer) in questions.items():
        page.finding(question, *(answer(found) if table in found.tables else _unknown(found.reasons[table])))
    if concerns:
        frame = pd.DataFrame({"item": list(concerns), "why": [" ".join(reasons) for reasons in concerns.values()]})
        page.table(ReportTable(frame), searchable=len(frame) > 25)
    if notes := [note for note in found.fit.notes if note not in found.prior_notes] + _on_samples(found):
        page.heading("Notes")
        page.bullets(notes)


def _on_samples(found: Evidence) -> list[str]:
    """Give a note on the checks that did not use every person, if there are any."""
    if not found.sampled:
        return []
    checks = "; ".join(f"{_SAMPLED_CHECKS[name]} on {size:,}" for name, size in found.sampled.items())
    return [f"To save time, some checks rest on a random sample of the {found.fit.n_persons:,} persons: {checks}."]


def _drifted(found: Evidence) -> pd.DataFrame:
    table = found.tables.get("anchors")
    return pd.DataFrame() if table is None else table[table["drifted"]]


def _unknown(reason: str) -> Finding:
    return Finding("This fit cannot tell.", reason)


def _mastery(found: Evidence) -> Finding:
    table, occasions = found.tables["mastery_rates"], found.fit.q.coding.occasions
    timed = found.fit.q.coding.label_attributes(table)
    last = timed[timed["occasion"] == timed["occasion"].iloc[-1]]
    rates = last.groupby("attribute", sort=False)["rate"].agg(["min", "max", "mean"]).dropna()
    rates = rates.sort_values("mean", ascending=False, kind="stable")
    shares = [
        " to ".join(dict.fromkeys(map(percent, ends))) + f" master {quoted(name)}"
        for name, *ends in rates[["min", "max"]].itertuples()
    ]
    details = []
    if len(shares) > _MOST_NAMED:
        details.append(f"These are the commonest and the rarest of the {len(shares)} attributes.")
        shares = [*shares[:2], *shares[-2:]]
    if (
        occasions
        and np.isfinite(means := timed.groupby("occasion")["rate"].mean()[[occasions[0], occasions[-1]]]).all()
    ):
        details.append(
            f"On average over the attributes, the share went from {percent(means.iloc[0])} at the first occasion to "
            f"{percent(means.iloc[1])} at the last."
        )
    if unknown := table["attribute"][table["rate"].isna()].unique().tolist():
        where = " in every group" if len(found.groups) > 1 else ""
        details.append(f"The share could not be estimated{where} for {joined(map(quoted, unknown))}.")
    if (tests := found.tables.get("compare_groups")) is not None and tests["p_adjusted"].notna().any():
        differing = tests["attribute"][tests["p_adjusted"] < LEVEL]
        details.append(
            f"The groups clearly differ in {joined(map(quoted, differing))}."
            if len(differing)
            else "No difference between the groups is clear."
        )
    if "lower" in table and np.isfinite(margin := (table["upper"] - table["lower"]).max() / 2):
        details.append(f"The margin of error is up to {counted(max(round(100 * margin), 1), 'percentage point')}.")
    details.append(latent.convention(found))
    if not shares:
        return _unknown(" ".join(details))
    opening = "Depending on the group," if len(found.groups) > 1 else "Of all persons,"
    if found.withheld and len(found.groups) == 1:
        opening = f"In the group {quoted(found.groups[0])},"
    if occasions:
        opening = f"{opening} at the last occasion,"
    return Finding(f"{opening} {joined(shares)}.", " ".join(details).strip())


def _trust(found: Evidence) -> Finding:
    table = found.tables["accuracy"]
    *own, whole = table["accuracy"]
    accuracy = pd.Series(own, table["attribute"][:-1])
    if accuracy.isna().all():
        return _unknown("The answers do not determine the accuracy of any attribute.")
    span = " to ".join(dict.fromkeys(map(percent, (accuracy.min(), accuracy.max()))))
    details = [f"If the model holds, {span} of persons are classified correctly"]
    details[0] += f" on each attribute, and {percent(whole)} on all at once." if len(own) > 1 and whole >= 0 else "."
    weak, unknown = accuracy[accuracy < FAIR_ACCURACY].sort_values().index, accuracy.index[accuracy.isna()]
    if len(weak):
        details.append(f"More than one person in five is misclassified on {joined(map(quoted, weak))}.")
    if len(unknown):
        details.append(f"The answers do not determine the accuracy of {joined(map(quoted, unknown))}.")
    idle = accuracy.index[:0]
    if (rates := found.tables.get("mastery_rates")) is not None:
        blind_errors = np.minimum(rates["rate"], 1 - rates["rate"]).groupby(rates["attribute"]).mean()
        idle = accuracy.index[1 - accuracy >= _LITTLE_GAIN * blind_errors.reindex(accuracy.index)]
    if len(idle):
        details.append(f"On {joined(map(quoted, idle))}, giving everyone the same result would do nearly as well.")
    if doubtful := {*weak, *unknown, *idle}:
        which = "any attribute" if len(doubtful) == len(own) else f"{len(doubtful)} of the {len(own)} attributes"
        return Finding(f"Not far enough for decisions about single persons on {which}.", " ".join(details), "bad")
    misfit = _fit(found).level if "model_fit" in found.tables else None
    if misfit == "bad":
        details.append("But the model does not hold: see the next finding.")
        return Finding("Less far than these figures say, since the model does not fit.", " ".join(details), "bad")
    if 0 < found.fit.n_persons < FEW_PERSONS:
        if found.is_overfitted:
            details.append("These figures take the items' estimates as true, so they are likely to be too high.")
        return Finding("With so few persons, that is hard to tell.", " ".join(details), "warning")
    if accuracy.min() >= GOOD_ACCURACY and misfit == "warning":
        details.append("The model does not fit exactly, so these figures may be a little too high.")
    elif accuracy.min() >= GOOD_ACCURACY:
        return Finding("They are accurate on every attribute.", " ".join(details), "good")
    return Finding("Far enough to guide teaching, but not alone for weighty decisions.", " ".join(details), "warning")


def _fit(found: Evidence) -> Finding:
    """Give the report's verdict on whether the model fits, from its item pairs and, if it is binary, from M2."""
    test, pairs = found.tables["model_fit"].iloc[0], found.pairs
    if pairs is None or not len(pairs):
        return _unknown(test["note"])
    missed, is_binary = int((pairs["p_adjusted"] < LEVEL).sum()), found.fit.latent == BINARY
    srmsr = test["srmsr"] if is_binary else np.sqrt((pairs["z_r"] ** 2 / pairs["persons"]).mean())
    subject = "The model" if is_binary else "The model of continuous skills"
    details = f"{subject} typically misses the correlation between items by {srmsr:.3f} (SRMSR)"
    persons = _persons_behind_srmsr(found, pairs)
    chance = np.sqrt((1 / persons).mean())
    details += f"; chance alone gives up to {chance:.3f}. "
    details += f"It clearly misses {missed:,} of {counted(len(pairs), 'pair')}." if missed else ""
    if test["df"] and is_binary:
        p = p_value(test["p_value"])
        details += f" The overall test (M2) has p {p if '<' in p else f'= {p}'}."
    if latent.overstates_accuracy(found):
        answer = "No: the skills come in degrees, and this fit takes them to be binary."
        return Finding(answer, f"{details} Continuous skills predict the answers clearly better.", "bad")
    if not (missed or (is_binary and test["p_value"] < LEVEL)):
        if persons.median() < FEW_PERSONS:
            return Finding("No misfit was found, but with so few answers only a large one would be.", details)
        return Finding("Yes: no misfit was found.", details, "good")
    if srmsr**2 - chance**2 <= SMALL_MISFIT**2:
        return Finding("Roughly: there is misfit, but on the whole it is small.", details, "warning")
    return Finding("No: the misfit is large. Look at the Q-matrix and the items first.", details, "bad")


def _persons_behind_srmsr(found: Evidence, pairs: pd.DataFrame) -> pd.Series:
    """Give the number of persons who answered each of the pairs of items on which the SRMSR rests.

    Under binary attributes it rests on whole items, so pairs with later steps or wrong options are left out.
    """
    q = found.fit.q
    firsts = np.array(q.items, dtype=object)[q.coding.chains.starts]
    is_whole = pairs["item"].isin(firsts) & pairs["other"].isin(firsts)
    return pairs["persons"][is_whole] if found.fit.latent == BINARY and is_whole.any() else pairs["persons"]


def _items(found: Evidence, concerns: dict[str, list[str]]) -> Finding:
    checks = {
        "guess_slip": "how well they tell masters from others",
        "item_fit": "their fit",
        "validate_q": "their attributes in Q",
        "dif": "differences between groups",
    }
    details = f"The items were checked for {joined(text for name, text in checks.items() if name in found.tables)}."
    if _questions_all_of_q(found):
        details += (
            f" The answers suggest other attributes for {counted(found.tables['validate_q']['changed'].sum(), 'item')}."
            " So many changes may point to too few answers, or to Q as a whole, so only the nearly certain are listed."
        )
    if not concerns:
        return Finding("None stands out.", details, None if _questions_all_of_q(found) else "good")
    coding = found.fit.q.coding
    share = f"{len(concerns):,} of {counted(int(coding.top_scores.sum()), coding.unit)}"
    return Finding(f"{share}: {joined(map(quoted, concerns), _MOST_NAMED)}.", details, "warning")


def _questions_all_of_q(found: Evidence) -> bool:
    table = found.tables.get("validate_q")
    return table is not None and table["changed"].sum() > max(_MANY_CHANGES * len(table), 2)


def _item_concerns(found: Evidence) -> dict[str, list[str]]:
    """Give the reasons to look at each item. The items with the most reasons come first."""
    q = found.fit.q
    concerns: dict[str, list[str]] = {item: [] for item in q.once.items}
    for likely in likely_keys(q, found.fit.eta):
        concerns[likely.item].append(f"Its key is likely wrong: {quoted(likely.option)} gains more from mastery.")
    if (ends := found.tables.get("guess_slip")) is not None:
        for item, gain in zip(ends["item"], ends["discrimination"], strict=True):
            if gain < -WEAK_ITEM:
                concerns[item].append("Masters do worse on it than others: check its key.")
            elif gain < WEAK_ITEM:
                concerns[item].append("Masters do hardly better on it than others: check its key and its attributes.")
            elif np.isnan(gain):
                concerns[item].append("The answers do not show how well it works.")
    if (pairs := found.pairs) is not None:
        missed = pairs[
            (pairs["p_adjusted"] < LEVEL) & (pairs["z_r"].abs() / np.sqrt(pairs["persons"]) > LARGE_RESIDUAL)
        ]
        partners: dict[str, list[str]] = {}
        chains, original = q.coding.chains, q.coding.original_column
        blamed = np.where(chains.is_distractor, original[chains.start_of], original)
        plain = {name: q.once.items[j] for name, j in zip(q.items, blamed, strict=True)}
        for first, second in zip(missed["item"], missed["other"], strict=True):
            partners.setdefault(plain[first], []).append(quoted(second))
            partners.setdefault(plain[second], []).append(quoted(first))
        for item, others in partners.items():
            concerns[item].append(f"The model misses its correlation with {joined(others, 3)}.")
    if (table := found.tables.get("validate_q")) is not None:
        is_sure = table["probability"] < _REJECTED_ROW if _questions_all_of_q(found) else True
        for item in table["item"][table["changed"] & is_sure]:
            concerns[item].append("The answers suggest other attributes than Q gives it.")
    if (table := found.tables.get("dif")) is not None:
        for item in table["item"][table["flagged"]]:
            concerns[item].append("It works differently in the groups.")
    return {item: concerns[item] for item in sorted(concerns, key=lambda item: -len(concerns[item])) if concerns[item]}
