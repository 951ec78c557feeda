"""Labels from folders, stems and CSV files as people save them."""

import csv
import io
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from objrec_gpu.core.errors import UsageError
from objrec_gpu.images.labels import labeller

LABELS = {"a.jpg": "Thé vert", "café.jpg": "007", "sub/d 1.jpg": "Müller, 500 g"}
SHEET = 'path,label\na.jpg,Thé vert\ncafé.jpg,007\nsub/d 1.jpg,"Müller, 500 g"\n'


@pytest.fixture
def root(tmp_path):
    (tmp_path / "photos" / "sub").mkdir(parents=True)
    for name in LABELS:
        (tmp_path / "photos" / name).touch()
    return tmp_path / "photos"


@pytest.fixture
def read(root):
    """read(content) saves a sheet above the photos, and returns the label of each of them."""

    def read(content, roots=(root,)):
        sheet = root.parent / "labels.csv"
        sheet.write_bytes(content.encode() if isinstance(content, str) else content)
        label_of = labeller(str(sheet), [*map(str, roots)])
        return {name: label_of(str(root), str(root / name)) for name in LABELS}

    return read


@pytest.mark.parametrize(
    ("rule", "expected"), [("auto", ["a.v2", "tea"]), ("folder", ["shop", "tea"]), ("stem", ["a.v2", "front"])]
)
def test_rule_takes_the_folder_or_the_stem(rule, expected):
    assert [labeller(rule, [])("/shop", path) for path in ("/shop/a.v2.jpg", "/shop/drinks/tea/front.jpg")] == expected


def test_mistyped_rule_is_refused():
    with pytest.raises(UsageError, match="neither auto, folder, stem nor a CSV file"):
        labeller("folders", [])


VARIANTS = {
    "plain": SHEET,
    "Excel": "\ufeff" + SHEET.replace("\n", "\r\n"),
    "old Mac": SHEET.replace("\n", "\r"),
    "semicolons": "sep=;\npath;label\na.jpg;Thé vert\ncafé.jpg;007\nsub/d 1.jpg;Müller, 500 g",
    "tabs": "path\tlabel\na.jpg\tThé vert\ncafé.jpg\t007\nsub/d 1.jpg\tMüller, 500 g",
    "all quoted": '"path";"label"\n"a.jpg";"Thé vert"\n"café.jpg";"007"\n"sub/d 1.jpg";"Müller, 500 g"',
    "title and gaps": '"Spring" range\n\n' + SHEET.replace("\n", "\n,\n\n"),
    "typed": SHEET.replace("path,label", " Path , LABEL").replace("jpg,", "jpg , "),
    "other columns": ',label,path,note\n0,Thé vert,a.jpg\n1,007,café.jpg,\n2,"Müller, 500 g",sub/d 1.jpg,"a\nb"',
    "trailing delimiters": SHEET.replace("\n", ",,\n"),
    "backslashes": SHEET.replace("/", "\\"),
    "from the sheet's folder": SHEET.replace("sub/", "./photos/sub/"),
    "decomposed accents": unicodedata.normalize("NFD", SHEET),
    "no-break space": SHEET.replace("Thé vert", "Thé\xa0vert"),
    "repeated row": SHEET + "./a.jpg,Thé vert",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_sheet_reads_the_same_however_it_was_saved(read, variant):
    assert read(VARIANTS[variant]) == LABELS


@pytest.mark.parametrize("label", ["€5", "Cola®™", "茶", "1.10", "NA", '5" nail'])
def test_label_stays_the_text_it_was_and_unlisted_files_follow_auto(read, label):
    assert list(read(f"path,label\na.jpg,{label}\n").values()) == [label, "café", "sub"]


def test_composed_accent_finds_a_file_named_with_a_decomposed_one(root):
    path = root / unicodedata.normalize("NFD", "crème.jpg")
    path.touch()
    (root / "labels.csv").write_bytes("path,label\ncrème.jpg,cream".encode())
    assert labeller(str(root / "labels.csv"), [])(str(root), str(path)) == "cream"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "no header row with the columns path, label"),
        ("a.jpg,tea", "no header row"),
        ("path,label\n\0.tar/a.jpg,tea", "row 2: there is no file"),
        ("path,label\n", "no row under the header"),
        ("path,label,label\na.jpg,tea,coffee", "row 1: there are two columns named label"),
        ("Title\npath,label\n\ngone.jpg,tea", "row 4: there is no file gone.jpg"),
        ("path,label\na.jpg,", "row 2: the label is empty"),
        ("path,label\na.jpg,tea\n./a.jpg,coffee", "row 3: ./a.jpg has another label"),
        ("path,label\na.jpg,Müller, 500 g", "row 2: it has more cells than the header"),
        ("path,label,\na.jpg,Müller, 500 g", "row 2: it has more cells than the header"),
        ('path,label\na.jpg,"tea\ncafé.jpg,coffee\n', "double quote that is not closed"),
        ('path,label\na.jpg,"tea\ncafé.jpg,"coffee"\n', "double quote that is not closed"),
        ("path,label\na.jpg,чай".encode("cp1251"), "Save it as CSV UTF-8"),
        ("path,label\na.jpg,thé".encode("mac_roman"), "Save it as CSV UTF-8"),
    ],
)
def test_sheet_that_would_be_misread_is_refused_with_the_cause(read, content, reason):
    with pytest.raises(UsageError, match=reason):
        read(content)


def test_path_that_fits_two_named_folders_is_refused(read, root):
    (root / "sub" / "a.jpg").touch()
    with pytest.raises(UsageError, match=r"row 2: a\.jpg could be .*photos/a\.jpg or .*sub/a\.jpg"):
        read(SHEET, [root, root / "sub"])
    assert read(SHEET, [root, root / "sub" / ".."]) == LABELS


def test_a_row_whose_file_was_deleted_is_reported_and_the_rest_apply(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr("objrec_gpu.images.labels.log.warning", lambda text, *values: warnings.append(text % values))
    (tmp_path / "a.jpg").touch()
    (tmp_path / "labels.csv").write_text("path,label\ngone.jpg,coffee\na.jpg,tea\n", "utf-16")
    assert labeller(str(tmp_path / "labels.csv"), [])(str(tmp_path), str(tmp_path / "a.jpg")) == "tea"
    assert "row 2: there is no file gone.jpg" in warnings[0]


@given(
    st.lists(st.text("aé ,;|\t\"'=\n", min_size=1).map("x{}x".format), min_size=3, max_size=3),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_label_that_a_csv_writer_saves_is_read_back(read, labels, delimiter, quoting, encoding):
    text, expected = io.StringIO(), dict(zip(LABELS, labels, strict=True))
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("path", "label"), *expected.items()])
    assert read(text.getvalue().encode(encoding)) == expected
