"""Files as people save them give the clean file's result, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

from dcm.data import MISSING, read_data, read_q, read_responses
from dcm.errors import InputError

ITEMS = ["Größe", "题二", "Item 3", "I4"]
IDS = ["001", "002", "010", "Zoë", "5", "6", "7"]
ANSWERS = np.array([[1, 0, 1, 2], [0, 0, 1, 1], [2, 2, 2, 2], [1, 1, 0, 0], [0, 2, 0, 1], [1, 1, 1, 1], [0, 0, 0, 0]])
ENTRIES = np.array([[1, 0], [0, 1], [1, 1], [1, 0]])
Q = pd.DataFrame(ENTRIES, pd.Index(ITEMS, name="item"), ["addition", "减法"])
BARE = pd.DataFrame(np.where(ANSWERS == MISSING, np.nan, ANSWERS), columns=ITEMS).astype("Int64")
DATA = BARE.set_axis(pd.Index(IDS, name="id"))


def csv(frame, **options):
    return frame.to_csv(**options)


def r_table(frame):
    return csv(frame.reset_index().rename(lambda row: row + 1), sep=" ", na_rep="NA", quoting=2, index_label=False)


def spread(text, filler):
    lines = text.splitlines()
    return "\n".join([filler, *lines[:3], filler, *lines[3:], filler, filler])


TEXT_FORMS = {
    "clean": csv,
    "semicolons": lambda frame: csv(frame, sep=";"),
    "tabs": lambda frame: csv(frame, sep="\t"),
    "spaces": lambda frame: csv(frame, sep=" ", na_rep="."),
    "spaces after commas": lambda frame: csv(frame).replace(",", ", "),
    "write.csv": lambda frame: csv(frame.reset_index().rename(lambda row: row + 1), na_rep="NA", quoting=2),
    "write.table": r_table,
    "crlf": lambda frame: csv(frame, lineterminator="\r\n"),
    "cr": lambda frame: csv(frame, lineterminator="\r"),
    "floats": lambda frame: csv(frame.astype(float)),
    "decimal commas": lambda frame: csv(frame.astype(float), sep=";", decimal=","),
    "booleans": lambda frame: csv(frame.astype("boolean")).replace("True", "TRUE").replace("False", "FALSE"),
    "title": lambda frame: "Spring term, class 1\nVersion,1\n\n" + csv(frame),
    "padded title": lambda frame: "Spring term" + "," * frame.shape[1] + "\n" + csv(frame),
    "sep line": lambda frame: "sep=;\n" + csv(frame, sep=";"),
    "blank lines": lambda frame: spread(csv(frame), "  "),
    "empty rows": lambda frame: spread(csv(frame), "," * frame.shape[1]),
    "comments": lambda frame: spread(csv(frame), "# checked"),
    "trailing separators": lambda frame: csv(frame).replace("\n", ",\n"),
    "empty first column": lambda frame: "".join("," + line for line in csv(frame).splitlines(True)),
    "decomposed accents": lambda frame: csv(frame).replace("ö", "o\u0308").replace("ë", "e\u0308"),
}


def assert_clean(data, q, **options):
    responses, checked = read_data(data, q, id="id", **options)
    assert checked == read_q(Q)
    assert (checked.entries == ENTRIES).all()
    assert responses.answers.tolist() == ANSWERS.tolist()
    assert responses.ids.tolist() == IDS
    assert responses.unused_columns == ()


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_forms(form, write):
    assert_clean(write(TEXT_FORMS[form](DATA)), write(TEXT_FORMS[form](Q), "q.dat"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_gives_the_encoding(encoding, write):
    assert_clean(write("\ufeff" + csv(DATA), encoding=encoding), write("\ufeff" + csv(Q), "q.csv", encoding))


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16-le"])
def test_other_encodings_are_named_by_the_user(encoding, write):
    data, q = write(csv(DATA), encoding=encoding), write(csv(Q), "q.csv", encoding)
    assert_clean(data, q, encoding=encoding)
    for pair in [(data, Q), (DATA, q)]:
        with pytest.raises(InputError, match="`encoding` option"):
            read_data(*pair)


def test_a_windows_encoding_matters_only_in_columns_that_are_used(write):
    data = write("name,a,b\nZoë,1,0\nRené,0,1\n", encoding="cp1252")
    q = pd.DataFrame({"skill": [1, 1]}, ["a", "b"])
    assert read_data(data, q)[0].answers.tolist() == [[1, 0], [0, 1]]
    assert read_data(data, q, id="name", encoding="cp1252")[0].ids.tolist() == ["Zoë", "René"]
    with pytest.raises(InputError, match="cp1252"):
        read_data(data, q, id="name")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "feather", "rds", "RData"])
def test_binary_formats(suffix, tmp_path):
    rdata = pytest.importorskip("rdata")
    writers = {
        "xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1, index=False),
        "parquet": pd.DataFrame.to_parquet,
        "feather": pd.DataFrame.to_feather,
        "rds": lambda frame, path: rdata.write_rds(path, frame),
        "RData": lambda frame, path: rdata.write_rda(path, {"x": frame}),
    }
    for name, frame in (("data", DATA), ("q", Q)):
        frame = frame.astype(float).reset_index()
        writers[suffix](frame.astype({frame.columns[0]: object}), tmp_path / f"{name}.{suffix}")
    assert_clean(tmp_path / f"data.{suffix}", tmp_path / f"q.{suffix}")


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_of_spss_and_stata_do_not_replace_the_answers(suffix, tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = DATA.astype(float).set_axis(list("abcd"), axis=1).reset_index()
    path = tmp_path / f"data.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels={"a": {0: "wrong", 1: "right"}})
    responses, q = read_data(path, ENTRIES, id="id")
    assert (responses.answers.tolist(), responses.ids.tolist(), q.items) == (ANSWERS.tolist(), IDS, tuple("abcd"))


def test_sheets_are_chosen_by_content_or_by_name(tmp_path):
    pytest.importorskip("python_calamine")
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["collected in spring"]}).to_excel(book, sheet_name="About", index=False)
        DATA.to_excel(book, sheet_name="Answers")
        Q.to_excel(book, sheet_name="Q")
    assert_clean(path, f"{path}#Q")
    with pytest.raises(InputError, match="several tables: 'About', 'Answers', 'Q'"):
        read_q(path)
    with pytest.raises(InputError, match="Did you mean 'Answers'"):
        read_data(f"{path}#answer", Q)


def test_an_r_list_holds_both(tmp_path):
    path = tmp_path / "study.rda"
    frames = {"data": BARE.astype(float), "q": ENTRIES.astype(float)}
    pytest.importorskip("rdata").write_rda(path, {"study": frames})
    responses, q = read_data(f"{path}#study$data", f"{path}#study$q")
    assert (responses.answers.tolist(), q.items) == (ANSWERS.tolist(), tuple(ITEMS))


def test_pandas_and_polars_frames():
    polars = pytest.importorskip("polars")
    assert_clean(DATA, Q)
    assert_clean(DATA.astype("category").reset_index(), Q.reset_index())
    assert_clean(polars.from_pandas(DATA.reset_index()), polars.from_pandas(Q.reset_index()))


@pytest.mark.parametrize("separator", [",", " ", "   ", "\t"])
def test_no_headers(separator, write):
    data = write(csv(BARE, header=False, index=False, na_rep="NA").replace(",", separator))
    q = write(csv(Q, header=False, index=False).replace(",", separator), "q.dat")
    responses, checked = read_data(data, q)
    assert responses.answers.tolist() == ANSWERS.tolist()
    assert checked == read_q(ENTRIES)


@pytest.mark.parametrize("first", ["9,9,9,9", "9,8,8,9", "NA,NA,NA,NA", "x,x,x,x", ",,,", "0,1,8,9"])
def test_a_first_person_is_never_taken_for_a_header(first, write):
    path = write(first + "\n" + csv(BARE, header=False, index=False))
    assert read_data(path, Q, missing=[8, 9, "x"])[0].answers[1:].tolist() == ANSWERS.tolist()


def test_ids_in_a_file_without_a_header(write):
    path = write(csv(DATA, header=False))
    assert read_data(path, Q, id="V1")[0].ids.tolist() == IDS
    assert read_data(path, Q)[0].unused_columns == ("V1",)


def test_row_names_are_ids(write):
    for text in (csv(DATA.rename_axis(None)), csv(DATA, sep=" ", na_rep="NA", index_label=False)):
        assert read_data(write(text), Q)[0].ids.tolist() == IDS


def test_items_named_by_numbers(write):
    q = write(csv(Q.set_axis(pd.Index([1, 2, 3, 4], name="item"))), "q.csv")
    assert read_data(write(csv(DATA.set_axis([1, 2, 3, 4], axis=1))), q)[0].answers.tolist() == ANSWERS.tolist()
    backwards = DATA.set_axis([1, 2, 3, 4], axis=1).iloc[:, ::-1]
    assert read_data(write(csv(backwards)), q)[0].answers.tolist() == ANSWERS.tolist()
    assert read_data(DATA, q)[1].items == tuple(ITEMS)


def test_a_q_without_item_names_takes_those_of_the_data(write):
    for text in (csv(Q, index=False), csv(Q.reset_index(drop=True))):
        assert_clean(DATA, write(text, "q.csv"))


def test_a_q_that_marks_only_the_ones(write):
    assert_clean(DATA, write(csv(Q).replace("0", ""), "q.csv"))


@pytest.mark.parametrize("text", ["item,skill\na,1\nb,1\n", '"","skill"\n"a",1\n"b",1\n', "skill\na 1\nb 1\n"])
def test_one_attribute(text, write):
    q = read_q(write(text))
    assert (q.items, q.attributes) == (("a", "b"), ("skill",))


def test_an_empty_row_without_ids_stays_a_person_and_is_noted(write):
    responses, _ = read_data(write(csv(BARE, index=False) + ",,,\n"), Q)
    assert responses.answers.tolist() == ANSWERS.tolist()
    assert "line 4, were kept" in responses.notes[0]
    assert "line 9, were left out" in responses.notes[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows below"),
        ("Title\n\na,b,c\n1,0,1\n\n0,9,1\n", r"line 6, column 'b': found '9'.*`missing`"),
        ("a,b,c\n1,0,1\n1,0\n0,0,1\n", "line 3: the table has 3 columns, but this row has 2"),
        ("a,b,c\n1,0,1\n1,0,1,1\n0,0,1\n", "line 3: the table has 3 columns, but this row has 4"),
        ('a,b,c,note\n1,0,1,"late\n0,0,1,\n', "line 2: a quotation mark"),
        ("a,b,c\nfirst,second,third\n1,0,1\n", "line 2, column 'a': found 'first'"),
        ("a,b,c,a\n1,0,1,0\n", "columns 1 and 4 are all named 'a'"),
    ],
)
def test_broken_files(content, message, write):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read_data(write(content), pd.DataFrame({"skill": 1}, list("abc")))


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx", "data.sav", "data.dta", "data.rds", "data.parquet"])
def test_absent_and_damaged_files(name, tmp_path, write):
    with pytest.raises(InputError, match=f"{name} cannot be read: No such file"):
        read_data(tmp_path / name, Q)
    with pytest.raises(InputError, match=name):
        read_data(write("PK\0\0damaged", name), Q)


def test_weights_with_commas(write):
    def weights(*cells):
        path = write("w;a;b\n" + "".join(f"{cell};1;0\n" for cell in cells))
        return read_responses(path, read_q(np.eye(2)), weights="w").weights

    assert weights("0,5", "1,500", "1") == pytest.approx([0.5, 1.5, 1])
    with pytest.raises(InputError, match=r"line 3.*thousands or decimals"):
        weights("900", "1,500")


@pytest.mark.parametrize("name", ["ecpe", "fraction", "ipip", "timss07", "timss11"])
def test_real_files_agree_with_pandas(name, reference_data):
    responses, q = read_data(reference_data / name / "responses.csv", reference_data / name / "q.csv")
    frame = pd.read_csv(reference_data / name / "responses.csv")
    assert (responses.answers == frame[list(q.items)].fillna(MISSING).to_numpy()).all()
    assert set(responses.unused_columns) == set(frame) - set(q.items)
