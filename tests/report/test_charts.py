import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import dcm
from dcm.errors import InputError
from dcm.report.drawing import marks
from dcm.report.drawing.chart import as_chart, rendered
from dcm.report.drawing.panel_grid import PanelGrid
from dcm.report.drawing.styles import series_style
from dcm.report.learning import hierarchy_figure

RELEASED = Path(__file__).parents[1] / "released" / "v1"

LIMITED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
import dcm
from dcm.report.study import write_report
dcm.load("em.dcm").report("fit.html")
write_report("study_results")
assert "matplotlib.pyplot" not in sys.modules
"""


@as_chart
def one_mark():
    grid = PanelGrid()
    marks.show_probabilities(grid.axes[0], "x")
    marks.show_logarithmic(grid.axes[0], "y", [1, 100])
    marks.add_marks(grid.axes[0], [0.25], [10], series_style(0))
    return grid.finish(x_title=r"50% of $\nope$")


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on address space is Linux's")
def test_reports_are_written_under_a_limit_on_address_space(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "v1")
    run = subprocess.run([sys.executable, "-c", LIMITED], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "<svg" in (folder / "fit.html").read_text("utf-8") and (folder / "study_results/figures/par.png").exists()


def test_a_saved_figure_is_one_column_wide(tmp_path):
    one_mark().save(tmp_path / "mark.png")
    with Image.open(tmp_path / "mark.png") as image:
        assert image.width / image.info["dpi"][0] * 25.4 == pytest.approx(84, abs=0.2)
        assert image.convert("RGB").getpixel((0, 0)) == (255, 255, 255)


def test_a_user_can_edit_the_axes_which_hold_the_data(tmp_path):
    data = dcm.simulate("k4_j16", n=300, seed=1)
    q = data.q.to_frame().rename(index={"I1": r"$\nope$"})
    fit = dcm.fit(data.responses.answers, q, model="dina", method="em")
    chart = fit.charts()["items"]
    figure = chart.to_matplotlib()
    guesses = np.concatenate([axes.lines[1].get_xdata() for axes in figure.axes])
    assert guesses == pytest.approx(fit.guess_slip()["guess"].to_numpy())
    first = figure.axes[0]
    assert first.get_yticklabels()[0].get_text() == r"$\nope$" and len(first.collections) == 1
    first.set(xlim=(0.1, 0.9), title="A title\nof three\nlines")
    figure.savefig(tmp_path / "edited.png")
    assert first.title.get_window_extent().y1 <= figure.legends[0].get_window_extent().y0
    assert chart.to_matplotlib().axes[0].get_xlim() == (0, 1)


def test_the_users_matplotlib_settings_neither_count_nor_change(tmp_path):
    import matplotlib as mpl

    chart = one_mark()
    plain = list(rendered(chart, ["pdf", "png", "svg"]).values())
    assert b"/FontFile2" in plain[0] and b"/Type3" not in plain[0]
    with mpl.rc_context({"text.usetex": True, "figure.facecolor": "black", "savefig.bbox": "tight"}):
        before = dict(dict.items(mpl.rcParams))
        assert list(rendered(chart, ["pdf", "png", "svg"]).values()) == plain
        assert dict(dict.items(mpl.rcParams)) == before
    with pytest.raises(InputError, match=r"\.pdf, \.png or \.svg"):
        chart.save(tmp_path / "chart.gif")


def test_any_text_can_be_drawn():
    rng = np.random.default_rng(2)
    names = ["\u200b", "\u0301", "", *("".join(map(chr, rng.integers(0, top, 6))) for top in (128, 0x800, 0x1FFFF) * 5)]
    names += ['<g id="a">', "$^$", "_first"]

    @as_chart
    def chart():
        grid = PanelGrid([names[-4]], width=493)
        grid.name_columns(grid.axes[0], names)
        grid.name_rows(grid.axes[0], names)
        return grid.finish(legend={names[0]: series_style(0), "_key": series_style(1)}, height=250)

    files = rendered(chart(), ["svg", "pdf", "png"])
    assert {*names[-3:], "_key"} <= {text.text for text in ElementTree.fromstring(files["svg"]).findall(".//{*}text")}
    assert files["pdf"].startswith(b"%PDF") and files["png"].startswith(b"\x89PNG")


def test_prerequisites_stand_above_what_needs_them(tmp_path):
    figure = hierarchy_figure([("add", "multiply"), ("count", "add"), ("count", "multiply")]).to_matplotlib()
    figure.savefig(tmp_path / "hierarchy.png")
    heights = {text.get_text(): text.get_window_extent().y0 for text in figure.axes[0].texts}
    assert heights["count"] > heights["add"] > heights["multiply"]


def test_series_differ_in_more_than_colour():
    styles = [series_style(index, joined=True) for index in range(20)]
    assert len({(style.marker, style.linestyle) for style in styles}) == 20
