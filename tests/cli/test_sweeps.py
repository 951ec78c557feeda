"""-m on `index` and `query`."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

RICE = "photos/rice.png"


def test_an_index_sweep_extracts_each_feature_set_once_and_survives_a_failing_job(objrec, photos):
    call = "index", "shop", "photos", "method=mns", "method.signature.max_pairs=20,0,30", "-m", "format=jsonl"
    for work in ([(3, 0), (0, 3)], [(0, 0), (0, 0)]):
        code, out, err = objrec(*call)
        assert [(job["added"], job["completed"]) for job in map(json.loads, out.splitlines())] == work
        assert code == 1 and re.search(r"Job 1 \(.*max_pairs=0.*out of range", err) and "1 of 3 jobs failed" in err
    assert objrec("query", "shop", RICE, "method.signature.max_pairs=30").code == 0


@pytest.mark.parametrize("format", ["table", "jsonl", "csv"])
def test_a_query_sweep_prints_each_jobs_results_with_its_overrides(objrec, shop, format):
    code, out, err = objrec("query", "shop", RICE, "-m", "method.invariant=7d,5d,8d,4d", "top=1", f"format={format}")
    if format == "table":
        tags = re.findall(r"-> .*\((.*)\)", out)
    else:
        rows = csv.DictReader(io.StringIO(out)) if format == "csv" else map(json.loads, out.splitlines())
        tags = [row["overrides"] for row in rows]
    assert [re.search(r"invariant=(\w+)", tag)[1] for tag in tags] == ["5d", "4d"]
    assert code == 1 and re.findall(r"error: Job (\d)", err) == ["0", "2"]


def test_each_job_of_a_sweep_writes_its_own_report(objrec, shop):
    assert objrec("query", "shop", RICE, "-m", "top=1,3", "report=r.html").code == 0
    assert ["tea" in Path(f"r-{job}.html").read_text("utf-8").split("</style>")[-1] for job in (0, 1)] == [False, True]


def test_a_mistyped_key_stops_a_sweep_before_any_work(objrec, photos):
    code, _, err = objrec("index", "shop", "photos", "-m", "method=mns,mns_published", "method.invariatn=5d,4d")
    assert code == 2 and "Did you mean invariant" in err
    assert not Path("shop").exists()
