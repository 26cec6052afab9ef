"""A page's sentences and headings claim no more than the tables behind them."""

import dcm
from dcm.report.trend_page import trend_page


def page_of(fit, folder):
    fit.report(folder / "report.html")
    return (folder / "report.html").read_text("utf-8")


def test_the_chance_level_of_srmsr_counts_all_who_answered_an_item_with_options(tmp_path):
    data = dcm.simulate("k4_j16", n=400, options=4, seed=1)
    page = page_of(dcm.fit(data.responses, data.q, method="em"), tmp_path)
    assert f"chance alone gives up to {400**-0.5:.3f}" in page and "so few answers" not in page


def test_fixed_items_and_first_years_do_not_pass_for_tested(tmp_path):
    data = dcm.simulate("k4_j16", n=600, seed=1)
    answers, q = data.responses.to_frame(), data.q.to_frame()
    first = dcm.fit(answers[:300], q[:12], method="em")
    models = {2025: first, 2026: dcm.fit(answers[300:], q, fixed=first, method="em")}
    report = page_of(models[2026], tmp_path)
    assert "Of the others, 4 could not be tested" in report and "A value without an interval is fixed" in report
    table = dcm.trend(models)
    page = trend_page(table, models, "Trend").html()
    assert "change lower" in page and f"{table['lower'].abs().iloc[-1]:.3f}" in page and ">0.000<" not in page


def test_em_on_few_persons_gets_no_verdict_of_added_value(tmp_path):
    data = dcm.simulate("k4_j16", n=80, seed=1)
    fit = dcm.fit(data.responses, data.q, method="em")
    assert fit.added_value()["adds"].any() and "this method cannot tell" in page_of(fit, tmp_path)
