import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.errors import InputError
from dcm.report.fit import TABLES, fit_tables
from dcm.report.fit.notebook import overview
from dcm.report.fit.sections import fit_page

EM = {"method": "em"}
SHORT = {"burn_in": 50, "kept": 100, "chains": 2}
LABELS = ["<b>", "=1+1", "a_b & c", "</svg><script>alert(1)</script>", "x.y[0]"]

# The labels of a chart that cover one another, or reach outside it.
OVERLAPS = """[...document.querySelectorAll(".chart > svg")].flatMap((svg) => {
  const all = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
  const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  const cover = (a, b) => shared(a, b, "left", "right") > 4 && shared(a, b, "top", "bottom") > 4;
  const leaves = (a) => Math.max(all.left - a.left, a.right - all.right, all.top - a.top, a.bottom - all.bottom) > 2;
  const bad = labels.filter(([, a], i) => leaves(a) || labels.slice(0, i).some(([, b]) => cover(a, b)));
  return bad.map(([text]) => text);
})"""


@pytest.fixture(scope="module")
def fit():
    data = dcm.simulate("k3", n=600, groups=2, impact=0.5, dif=0.25, q_errors=0.05, booklets=4, missing=0.25, seed=1)
    items = LABELS + [f"item {j}" for j in range(35)]
    answers = pd.DataFrame(np.where(data.responses.answers == 2, np.nan, data.responses.answers), columns=items)
    return dcm.fit(
        answers,
        pd.DataFrame(data.fitted_q.entries, items, LABELS[:3]),
        id=np.array(LABELS + [f"p{n:04}" for n in range(595)]),
        group=np.array(LABELS[:2])[data.responses.groups],
        weights=np.resize([1.0, 2.0], 600),
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_report_works_offline_and_labels_stay_text(fit, tmp_path):
    from playwright.sync_api import sync_playwright

    fit.report(tmp_path / "report.html", title=LABELS[3], persons=True)
    events = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context(offline=True).new_page()
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or events.append(request))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("h1") == LABELS[3] and page.locator("script").count() == 1
        assert page.locator("b").count() == 0
        assert {"Attributes", "Items", "Fit", "Q-matrix", "Groups", "Persons"} <= set(
            page.locator("h2").all_inner_texts()
        )
        drawings = page.locator(".chart > svg")
        assert drawings.count() == 8 and all(drawing.bounding_box()["height"] > 50 for drawing in drawings.all())
        assert set(LABELS[:3]) <= set(drawings.first.locator("text").all_text_contents())
        assert page.evaluate(OVERLAPS) == []
        ids = page.locator("[id]").evaluate_all("elements => elements.map(element => element.id)")
        assert len(set(ids)) == len(ids)
        for format, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
            with page.expect_download() as download:
                page.get_by_role("button", name=format).first.click()
            assert download.value.path().read_bytes().startswith(start)
        page.set_viewport_size({"width": 380, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        persons = page.locator("figure").last
        assert persons.locator("tbody tr").count() == 600
        persons.locator("input").fill("a_b & c")
        cells = persons.locator("tbody tr:visible td").all_inner_texts()
        assert cells[0] == "a_b & c" and cells[-3:] == [f"{p:.2f}" for p in fit.mastery().loc["a_b & c"]]
    assert not events


def test_every_table_is_there_or_has_a_reason(fit):
    of_other_data = {"covariate_effects", "transitions", "option_probabilities", "anchors"}
    of_other_data |= {"cuts", "item_curves", "skill_pair_fit"}  # These need continuous skills.
    assert set(fit_tables(fit).tables) == set(TABLES) - of_other_data
    data = dcm.simulate("k3", n=200, seed=1)
    tables, reasons = fit_tables(dcm.fit(data.responses, data.q, model="dina", method="em"))
    assert set(TABLES) - set(tables) == set(reasons)
    assert set(reasons) == {"select_models", "compare_groups", "dif", "diagnostics"} | of_other_data


@pytest.mark.parametrize(
    ("scenario", "options", "expected"),
    [
        (
            {"q": "random", "k": 30, "n_items": 90, "n": 200, "model": "dina"},
            {"model": "dina"} | SHORT,
            "M2 needs all 2^30",
        ),
        ({"q": "k3", "n": 200}, {"method": "mh", "burn_in": 50, "kept": 100}, "Traces of the 9"),
        ({"q": np.ones((2, 1), dtype=int), "n": 8}, SHORT, "M2 is not defined"),
    ],
)
def test_other_kinds_of_fit_give_a_report(scenario, options, expected, tmp_path):
    data = dcm.simulate(**scenario, seed=1)
    dcm.fit(data.responses, data.q, **options).report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    assert expected in text and ">nan" not in text.lower()


def test_a_notebook_shows_a_fit_and_a_mesa_plot(fit, tmp_path):
    markup = fit._repr_html_()
    assert "Converged" in markup and "a_b &amp; c" in markup and "<script" not in markup
    plot = fit.mesa_plot(["<b>", "item 3"])
    assert "&lt;b&gt;" in plot._repr_svg_() and "item 4" not in plot._repr_svg_()
    plot.save(tmp_path / "mesa.pdf")
    assert (tmp_path / "mesa.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match="Did you mean 'item 3'"):
        fit.mesa_plot("iten 3")


def report_of(fit, folder, **options):
    fit.report(folder / "report.html", **options)
    return (folder / "report.html").read_text("utf-8")


def findings_of(fit, folder):
    """The level and the words of each of the four findings."""
    return re.findall(r'<div class="finding (\w*)"><h3>.*?</h3>(.*?)</div>', report_of(fit, folder))


def test_the_report_holds_no_person_unless_asked(fit, tmp_path):
    assert not re.search(r"p0\d{3}", report_of(fit, tmp_path) + fit._repr_html_())
    assert len(set(re.findall(r"p0\d{3}", report_of(fit, tmp_path, persons=True)))) == 595


def test_a_tiny_group_does_not_give_its_members_away(tmp_path):
    data = dcm.simulate("k3", n=300, seed=2)
    fit = dcm.fit(data.responses, data.q, model="dina", group=np.array(["home-schooled"] + ["school"] * 299))
    text = report_of(fit, tmp_path)
    assert "1 group with fewer than 5 persons" in text and "rate in group school" in text
    assert "rate in group home-schooled" not in text and ">home-schooled<" not in text.split("Groups</h2>")[0]
    assert "rate in group home-schooled" in report_of(fit, tmp_path, persons=True)
    fit.save(tmp_path / "model.dcm")
    assert "rate in group home-schooled" not in report_of(dcm.load(tmp_path / "model.dcm"), tmp_path)


def test_any_character_may_stand_in_a_name(tmp_path):
    names = ["tab\x0bbed", r"$\nope{ $", "_hidden", "分数の計算", "long " * 200 + "end", "bell\x07"]
    data = dcm.simulate("k3", n=300, seed=1)
    items = names + [f"I{j}" for j in range(34)]
    q = pd.DataFrame(data.q.entries, items, names[:3])
    fit = dcm.fit(pd.DataFrame(data.responses.answers, columns=items), q, group=np.resize(names[2:5], 300), **EM)
    assert "分数の計算" in report_of(fit, tmp_path, title="\udcff")
    charts = fit_page(fit, "").charts
    texts = {text.text for text in ElementTree.fromstring(charts["items"]._repr_svg_()).findall(".//{*}text")}
    assert {"tab bed", *names[1:4]} <= texts and any(re.fullmatch("long.*….*end", text) for text in texts)
    for format in ("pdf", "png"):
        charts["mastery-rates"].save(tmp_path / f"rates.{format}")
    figure = charts["mastery-rates"].to_matplotlib()
    labels = [*figure.axes[0].get_yticklabels(), *figure.legends[0].get_texts()]
    assert {"tab bed", *names[1:4]} <= {label.get_text() for label in labels}


def test_findings_tell_a_good_test_from_a_bad_one(tmp_path):
    data = dcm.simulate("k3", n=1500, model="dina", seed=3)
    fit = dcm.fit(data.responses, data.q, model="dina")
    (_, mastery), adds, trust, fits, _ = findings_of(fit, tmp_path)
    assert all(
        f"{rate:.0%} master “{name}”" in mastery for name, rate in fit.mastery_rates()[["attribute", "rate"]].values
    )
    assert (adds[0], trust[0], fits[0]) == ("good", "good", "good")

    answers = np.array(data.responses.answers)
    answers[:, 4] = 1 - answers[:, 4]
    _, _, trust, fits, items = findings_of(
        dcm.fit(answers, np.array(data.q.entries)[::-1], model="dino", **EM), tmp_path
    )
    assert trust[0] == fits[0] == "bad" and items[0] == "warning"
    assert re.search(
        r">I5</td><td[^>]*>Masters do [^<]*check its key",
        report_of(dcm.fit(answers, data.q, model="dina", **EM), tmp_path),
    )

    weak = dcm.simulate("k4_j16", n=1500, model="dina", quality=0.3, seed=3)
    assert findings_of(dcm.fit(weak.responses, weak.q, model="dina", **EM), tmp_path)[2][0] == "bad"


def test_descriptions_are_shown_and_checked(fit, tmp_path):
    assert "Carries &lt;tens&gt;" in report_of(fit, tmp_path, descriptions={"=1+1": "Carries <tens>"})
    with pytest.raises(InputError, match=r"no attribute 'a_b & d'. Did you mean 'a_b & c'"):
        fit.report(tmp_path / "report.html", descriptions={"a_b & d": "Borrows"})


def refusing(name):
    def refuse(*_):
        raise InputError(f"No {name} here.")

    return refuse


@pytest.mark.parametrize(
    "kept", [(), ("mastery_rates", "persons"), ("mastery_rates", "guess_slip", "success_probabilities")]
)
def test_what_a_fit_refuses_is_reported_with_its_reason(fit, kept, monkeypatch):
    found = fit_tables(fit)
    lacking = {name: f"No {name} here." for name in (*TABLES, "se") if name not in kept}
    found = found._replace(tables={name: found.tables[name] for name in kept}, reasons=lacking)
    monkeypatch.setattr("dcm.report.fit.evidence.page_tables", lambda *_: found)
    monkeypatch.setattr(dcm.Fit, "loglik", property(refusing("loglik")))
    monkeypatch.setattr(dcm.Fit, "guess_slip", refusing("guess_slip"))
    text = fit_page(fit, "", persons=True).html()
    needed = {"mastery_rates", "accuracy", "model_fit", "success_probabilities", "validate_q", "persons", "loglik"}
    assert all(f"No {name} here." in text for name in needed.difference(kept))
    assert "No guess_slip here." in overview(fit)


def test_a_small_sample_gets_no_praise_and_no_long_list_of_items(tmp_path):
    data = dcm.simulate("k3", n=60, seed=1)
    _, _, trust, fits, _ = findings_of(dcm.fit(data.responses, data.q), tmp_path)
    assert "good" not in (trust[0], fits[0])
    assert (tmp_path / "report.html").read_text("utf-8").count("other attributes than Q gives it") <= 13


def test_many_groups_get_a_map_with_their_rates():
    data = dcm.simulate("k3", n=800, groups=8, model="dina", seed=1)
    fit = dcm.fit(data.responses, data.q, model="dina", **EM)
    texts = [text.get_text() for text in fit.charts()["mastery-rates"].to_matplotlib().axes[0].texts]
    assert texts == [f"{rate:.2f}"[1:] for rate in fit.mastery_rates()["rate"]]


def test_a_model_saved_without_its_persons_is_reported(fit, tmp_path):
    fit.save(tmp_path / "model.dcm")
    model = dcm.load(tmp_path / "model.dcm")
    text = report_of(model, tmp_path, persons=True) + model._repr_html_()
    assert "600 persons" in text and "This fit cannot tell" in text and not re.search(r"p0\d{3}", text)
    assert {"mastery-rates", "items"} <= set(model.charts())


def test_the_report_gives_the_items_r_hat_apart_from_that_of_the_attribute_distribution(tmp_path):
    data = dcm.simulate("k7", n=200, correlation=0.7, seed=1)
    fit = dcm.fit(data.responses, data.q, latent="binary")
    fit.report(tmp_path / "report.html")
    table = fit.diagnostics()
    is_item = table["parameter"].str.contains(", group ")
    largest = [f"{table['r_hat'][rows].max():.2f}" for rows in (is_item, ~is_item)]
    assert largest[0] != largest[1]
    assert re.findall(r"the largest R-hat is ([\d.]+),", (tmp_path / "report.html").read_text()) == largest
