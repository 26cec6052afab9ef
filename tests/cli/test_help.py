"""Help comes in groups, with the everyday keywords first, and every place gives the same version."""

import inspect
import re
import tomllib
from pathlib import Path

import yaml

import dcm
from dcm.api.keyword_groups import OF_SOME_METHODS
from dcm.cli.flags import panels
from dcm.estimators.base import Estimator
from dcm.io.reading_keywords import READING_KEYWORDS

ROOT = Path(__file__).parents[2]


def test_only_the_options_of_some_methods_lack_a_group_of_their_own():
    assert panels()[OF_SOME_METHODS].keys().isdisjoint({*READING_KEYWORDS, *Estimator.model_fields})


def test_the_everyday_keywords_come_first(run):
    everyday = list(panels()["Everyday"])
    assert list(inspect.signature(dcm.fit).parameters)[2 : 2 + len(everyday)] == everyday
    assert re.findall(r"^- `(\w+)`", dcm.fit.__doc__, re.MULTILINE)[: len(everyday)] == everyday
    code, printed, _ = run("fit --help")
    assert code == 0 and re.findall(r"─ (\w[\w ]*\w) ─", printed) == ["Arguments", "Options", *panels()]


def test_no_default_is_shown_where_it_depends_on_naming_a_method():
    parameters = inspect.signature(dcm.fit).parameters
    assert parameters["drift"].default is None and parameters["latent"].default is None


def test_the_command_gives_its_version(run):
    assert run("--version")[:2] == (0, f"dcm {dcm.__version__}\n")


def test_every_file_gives_the_same_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    locked = {each["name"]: each["version"] for each in tomllib.loads((ROOT / "uv.lock").read_text("utf-8"))["package"]}
    assert locked["dcm"] == yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"] == version
    assert re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[0] == version
