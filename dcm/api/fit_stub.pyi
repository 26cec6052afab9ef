# Written by `python -m dcm.api.fit_signature`, for editors and type checkers. Do not edit it.
from typing import Any

from dcm.api.fit_result import Fit

def fit(
    responses: Any,
    q: Any,
    *,
    id: Any = None,
    items: Any = None,
    key: Any = None,
    missing: Any = None,
    group: Any = None,
    weights: Any = None,
    model: Any = "gdina",
    method: str | None = "auto",
    seed: int | None = 0,
    latent: str | None = None,
    cuts: Any = None,
    hierarchy: Any = (),
    attributes: str | None = "auto",
    levels: bool | None = None,
    partial_credit: bool | None = None,
    options: bool | None = None,
    monotone: bool | None = None,
    tied: Any = (),
    prior: Any = None,
    bound: float | None = None,
    fixed: Any = None,
    start: Any = None,
    drift: str | None = None,
    covariates: Any = None,
    time: Any = None,
    occasions: Any = None,
    cluster: Any = None,
    strata: Any = None,
    jackknife: Any = None,
    replicate_weights: Any = None,
    fay: float | None = None,
    replicate_factor: float | None = None,
    wrong: Any = None,
    scores: Any = None,
    version: Any = None,
    letter_order: Any = None,
    answer_string: Any = None,
    long: Any = None,
    repeated: Any = None,
    skip_rows: Any = None,
    encoding: Any = None,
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

    Parameters
    ----------
    responses : path, data frame or array
        The answers, with a row for each person and a column for each item, or with a row for each answer.
    q : path, data frame, array or str
        Which attributes each item needs, or the name of a built-in Q such as "k3".
    threads : int, optional
        How many cores a large fit may use. The default is all. Neither this nor the next two change any result.
    workers : int, optional
        Spread starts, chains and the refits under replicate weights over this many new processes.
    client : Dask client or scheduler file, optional
        Spread them over this cluster instead.
    progress : bool, optional
        Whether to show a status line. By default a long fit shows one on a terminal or in a notebook.
    **keywords
        How to read the data, which model to fit, and by which method.

    Notes
    -----
    These are the keywords. Parentheses give the defaults, after the methods to which they apply.

    Everyday:

    - `id`: The column of the persons' ids.
    - `items`: The columns that are items: names, a range 'first:last' or a pattern 'pre_*'.
    - `key`: Each item's right option, for answers such as A, B, C: a file, or in Python also a dict.
    - `missing`: Further codes for no answer, such as 8 and 9; by item, T1=6 or T1:T5=6.
    - `group`: The column of the persons' groups.
    - `weights`: The column of sampling weights.
    - `model`: The item model (gdina, lcdm, dina, dino, acdm, llm, rrum), or one for each item. (gdina)
    - `method`: auto (the default), bayes, em, emhrm, gibbs, gnpc, mcdm, mh, npc, search, stem, vb.
    - `seed`: The seed of the starts and draws. (0)

    Skills:

    - `latent`: binary, continuous, or auto to let the answers decide. It is auto unless you name a method.
    - `cuts`: The expected share of right answers to an attribute's items from which a person is a master. (bayes)
    - `hierarchy`: Pairs (prerequisite, dependent) of attributes.
    - `attributes`: The profiles' distribution: saturated, independent, higher_order, pairwise, combined. (auto)
    - `levels`: Q holds the level of each attribute that an item needs: 1, 2, 3 and so on.

    Items:

    - `partial_credit`: Items have the scores 0, 1, 2 and so on.
    - `options`: With `key`, learn what each wrong option says of the attributes.
    - `monotone`: Mastering one more attribute never lowers the chance of success. (True; gnpc, npc, vb False)
    - `tied`: Sets of items that share their probabilities.
    - `prior`: Beta(a, b) on every success probability; or such priors by kind (guess, slip, middle) or by item.
    - `bound`: Probabilities stay this far from 0 and 1. (0.0001; mcdm 1e-10)

    Values from an earlier fit:

    - `fixed`: A fit, a saved model or a table, whose items keep their values.
    - `start`: The same, as starting values.
    - `drift`: free, to estimate anew the fixed items that have drifted, or keep. It is free unless you name a method.

    Covariates and occasions:

    - `covariates`: The columns that predict mastery.
    - `time`: The column of occasions, where persons have a row for each.
    - `occasions`: The occasions in order. Without `time`, their columns stand side by side: pre,post or
      `pre=t1*,post=t2*`.

    Survey designs:

    - `cluster`: The column of the units that were sampled whole, such as schools.
    - `strata`: The column of the strata within which clusters were sampled.
    - `jackknife`: Two columns, the zone and the half, of a jackknife such as TIMSS's.
    - `replicate_weights`: The columns of replicate weights, by name or by a pattern: 'W_FSTURWT*'.
    - `fay`: Fay's factor of the replicate weights; by default PISA's 0.5.
    - `replicate_factor`: In place of Fay's factor, the multiplier of the replicates' sum of squares.

    Codes and layouts of files:

    - `wrong`: Further codes that count as wrong, such as that for an omitted item; by item, T1=9.
    - `scores`: What each code or point value counts, as in 20=2,10=1,else=0; by item, T1:20=2.
    - `version`: The column of the test's versions, where `key` has a row for each.
    - `letter_order`: Whether ABC is wrong for the key CAB: matters or ignored; by item, T1=matters.
    - `answer_string`: The column that holds all of a person's answers, with a character for each item.
    - `long`: Three columns, the person, item and score, of a table with a row per answer.
    - `repeated`: Which counts if such a table repeats a person and item: first, last or best.
    - `skip_rows`: Rows that are no persons, such as averages: their numbers or labels, or none.
    - `encoding`: The encoding of text files that are not UTF-8, such as cp1252 or gbk.

    Options of some methods:

    - `burn_in`: Iterations that are discarded. (bayes, search; emhrm, stem 200; gibbs 1000; mh 2000)
    - `kept`: Iterations that are averaged. (bayes, search; emhrm 200; gibbs 2000; mh 3000; stem 400)
    - `chains`: The number of chains. (bayes; gibbs, mh 2)
    - `criterion`: EM's stopping rule: dp, ip, ll, rl, comp. (em, mcdm, search comp)
    - `tolerance`: The tolerance of the stopping rule. (em, mcdm, search 1e-08; emhrm 0.0001; gnpc 0.001; vb 1e-05)
    - `max_iterations`: The most iterations of one run or last stage. (em, mcdm, search 50000; emhrm 900; gnpc 1000; vb
      5000)
    - `accelerate`: Extrapolate with SQUAREM. (em, mcdm, search, vb True)
    - `starts`: The number of starts. (em, vb 1; search)
    - `draws`: M, the draws that an iteration averages. (emhrm, search)
    - `gain`: b in the gain b / (t + 1)^w. (emhrm, search 1.0)
    - `gain_power`: w in the gain. (emhrm, search 1.0)
    - `restart_gain`: Count t from the last stage, not from the averaging stage. (emhrm, search False)
    - `extend`: Repeat the averaging stage, twice as long, while it drifts. (emhrm False)
    - `exact_weights`: Correct the draws under weights, which is slow. By default only for small data. (gibbs)
    - `first_rule`: The ideal answers of the first classification: dina or dino. (gnpc dina)
    - `restarts`: The most restarts. (mcdm 30)
    - `distance`: hamming, or weighted by 1 / p(1 - p) for an item's share right. (npc hamming)
    - `guess_penalty`: The factor on the distance of a right answer that is not ideal. (npc 1.0)
    - `slip_penalty`: The factor on the distance of a wrong answer that is not ideal. (npc 1.0)
    - `class_prior`: The Dirichlet prior's shape for each class. (vb 1.0)
    - `graded_prior`: Where `prior` is silent, Beta(1 + m/M, 2 - m/M) for m attributes; the widest item has M. (vb
      False)

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> dcm.fit(data.responses, data.q, model="dina", method="em")
    <Fit by em: 300 persons, 40 items, 3 attributes, converged>
    """
