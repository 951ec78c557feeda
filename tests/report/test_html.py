"""The page of a query's results."""

import base64
import os
import re
from html.parser import HTMLParser

import pytest

from objrec_gpu.core.errors import UsageError
from objrec_gpu.core.results import Preview, Result, Stage
from objrec_gpu.report import html
from objrec_gpu.report.html import QueryReport
from objrec_gpu.report.text import printable

PREVIEW = Preview(b"asked", 200, 300)


class Page(HTMLParser):
    """A page as a browser takes it apart."""

    def __init__(self, path):
        super().__init__()
        self.source, self.elements, self.text = path.read_text("utf-8"), [], ""
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]

    def structure(self):
        return [(tag, list(attributes)) for tag, attributes in self.elements]


@pytest.fixture
def page(tmp_path):
    def page(results, title="shop", path=tmp_path / "new" / "report.html"):
        report = QueryReport(path, title)
        assert list(report.collect(results)) == results
        report.write()
        return Page(path)

    return page


def test_page_shows_each_verdict_and_draws_the_evidence_in_full_size_pixels(page, hit):
    missed = Result("2.jpg", [hit(match=False)], warnings=["the query is grey"], preview=PREVIEW)
    shown = page([Result("1.jpg", [hit()], preview=PREVIEW), missed, Result("3.jpg", error="empty file")])
    text = " ".join(shown.text.split())
    for part in ["1 match, 1 no match, 1 unusable.", "tea · 1.jpg", "No match · 2.jpg", "Unusable: empty file · 3.jpg"]:
        assert part in text
    assert "the query is grey" in text and "1 of 2 pairs matched" in text and "page is full" not in text
    assert shown.values("viewbox")[:2] == ["0 0 200 300", "0 0 40 50"]
    assert shown.values("points")[:3] == [
        "10.2,20.0 110.0,22.0 109.6,220.0 12.0,218.0",  # as a match, which always shows
        "10.2,20.0 110.0,22.0 109.6,220.0 12.0,218.0",
        "1.0,2.0 31.0,2.0 31.0,42.0 1.0,42.0",
    ]
    assert set(shown.values("fill")) == {"#ff0000", "#fa0102"}


def test_heading_names_a_hit_that_matches(page, hit):
    shown = page([Result("1.jpg", [hit(label="jam", match=False), hit()], preview=PREVIEW)])
    assert "tea · 1.jpg" in " ".join(shown.text.split())


def test_page_needs_no_other_file_and_holds_each_picture_once(page, hit):
    shown = page([Result(f"{number}.jpg", [hit(), hit(preview=None)], preview=PREVIEW) for number in range(3)])
    assert not shown.values("src") and not re.search(r"url\(|@import|https?:", shown.source)
    pictures = {f"#{attributes['id']}": attributes["href"] for tag, attributes in shown.elements if tag == "image"}
    asked, stored = (f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in (b"asked", b"stored"))
    assert [pictures.get(link, link) for link in shown.values("href")] == [asked, stored] * 4  # 3 uses, 1 definition


def test_name_stays_text_wherever_it_appears(page, hit, odd_name):
    def named(name):
        found = Result(name, [hit(path=name, label=name)], warnings=[name], preview=PREVIEW)
        return page([found, Result(name, error=name)], title=name)

    plain, odd = named("IN/NAME"), named(odd_name)
    assert odd.structure() == plain.structure()
    whole, last = printable(odd_name), printable(os.path.basename(odd_name))
    assert odd.text == plain.text.replace("IN/NAME", whole).replace("NAME", last)
    assert set(odd.values("title") + odd.values("aria-label")) == {printable(odd_name)}


@pytest.mark.parametrize(("queries", "hits", "cut"), [(2, 2, False), (3, 2, True), (1, 5, True)])
def test_full_page_says_so_and_still_counts_every_query(page, hit, monkeypatch, queries, hits, cut):
    monkeypatch.setattr(html, "MAX_HITS", 4)
    shown = page([Result("q", [hit()] * hits, preview=PREVIEW)] * queries)
    assert len(shown.values("tabindex")) == 4 and f"{queries} match." in shown.text
    assert ("page is full" in shown.text) == cut


def test_only_the_first_queries_show_their_stages(page, hit, monkeypatch):
    monkeypatch.setattr(html, "WITH_STAGES", 2)
    shown = page([Result("q", [hit()], preview=PREVIEW, stages=[Stage("edges", PREVIEW)])] * 3)
    assert shown.values("aria-label").count("edges") == 2 and "The first 2 show" in shown.text


@pytest.mark.parametrize("name", ["photo.png", "labels.csv", "notes", "link.html"])
def test_file_that_is_not_a_page_is_never_overwritten(tmp_path, save, name):
    content = save(tmp_path / "photo.png", 0).read_bytes()
    if name == "link.html":
        (tmp_path / name).symlink_to("photo.png")
    else:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match="exists and is not a web page"):
        QueryReport(tmp_path / name, "shop")
    assert (tmp_path / name).read_bytes() == content


@pytest.mark.parametrize("name", ["report.html", "report"])
def test_earlier_page_is_replaced(tmp_path, page, name):
    page([], title="earlier", path=tmp_path / name)
    assert "earlier" not in page([], title="later", path=tmp_path / name).source


def test_folder_or_unwritable_place_is_refused_before_any_query(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="is a folder"):
        QueryReport(tmp_path, "shop")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # permissions would not stop root
    with pytest.raises(UsageError, match="cannot be written"):
        QueryReport(tmp_path / "report.html", "shop")
