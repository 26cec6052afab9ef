import codecs
import json
from pathlib import Path

import jsonschema
import pytest

from dcm.errors import InputError
from dcm.study.run.schema import study_schema
from dcm.study.spec.planner import plan_study
from dcm.study.spec.study_source import StudyFile

ROOT = Path(__file__).parents[2]
SHIPPED = [ROOT / "config.yaml", *sorted((ROOT / "workflow").rglob("*.yaml"))]

CLEAN = """\
name: café
seed: 10
replications: 4
design:
  q: k3
  n: [100, 200]
estimators:
  em: {method: em, tolerance: 0.0001}
"""


def keys(plan):
    return [(cell.condition.key, cell.key, cell.replications) for cell in plan.cells]


def planned(project, text):
    project.file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return project.plan()


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n\n"),
        "---\n" + CLEAN,
        CLEAN.replace("0.0001", "1e-4"),
        CLEAN.replace("seed: 10", "seed: 010"),
        CLEAN.replace("method: em", "method: EM"),
        CLEAN.replace("[100, 200]", '["100", 2e2]'),
        CLEAN.replace("q: k3", "q: k3\n  model: GDINA\n  correlation: 0"),
    ],
)
def test_files_as_people_save_them(project, saved):
    assert keys(planned(project, saved)) == keys(planned(project, CLEAN))


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replications", "replicatons", r"line 3 \(replicatons\).*Did you mean 'replications'"),
        ("  n:", "  corelation: 0.3\n  n:", r"line 6 .*Did you mean 'correlation'"),
        ("tolerance", "tolerence", r"line 8 \(estimators.em.tolerence\).*Did you mean 'tolerance'"),
        ("tolerance: 0.0001", "outputs: [ses]", "'ses' is not an output"),
        ("tolerance: 0.0001", "tolerance: []", "cannot be empty"),
        ("tolerance: 0.0001", "tolerance: [1e-4, 0.0001]", "same label"),
        ("q: k3", "q: random\n  k: 40\n  n_items: 200", r"estimators.em.*40"),
        ("q: k3", "q: absent.csv", "absent.csv"),
        ("  n:", "\tn:", "line 6.*tabs"),
        ("seed: 10", "seed: 10\nseed: 11", "line 3.*'seed' is repeated"),
        ("[100, 200]", "[100, 100]", "listed twice"),
        ("[100, 200]", "[]", "at least one level"),
        ("[100, 200]", "1,000", r"line 6 \(design.n\).*'1,000'"),
        ("  n:", "  size: {big: {n: 5}}\n  n:", "n is already set"),
        ("  n:", "  status: {a: {}}\n  n:", "column of the results"),
        ("design:", "exclude: [{n: 300}]\ndesign:", "no level 300"),
        ("design:", "exclude: [{q: k3}]\ndesign:", "no condition is left"),
        ("design:", "baseline: en\ndesign:", "'en' is not an estimator"),
        ("café", "../elsewhere", "cannot name a folder"),
        ("café", "a; touch b", "cannot name a folder"),
        ("café", "'{a}'", "cannot name a folder"),
        ("café", "!!python/object/apply:os.getcwd []", "not valid YAML"),
        ("replications: 4", "replications: 1000000", "100000"),
        ("[100, 200]", f"{list(range(1, 300))}\n  truth_seed: {list(range(300))}", "20,000 conditions"),
        ("design:", BOMB + "design:", "200,000 values"),
        (CLEAN, "", "key: value"),
    ],
    ids=lambda value: value[:25],
)
def test_bad_files_name_the_place_and_cause(project, old, new, message):
    with pytest.raises(InputError, match=rf"study\.yaml.*{message}"):
        planned(project, CLEAN.replace(old, new))


def test_other_encodings_are_named(project):
    with pytest.raises(InputError, match="Save the file as UTF-8"):
        planned(project, CLEAN.encode("cp1252"))


def test_a_factor_of_ones_own_may_share_its_name_with_a_keyword(project):
    design = {"form": {"short": {"q": "k3"}}, "ability": {"usual": None, "low": {"difficulty": 1}}}
    plan = project.write(design=design | {"guess": {"wide": {"low": 0.1, "high": 0.3}}}).plan()
    scenarios = [condition.scenario for condition in plan.conditions]
    assert [(each.difficulty, each.ability, each.guess.high) for each in scenarios] == [(0, 0, 0.3), (1, 0, 0.3)]


def test_named_levels_exclusions_and_overrides(project):
    design = {
        "q": {"short": "k3", "long": "k7"},
        "items": {"no": None, "weak": {"guess": 0.3, "slip": {"low": 0.2, "high": 0.3}}},
        "model": "dina",
        "hierarchy": [[["A1", "A2"]]],
    }
    estimators = {
        "plain": {"method": "em", "overrides": [{"where": {"q": "long"}, "replications": 1, "tolerance": 0.01}]},
        "other": {"method": "em", "model": "gdina", "hierarchy": "generating", "replications": 2},
        "rare": {"method": "em", "replications": 0, "overrides": [{"where": {"items": ["weak"]}, "replications": 5}]},
    }
    plan = project.write(design=design, estimators=estimators, exclude=[{"q": "long", "items": "weak"}]).plan()
    cells = {(x.estimator, x.condition.factors["q"], x.condition.factors["items"]): x for x in plan.cells}
    assert {key: cell.replications for key, cell in cells.items()} == {
        ("plain", "short", "no"): 3,
        ("plain", "short", "weak"): 3,
        ("plain", "long", "no"): 1,
        ("other", "short", "no"): 2,
        ("other", "short", "weak"): 2,
        ("other", "long", "no"): 2,
        ("rare", "short", "weak"): 5,
    }
    assert cells["plain", "long", "no"].fitter.options == {"method": "em", "model": "dina", "tolerance": 0.01}
    assert cells["other", "long", "no"].fitter.options["hierarchy"] == [["A1", "A2"]]
    assert cells["other", "long", "no"].fitter.options["model"] == "gdina"
    assert cells["rare", "short", "weak"].condition.scenario.guess == 0.3


def test_labels_never_become_paths(project):
    label = "../../$(touch x); {a}"
    project.write(design={"q": {label: "k3"}, "n": 50}, estimators={label: {"method": "em"}}).compute()
    written = [path.relative_to(project.folder) for path in project.folder.rglob("*") if path != project.file]
    assert all(path.parts[0] == "results" and "touch" not in str(path) for path in written)
    assert [key[-2] for key in project.rows()] == [label] * 3


@pytest.fixture(scope="module")
def validator():
    kind = jsonschema.validators.validator_for(schema := study_schema())
    kind.check_schema(schema)
    return kind(schema)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: str(path.relative_to(ROOT)))
def test_shipped_studies_plan_and_fit_the_schema(path, validator):
    assert plan_study(path).cells
    validator.validate(StudyFile(path).content)


@pytest.mark.parametrize(("old", "new"), [("seed", "sead"), ("  n:", "  m:"), ("tolerance", "tol"), ("100", "x")])
def test_schema_refuses_mistakes(project, validator, old, new):
    project.file.write_text(CLEAN.replace(old, new), encoding="utf-8")
    with pytest.raises(jsonschema.ValidationError):
        validator.validate(StudyFile(project.file).content)


def test_the_command_prints_that_schema(cli, validator):
    assert json.loads(cli("schema")) == json.loads(json.dumps(validator.schema))
