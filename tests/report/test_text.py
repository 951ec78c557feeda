"""Tables, JSON lines and CSV."""

import csv
import io
import json
import math
from dataclasses import replace

import pytest

from objrec_gpu.core.results import Result
from objrec_gpu.report.text import aligned, printable, write_csv, write_jsonl, write_results


class Terminal(io.StringIO):
    def isatty(self):
        return True


def written(results, format, out=io.StringIO, **extra):
    stream = out(newline="")
    write_results(results, format, stream, extra)
    return stream.getvalue()


def rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture
def results(hit):
    other = hit(path="m/jam.jpg", label="jam", score=0.125, match=False, confidence=0.01, instances=[])
    return [
        Result("q/1.jpg", [hit(), other]),
        Result("q/2.jpg", [other], warnings=["the query is grey"]),
        Result("q/3.jpg", error="empty file"),
    ]


def test_table_gives_a_verdict_and_the_ranking_for_each_query(results):
    assert written(results, "table").splitlines() == [
        "q/1.jpg -> tea",
        "  #  label  score  confidence  match  box in query   path",
        "  1  tea    0.750  0.99        yes    10,20,110,220  m/tea/front.jpg",
        "  2  jam    0.125  0.01        no     -              m/jam.jpg",
        "",
        "q/2.jpg -> no match",
        "  warning: the query is grey",
        "  #  label  score  confidence  match  box in query  path",
        "  1  jam    0.125  0.01        no     -             m/jam.jpg",
        "",
        "q/3.jpg -> unusable: empty file",
        "",
    ]


def test_verdict_names_a_hit_that_matches(hit):
    assert written([Result("q", [hit(label="jam", match=False), hit()])], "table").startswith("q -> tea\n")


def test_jsonl_has_one_line_for_each_query(results):
    first, second, third = map(json.loads, written(results, "jsonl").splitlines())
    assert (first["match"], first["error"], second["match"]) == (True, None, False)
    assert first["hits"][0] == {
        "path": "m/tea/front.jpg",
        "label": "tea",
        "score": 0.75,
        "match": True,
        "confidence": 0.99,
        "cues": {},
        "probability": pytest.approx(99 / (1 + 99 + 1 / 99), abs=1e-6),  # its odds among those of none and of jam
        "instances": [
            {
                "in_query": [[10.2, 20], [110, 22], [109.6, 220], [12, 218]],
                "in_image": [[1, 2], [31, 2], [31, 42], [1, 42]],
            }
        ],
    }
    assert first["hits"][1]["instances"] == []
    assert (third["query"], third["match"], third["error"], third["hits"]) == ("q/3.jpg", False, "empty file", [])


def test_csv_has_a_row_for_each_hit_and_for_each_query_without_any(results):
    assert written(results, "csv").splitlines() == [
        "query,rank,path,label,score,match,confidence,"
        "query_x0,query_y0,query_x1,query_y1,image_x0,image_y0,image_x1,image_y1,error",
        "q/1.jpg,1,m/tea/front.jpg,tea,0.75,true,0.99,10,20,110,220,1,2,31,42,",
        "q/1.jpg,2,m/jam.jpg,jam,0.125,false,0.01,,,,,,,,,",
        "q/2.jpg,1,m/jam.jpg,jam,0.125,false,0.01,,,,,,,,,",
        "q/3.jpg,,,,,false,,,,,,,,,,empty file",
    ]


@pytest.mark.parametrize(("format", "count"), [("table", 3), ("jsonl", 3), ("csv", 4)])
def test_overrides_of_a_sweep_are_on_every_record(results, format, count):
    assert written(results, format, overrides="top=9").count("top=9") == count


@pytest.mark.parametrize("format", ["table", "jsonl", "csv"])
def test_result_is_written_before_the_next_is_asked_for(results, format):
    def fail_after_one():
        yield results[0]
        raise KeyError

    with pytest.raises(KeyError):
        write_results(fail_after_one(), format, out := io.StringIO(), {})
    assert "m/jam.jpg" in out.getvalue()


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1"])
def test_formula_is_text_in_csv_while_numbers_stay_numbers_and_json_keeps_the_name(hit, name):
    results = [Result(name, [hit(path=name, label=name, score=-0.5)]), Result("q", error=name)]
    row, failed = rows(written(results, "csv", overrides=name))
    assert {row["query"], row["path"], row["label"], row["overrides"], failed["error"]} == {f"'{name}"}
    assert row["score"] == "-0.5"
    assert json.loads(written(results[:1], "jsonl"))["hits"][0]["label"] == name


def test_files_keep_the_exact_name(hit, odd_name):
    results = [Result(odd_name, [hit(path=odd_name, label=odd_name)])]
    (row,), (line,) = rows(written(results, "csv")), written(results, "jsonl").encode().splitlines()
    assert row["query"] == row["path"] == row["label"] == odd_name
    assert json.loads(line)["query"] == json.loads(line)["hits"][0]["path"] == odd_name


@pytest.mark.parametrize("format", ["table", "jsonl", "csv"])
def test_name_cannot_steer_the_terminal_or_add_a_line(hit, format, odd_name):
    def lines(name):
        results = [Result(name, [hit(path=name, label=name)], warnings=[name]), Result(name, error=name)]
        return written(results, format, Terminal, overrides=name).splitlines()

    assert len(lines(odd_name)) == len(lines("plain"))
    assert not set("".join(lines(odd_name))) & set("\x1b\a\x9b\t\u202e\udce9")


def test_only_unprintable_characters_are_spelled_out():
    assert printable("thé\x1b[0m\n茶\xa0👩\u200d🔬\udce9") == "thé\\x1b[0m\\n茶\xa0👩\u200d🔬\\udce9"


def test_columns_line_up_after_wide_combining_and_escaped_characters():
    names = ["绿茶", "the\u0301", "a\n", "water"]
    assert aligned([[name, "|"] for name in names]) == ["绿茶   |", "the\u0301    |", "a\\n    |", "water  |"]


@pytest.mark.parametrize("number", [math.nan, math.inf, -math.inf])
def test_number_that_is_not_finite_is_null_in_json_and_empty_in_csv(hit, number):
    (found,) = json.loads(written([Result("q", [hit(score=number, confidence=number)])], "jsonl"))["hits"]
    assert found["score"] is None and found["confidence"] is None
    write_jsonl([{"map": number, "curve": {"precision": (0.5, number)}}], out := io.StringIO())
    assert out.getvalue() == '{"map": null, "curve": {"precision": [0.5, null]}}\n'
    write_csv([{"map": number, "rank1": 0.5}], ["map", "rank1"], out := io.StringIO())
    assert rows(out.getvalue()) == [{"map": "", "rank1": "0.5"}]


def test_every_match_is_named_and_every_copy_shows(hit):
    tea = hit()
    shelf = Result("shelf.jpg", [replace(tea, instances=tea.instances * 3), replace(tea, label="jam"), tea])
    title, _, first, *_ = written([shelf], "table").splitlines()
    assert title == "shelf.jpg -> tea, jam" and " +2 " in first
    assert [row["rank"] for row in csv.DictReader(io.StringIO(written([shelf], "csv")))] == list("11123")
