import re
from itertools import product
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from scipy.special import beta, expit

from dcm.errors import InputError
from dcm.report.school import write_pages

SKILLS = ["add", "<carry>"]


def scores(ids, chances=(0.9, 0.5), **more):
    chances = np.broadcast_to(chances, (len(ids), 2))
    return pd.DataFrame({"id": ids} | more | {f"P({name})": chances[:, k] for k, name in enumerate(SKILLS)})


def verdicts(path):
    return re.findall(r'class="verdict ([\w-]+)"', path.read_text("utf-8"))


def test_what_is_uncertain_or_untested_is_shown_so(tmp_path):
    chances = [[0.9999, 0.55], [0.2, np.nan], [0.95, 0.95], [0.794, 0.796]]
    table = scores(["ann", "bob", "cat", "dan"], chances, answered=[9, 1, 0, 9])
    write_pages(table, SKILLS, tmp_path, descriptions={"add": "Adds <two> numbers"})
    assert [verdicts(tmp_path / "students" / f"{name}.html") for name in table["id"]] == [
        ["mastered", "unclear"],
        ["not-yet", "untested"],
        ["untested", "untested"],
        ["unclear", "mastered"],
    ]
    ann, bob, cat = ((tmp_path / "students" / f"{name}.html").read_text("utf-8") for name in table["id"][:3])
    assert "over 99%" in ann and "Adds &lt;two&gt; numbers" in ann and "<carry>" not in ann
    assert "1 question answered" in bob and "95%" not in cat


def test_a_students_page_shows_nobody_else_and_a_class_page_no_other_class(tmp_path):
    table = scores([f"pupil{n}" for n in range(6)], group=list("aaabbb"))
    write_pages(table, SKILLS, tmp_path)
    named = {path.stem: set(re.findall(r"pupil\d", path.read_text("utf-8"))) for path in tmp_path.rglob("*.html")}
    classes = {"a": set(table["id"][:3]), "b": set(table["id"][3:]), "index": set()}
    assert named == {name: {name} for name in table["id"]} | classes


def ranges(path):
    """Each skill's likely number of masters on a class's page."""
    found = re.findall(r">(\d+)(?: to (\d+))? of \d+<", path.read_text("utf-8"))
    return [(int(low), int(high or low)) for low, high in found]


def test_the_likely_number_of_masters_agrees_with_a_sum_over_all_profiles(tmp_path):
    chances = np.random.default_rng(1).beta(2, 1, (12, 2))
    write_pages(scores(range(12), chances), SKILLS, tmp_path, classes=["7b"] * 12, rates={"add": 0.3, "<carry>": 0.8})
    patterns, expected = np.array(list(product((0, 1), repeat=12))), []
    for own, rate in zip(chances.T, (0.3, 0.8), strict=True):
        masters = patterns.sum(axis=1)
        likelihood = np.where(patterns, own / rate, (1 - own) / (1 - rate)).prod(axis=1)
        posterior = np.bincount(masters, likelihood * beta(masters + 0.5, 12.5 - masters))
        expected.append(tuple(np.searchsorted(posterior.cumsum() / posterior.sum(), [0.025, 0.975])))
    assert ranges(tmp_path / "classes/7b.html") == expected


def test_the_range_of_masters_holds_in_strong_and_weak_classes_too(tmp_path):
    rng, size = np.random.default_rng(1), 25
    strength = np.sort(rng.normal(size=150))
    masters = np.sqrt(0.2) * strength.repeat(size)[:, None] + np.sqrt(0.8) * rng.normal(size=(150 * size, 2)) > 0
    right = rng.binomial(3, np.where(masters, 0.7, 0.3))
    table = scores(range(len(right)), expit((2 * right - 3) * np.log(7 / 3)), group=np.arange(150).repeat(size))
    write_pages(table, SKILLS, tmp_path)
    low, high = np.array([ranges(tmp_path / f"classes/{number}.html") for number in range(150)]).T
    true = masters.reshape(150, size, 2).sum(axis=1).T
    holds = (low <= true) & (true <= high)
    assert 0.92 < holds.mean() < 0.99 and min(holds[:, :15].mean(), holds[:, -15:].mean()) > 0.85


@pytest.mark.parametrize("given_as", ["group", "schools"])
def test_a_class_lies_within_its_school(tmp_path, given_as):
    schools, classes = ["Elm", "Elm", "Oak", "Oak", "Oak"], ["5A", "5A", "5A", "5A", "5B"]
    table = scores([f"pupil{n}" for n in range(5)])
    if given_as == "group":
        write_pages(table.assign(group=schools), SKILLS, tmp_path, classes=classes)
    else:
        write_pages(table, SKILLS, tmp_path, classes=classes, schools=schools)
    texts = [path.read_text("utf-8") for path in tmp_path.glob("classes/*")]
    pages = {re.findall("<h1>.*: (.*)</h1>", text)[0]: set(re.findall(r"pupil(\d)", text)) for text in texts}
    assert pages == {"Elm, 5A": {"0", "1"}, "Oak, 5A": {"2", "3"}, "5B": {"4"}}


def test_any_id_gets_a_page_of_its_own_inside_the_folder(tmp_path):
    ids = ["../../up", "/etc/x", "a/b", "a_b", "A_B", "CON", "", ".", "李明", "é", "e\u0301", "x" * 999, "x" * 998]
    ids += ["twin", "twin", "twin", "nul\x00", "<script>", "a#b?c", "\udcff"]
    folder = tmp_path / "a" / "b"
    write_pages(scores(pd.Series(ids, dtype=object)), SKILLS, folder, classes=["../c"] * len(ids))
    (page,) = folder.glob("classes/*")
    links = [
        (page.parent / unquote(link)).resolve() for link in re.findall(r'<a href="(.*?)"', page.read_text("utf-8"))
    ]
    assert len({link.name.casefold() for link in links}) == len(ids) and set(links) == set(folder.glob("students/*"))
    assert len(list(tmp_path.rglob("*.html"))) == len(ids) + 2
    assert not any("<script" in path.read_text("utf-8") or path.stem == "CON" for path in [page, *links])


def test_a_second_run_removes_stale_pages_but_loses_nothing_of_the_users(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    write_pages(scores(["ann", "bob", "cat"]), SKILLS, tmp_path)
    for name in ("ann", "bob"):
        (tmp_path / f"students/{name}.html").write_text(f"notes on {name}")
    write_pages(scores(["ann"]), SKILLS, tmp_path)
    assert {path.name for path in tmp_path.glob("students/*")} == {"ann.html", "ann.yours.html", "bob.html"}
    kept = ("index.yours.html", "students/ann.yours.html", "students/bob.html")
    assert [(tmp_path / name).read_text() for name in kept] == ["mine", "notes on ann", "notes on bob"]


def test_a_table_that_is_not_of_probabilities_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'P\(add\)', row 2: the value is not a probability"):
        write_pages(scores(["a", "b"], [[0.5, 0.5], [80, 0.5]]), SKILLS, tmp_path)
    with pytest.raises(InputError, match="no column for the attribute 'borrow'"):
        write_pages(scores(["a"]), ["borrow"], tmp_path)
    assert not list(tmp_path.iterdir())
