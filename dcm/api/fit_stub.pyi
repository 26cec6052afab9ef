# Written by `python -m dcm.api.fit_signature`, for editors and type checkers. Do not edit it.
from typing import Any

from dcm.api.fit_result import Fit

def fit(
    responses: Any,
    q: Any,
    *,
    id: Any = None,
    weights: Any = None,
    group: Any = None,
    cluster: Any = None,
    strata: Any = None,
    jackknife: Any = None,
    replicate_weights: Any = None,
    fay: float | None = None,
    replicate_factor: float | None = None,
    covariates: Any = None,
    time: Any = None,
    occasions: Any = None,
    partial_credit: bool | None = None,
    items: Any = None,
    key: Any = None,
    long: Any = None,
    repeated: Any = None,
    missing: Any = None,
    wrong: Any = None,
    encoding: Any = None,
    model: Any = "gdina",
    attributes: str | None = "auto",
    monotone: bool | None = None,
    hierarchy: Any = (),
    prior: Any = None,
    bound: float | None = None,
    fixed: Any = None,
    start: Any = None,
    tied: Any = (),
    method: str | None = "auto",
    seed: int | None = 0,
    burn_in: int | None = None,
    kept: int | None = None,
    chains: int | None = None,
    criterion: str | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    accelerate: bool | None = None,
    starts: int | None = None,
    draws: int | None = None,
    gain: float | None = None,
    gain_power: float | None = None,
    restart_gain: bool | None = None,
    extend: bool | None = None,
    exact_weights: bool | None = None,
    first_rule: str | None = None,
    restarts: int | None = None,
    distance: str | None = None,
    guess_penalty: float | None = None,
    slip_penalty: float | None = None,
    class_prior: float | None = None,
    graded_prior: bool | None = None,
    threads: int | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Fit:
    """Fit a diagnostic classification model.

    `responses` and `q` are paths, data frames or arrays. The keywords say how to read them (id, weights, group,
    missing, ...), which model to fit (model, attributes, monotone, hierarchy, prior, fixed, ...), and how (method,
    seed, and the method's own options).

    These four change the time alone. A large fit uses `threads` cores, by default all. Starts, chains and the refits
    under replicate weights run on `workers` new Dask processes, or on a Dask `client` or scheduler file.
    `progress` shows or hides the status line.

    Reading the data:

    - `id`: The column of the persons' ids.
    - `weights`: The column of sampling weights.
    - `group`: The column of the persons' groups.
    - `cluster`: The column of the units that were sampled whole, such as schools.
    - `strata`: The column of the strata within which clusters were sampled.
    - `jackknife`: Two columns, the zone and the half, of a jackknife such as TIMSS's.
    - `replicate_weights`: The columns of replicate weights, by name or by a pattern: 'W_FSTURWT*'.
    - `fay`: Fay's factor of the replicate weights; by default PISA's 0.5.
    - `replicate_factor`: In place of Fay's factor, the multiplier of the replicates' sum of squares.
    - `covariates`: The columns that predict mastery.
    - `time`: The column of occasions, where persons have a row for each.
    - `occasions`: The occasions in order, where neither their names nor the rows show it.
    - `partial_credit`: Items have the scores 0, 1, 2 and so on.
    - `items`: The columns that are items: names, a range 'first:last' or a pattern 'pre_*'.
    - `key`: Each item's right option, for answers such as A, B, C: a file, or in Python also a dict.
    - `long`: Three columns, the person, item and score, of a table with a row per answer.
    - `repeated`: Which counts if such a table repeats a person and item: first, last or best.
    - `missing`: Further codes for no answer, such as 8 and 9.
    - `wrong`: Further codes that count as wrong, such as that for an omitted item.
    - `encoding`: The encoding of text files that are not UTF-8, such as cp1252 or gbk.

    The model:

    - `model`: The item model (gdina, lcdm, dina, dino, acdm, llm, rrum), or one for each item. (gdina)
    - `attributes`: The profiles' distribution: saturated, independent, higher_order, pairwise, combined. (auto)
    - `monotone`: Mastering one more attribute never lowers the chance of success. (True; gnpc, npc, vb False)
    - `hierarchy`: Pairs (prerequisite, dependent) of attributes.
    - `prior`: Beta(a, b) on every success probability; or such priors by kind (guess, slip, middle) or by item.
    - `bound`: Probabilities stay this far from 0 and 1. (0.0001; mcdm 1e-10)
    - `fixed`: A fit, a saved model or a table, whose items keep their values.
    - `start`: The same, as starting values.
    - `tied`: Sets of items that share their probabilities.

    Estimation:

    - `method`: auto (the default), bayes, em, emhrm, gibbs, gnpc, mcdm, mh, npc, search, stem, vb.
    - `seed`: Of the starts and draws. (0)

    Options of some methods, with those methods and their defaults:

    - `burn_in`: Iterations that are discarded. (bayes, search; emhrm, stem 200; gibbs 1000; mh 2000)
    - `kept`: Iterations that are averaged. (bayes, search; emhrm 200; gibbs 2000; mh 3000; stem 400)
    - `chains`: How many chains. (bayes; gibbs, mh 2)
    - `criterion`: EM's stopping rule: dp, ip, ll, rl, comp. (em, mcdm, search comp)
    - `tolerance`: Of the stopping rule. (em, mcdm, search 1e-08; emhrm 0.0001; gnpc 0.001; vb 1e-05)
    - `max_iterations`: The most iterations of one run or last stage. (em, mcdm, search 50000; emhrm 900; gnpc 1000; vb
      5000)
    - `accelerate`: Extrapolate with SQUAREM. (em, mcdm, search, vb True)
    - `starts`: How many starts. (em, vb 1; search)
    - `draws`: M, the draws that an iteration averages. (emhrm, search)
    - `gain`: b in the gain b / (t + 1)^w. (emhrm, search 1.0)
    - `gain_power`: w in the gain. (emhrm, search 1.0)
    - `restart_gain`: Count t from the last stage, not from the averaging stage. (emhrm, search False)
    - `extend`: Repeat the averaging stage, twice as long, while it drifts. (emhrm False)
    - `exact_weights`: Correct the draws under weights, which is slow. By default only for small data. (gibbs)
    - `first_rule`: The ideal answers of the first classification: dina or dino. (gnpc dina)
    - `restarts`: The most restarts. (mcdm 30)
    - `distance`: hamming, or weighted by 1 / p(1 - p) for an item's share right. (npc hamming)
    - `guess_penalty`: Multiplies the distance of a right answer that is not ideal. (npc 1.0)
    - `slip_penalty`: Multiplies that of a wrong one. (npc 1.0)
    - `class_prior`: The Dirichlet prior's shape for each class. (vb 1.0)
    - `graded_prior`: Where `prior` is silent, Beta(1 + m/M, 2 - m/M) for m attributes; the widest item has M. (vb
      False)
    """
