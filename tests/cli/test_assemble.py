"""`dcm assemble` writes the forms that the library finds, with their page."""

from pathlib import Path

import pandas as pd

import dcm


def test_forms_with_constraints_and_their_page(run):
    dcm.fit("data.csv", "q.csv", missing=9, method="em").save("bank.dcm")
    items = pd.DataFrame({"item": [f"i{j}" for j in range(9)], "topic": ["<b>", "x", "x"] * 3, "time": 1})
    items.to_csv("items.csv", index=False)
    flags = "--counts topic=<b>=1 --counts add=2: --required i1 --enemies i2,i5 --max-time 4 --item-table items.csv"
    status, printed, _ = run(f"assemble bank.dcm --length 4 --forms 2 {flags} --out forms")
    constraints = {"required": "i1", "enemies": [["i2", "i5"]], "max_time": 4, "item_table": items}
    found = dcm.load("bank.dcm").assemble(4, forms=2, counts={"topic": {"<b>": 1}, "add": (2, None)}, **constraints)
    written = pd.read_csv("forms/forms.csv")
    assert status == 0 and written.groupby("form")["item"].agg(list).tolist() == found.forms
    assert f"{found.accuracy['accuracy'][2]:.1%} of the profiles" in printed
    assert not written["attributes"].str.startswith("=").any()
    assert pd.read_csv("forms/by_length.csv")["length"].max() == 8
    page = Path("forms/report.html").read_text("utf-8")
    assert "Accuracy against length" in page and "<svg" in page


def test_a_refusal_writes_nothing(run):
    dcm.fit("data.csv", "q.csv", missing=9, method="em").save("model.dcm")
    for flags, message in [
        ("--accuracy 0.99 --out forms", "more items"),
        ("--length 3 --counts add --out forms", "write 'add' as"),
        ("--length 3 --out .", "would be overwritten"),
    ]:
        status, _, error = run(f"assemble model.dcm {flags}")
        assert status == 2 and message in error and not Path("forms").exists()
