"""EM, its stopping rules, mCDM and several starts."""

import numpy as np
import pytest
import twins

import dcm
from dcm.api.fitted_model import parts_of
from dcm.engines.exact.em_run import EmRun
from dcm.engines.exact.stopping_rules import Rule
from dcm.engines.problem import Problem
from dcm.model.items.priors import PriorRule
from dcm.model.model import build_model
from dcm.model.parameters import Parameters

CHAIN = (("A1", "A2"), ("A2", "A3"))
PLAIN = {"attributes": "saturated", "monotone": False, "accelerate": False}


@pytest.fixture(scope="module")
def hard():
    return dcm.simulate("k4_j16", n=300, hierarchy=CHAIN, quality=0.5, seed=3)


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("attributes", ["saturated", "independent", "higher_order", "pairwise"])
@pytest.mark.parametrize("seed", range(6))
def test_em_never_lowers_the_objective_and_keeps_the_constraints(seed, attributes, accelerate):
    rng = np.random.default_rng(seed)
    q = twins.random_q(rng, 5, 14)
    models = tuple(rng.choice(["gdina", "dina", "dino", "acdm", "llm", "rrum"][: 3 + seed], 14).tolist())
    settings = {
        "hierarchy": CHAIN * (seed % 2),
        "prior": (PriorRule(2, 2),) * (seed == 4),
        "groups": tuple("abc"[: 1 + seed % 3]),
    }
    model = build_model(q, models, attributes, n_persons=200, **settings)
    problem = Problem(model, twins.random_responses(rng, q, 200, 0.1, seed > 2, model.n_groups), seed)
    run, never = EmRun(model, problem.likelihood, problem.start(1), accelerate), Rule("ll", 0.0)
    path = [run.until([never], n)[never] for n in range(1, 60)]
    assert np.diff([point.objective for point in path]).min() > -1e-9
    assert path[-1].objective > path[0].objective + 1
    eta, pi = path[-1].parameters.eta, model.class_probabilities(path[-1].parameters)
    assert path[-1].loglik == pytest.approx(twins.expect(q, problem.responses, eta, pi)[0], abs=1e-8)
    success = eta[twins.class_groups(q)]
    for k in range(5):
        assert (success[np.arange(32) | 1 << k] >= success - 1e-9).all()
    assert pi[:, 0b10].any() == (not settings["hierarchy"])


def effects(q, eta):
    """δ by solving each item's design."""
    sizes = [np.arange(1 << len(required)) for required in q.required]
    parts = np.split(eta, q.offsets[1:-1])
    return np.concatenate([np.linalg.solve(h[:, None] & h == h, part) for h, part in zip(sizes, parts, strict=True)])


def test_rules_stop_where_a_plain_numpy_em_would():
    data = dcm.simulate("k4_j16", n=400, seed=1)
    fits = dcm.fit_rules(data.responses, data.q, tolerances=[1e-3, 1e-6], **PLAIN)
    start = parts_of(fits["ip", 1e-3]).sample.problem.start(0)
    eta, pi, path = start.eta, start.attributes[0], []
    for _ in range(max(fit.iterations for fit in fits.values()) + 1):
        loglik, right, total, classes = twins.expect(data.q, data.responses, eta, pi)
        path.append((eta, pi, loglik))
        eta, pi = np.clip(right / total, 1e-4, 1 - 1e-4), classes[0] / 400
    etas, pis, logliks = map(np.array, zip(*path, strict=True))
    changes = {
        "dp": np.abs(np.diff(np.hstack([[effects(data.q, eta) for eta in etas], pis]), axis=0)).max(axis=1),
        "ip": np.abs(np.diff(np.hstack([etas, pis]), axis=0)).max(axis=1),
        "ll": np.abs(np.diff(logliks)),
        "rl": np.abs(np.diff(logliks) / logliks[1:]),
    }
    changes["comp"] = np.max([changes[name] for name in ("dp", "ip", "ll")], axis=0)
    for (criterion, tolerance), fit in fits.items():
        assert fit.iterations == 1 + np.argmax(changes[criterion] < tolerance)
        np.testing.assert_allclose(fit.eta, etas[fit.iterations], atol=1e-10)


@pytest.mark.parametrize("method", ["em", "mcdm"])
def test_shared_trajectories_give_the_separate_fits(hard, method):
    options = PLAIN | {"method": method} | ({"restarts": 3} if method == "mcdm" else {})
    fits = dcm.fit_rules(hard.responses, hard.q, tolerances=[1e-3, 1e-5], **options)
    for (criterion, tolerance), shared in fits.items():
        alone = dcm.fit(hard.responses, hard.q, criterion=criterion, tolerance=tolerance, **options)
        np.testing.assert_array_equal(shared.eta, alone.eta)
        assert shared.solution.starts == alone.solution.starts


def test_mcdm_takes_the_first_acceptable_restart():
    outcomes = set()
    for seed in range(25):
        data = dcm.simulate("k4_j16", n=300, hierarchy=CHAIN, seed=seed)
        fit = dcm.fit(data.responses, data.q, method="mcdm", monotone=False, restarts=6, tolerance=1e-5)
        first, *restarts = fit.solution.starts
        good = [s for s in restarts if s.status == "converged" and not s.extreme and s.loglik > first.loglik]
        assert fit.n_extreme == (np.abs(effects(data.q, fit.eta)) > 1).sum()
        assert bool(restarts) == bool(first.extreme)
        assert good == restarts[-1:] or (not good and len(restarts) == 6)
        assert fit.loglik == (good or [first])[0].loglik
        outcomes.add((bool(restarts), bool(good)))
    assert len(outcomes) == 3


def test_a_run_that_is_cut_short_says_so(hard):
    for method in ("em", "auto", "mcdm"):
        fit = dcm.fit(hard.responses, hard.q, method=method, max_iterations=3)
        assert not fit.converged
        assert fit.summary().startswith("NOT CONVERGED after 3 iterations")


def test_an_empty_class_stays_empty_and_its_groups_keep_their_start(hard):
    model = build_model(hard.q, monotone=False)
    problem = Problem(model, hard.responses)
    start, rule = problem.start(0).eta, Rule("comp", 1e-6)
    end = EmRun(model, problem.likelihood, Parameters(start, hard.pi), True).until([rule], 5000)[rule].parameters
    assert not end.attributes[hard.pi == 0].any()
    empty = ~build_model(hard.q, hierarchy=CHAIN).items.possible
    np.testing.assert_allclose(end.eta[empty], start[empty], atol=1e-6)


def test_the_search_works_harder_where_starts_disagree(hard):
    easy = dcm.simulate("k3", n=1000, seed=1)
    agreed = dcm.fit(easy.responses, easy.q, method="search")
    assert "5 of 5 starts reached this optimum" in agreed.summary()
    options = {"attributes": "saturated", "monotone": False}
    searched = dcm.fit(hard.responses, hard.q, method="search", **options)
    several = dcm.fit(hard.responses, hard.q, method="em", starts=10, **options)
    assert len(searched.starts()) > 5
    assert several.loglik == several.starts()["loglik"].max()
    assert searched.loglik > several.loglik - 1e-4
