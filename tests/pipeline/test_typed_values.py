"""What a study file says is taken as typed, or refused."""

import pytest

from dcm.errors import InputError
from dcm.study.spec.planner import plan_study

CLEAN = "name: a\nreplications: 4\ndesign:\n  q: k3\n  n: 100\nestimators:\n  em: {method: em}\n"


def planned(project, old, new):
    project.code("def f(responses, q, code=None, fast=True): pass")
    project.file.write_text(CLEAN.replace(old, new))
    return plan_study(project.file)


@pytest.mark.parametrize("name", ["007", "1.10", "1e3", "no", "true", "1_000", "2027-01-02"])
def test_names_keep_their_spelling(project, name):
    assert planned(project, "name: a", f"name: {name}").folder.name == name
    assert planned(project, "  em: {method: em}", f"  {name}: {{method: em}}\nbaseline: {name}").study.baseline == name


def test_levels_are_chosen_by_their_spelling(project):
    levels = "  size: {1.1: {n: 10}, 1.10: {n: 20}, no: {n: 30}}\nexclude: [{size: [1.10, no]}]"
    assert [condition.n for condition in planned(project, "  n: 100", levels).conditions] == [10]
    assert [x.n for x in planned(project, "  n: 100", "  n: [10, 20]\nexclude: [{n: 1e1}]").conditions] == [20]


def test_attributes_in_a_hierarchy_keep_their_spelling(project):
    project.code("item,1.1,1.10,a\nx,1,0,0\ny,0,1,0\nz,0,0,1\n", "q.csv")
    plan = planned(project, "q: k3", "q: q.csv\n  hierarchy: {chain: [[1.10, a]]}")
    assert plan.conditions[0].scenario.hierarchy == (("1.10", "a"),)


def test_keywords_of_a_function_are_passed_as_typed(project):
    plan = planned(project, "method: em", "function: own.py:f, code: 007, fast: no")
    assert plan.cells[0].fitter.options == {"code": "007", "fast": False}
    assert planned(project, "method: em", "method: em, monotone: no").cells[0].fitter.options["monotone"] is False


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("n: 100", "n: yes", r"line 5 \(design.n\).*'yes'"),
        ("n: 100", "n: true", r"line 5 \(design.n\): a number is needed, not true"),
        ("n: 100", "guess: {low: 0.1, high: 0.2}\n  difficulty: {low: false, high: 1}", "number is needed"),
        ("replications: 4", "replications: true", "line 2.*number is needed"),
        ("method: em", "method: em, tolerance: true", "line 7.*number is needed"),
        ("method: em", "method: em, replications: on", "line 7.*'on'"),
        ("method: em", "function: own.py:f, code: NO", "may be a switch or text"),
        ("n: 100", "n: 2.000", "may mean 2 or 2000"),
        ("n: 100", "n: [500, 1,500]", "line 5.*1,500 may be one number or two"),
        ("n: 100", "n: !!int abc", "line 5.*'abc' is not a whole number"),
        ("n: 100", "n: !!float abc", "line 5.*not a number"),
        ("n: 100", "n: !!bool abc", "line 5.*not true or false"),
        ("n: 100", "n: !!timestamp abc", "line 5.*not valid YAML"),
        ("n: 100", "n: !!map abc", "line 5.*not valid YAML"),
        ("n: 100", "n: !!int [1]", "line 5.*not valid YAML"),
        ("name: a", "name: a\nlead: [pra]", "line 2.*not a measure"),
    ],
)
def test_what_would_be_misread_is_refused(project, old, new, message):
    with pytest.raises(InputError, match=rf"study\.yaml, .*{message}" if "line" not in message else message):
        planned(project, old, new)
