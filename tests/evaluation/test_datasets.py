"""Data sets load from each layout, and a bad one says what is wrong."""

import re
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from objrec_gpu import UsageError
from objrec_gpu.engine.compose import load_settings
from objrec_gpu.evaluation.datasets.loading import load_dataset, select
from objrec_gpu.evaluation.metrics import coverage
from objrec_gpu.evaluation.settings import DatasetConfig, ExperimentConfig

HEADER = "path,label,role,angle,lighting,polygon\n"
CLEAN = HEADER + 'm/é.png,Thé,model,0,A,\nq/1.png,Thé,query,-9.5,B,"[[1.5,2],[30,2],[30,40]]"\n'


def load(path=None, **config):
    return load_dataset(DatasetConfig(path and str(path), **config), Path("cache").absolute())


def touch(*paths, size=1):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"x" * size)


def manifest(content):
    touch("set/m/é.png", "set/q/1.png", "set/more.txt")
    Path("set/list.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return load("set/list.csv")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("Thé", "Thé \0", 1).replace(",B,", ",\x7fB\x1a,"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("/", "\\").replace("query", "Queries").replace(",B,", ",b,").replace(",A,", ",A,N/A"),
        "Trial 4\n\n" + CLEAN.replace("-9.5", "350.5°") + ",,,,,\n",
        "Path;Label;Role;Angle;Lighting;Polygon\nm/é.png;Thé;model;0;A;\n"
        'q/1.png;Thé;query;\N{MINUS SIGN}9,5;B;"1,5 2; 30 2; 30 40"\n',
        "role\tpath\tlabel\tnotes\tpolygon\tangle\tlighting\nmodel\tm/é.png\tThé\t\t\t0\tA\n"
        "query\tq/1.png\tThé\tblurred\t1.5,2 30,2 30,40\t'-9.5\tB\n".encode("utf-16"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(content):
    dataset = manifest(content)
    assert dataset.stored == [(str(Path("set/m/é.png").resolve()), "Thé", "models", 0, "A", None)]
    assert [query[1:] for query in dataset.queries] == [("Thé", "queries", -9.5, "B", [(1.5, 2), (30, 2), (30, 40)])]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("q/2.png,a,query", "there is no file q/2.png"),
        ("q/1.png,,query", "the label is empty"),
        ("q/1.png,\0,query", "the label is empty"),
        ("q/1.png,a,qeury", "the role is qeury"),
        ("q/1.png,a,query,left", "the angle is left"),
        ("q/1.png,a,query,720", "the angle is 720"),
        ("q/1.png,a,query,,,1 2 3 4", "the polygon"),
        ("q/1.png,a,query,1°30'", "the angle is 1°30'"),
        ('q/1.png,a,query,,,"[[0,0,1],[9,0,1],[9,9,1],[0,9,1]]"', "the polygon"),
        ('q/1.png,a,query,,,"[[[0,0],[9,0],[9,9]],[[20,0],[29,0],[29,9]]]"', "the polygon"),
        ('q/1.png,a,query,,,"0 0; 1,200 0; 1,200 900"', "the polygon"),
        ('q/1.png,a,query,,,"0.1,0.1 0.9,0.1 0.9,0.8"', "no larger than a pixel"),
        ("more.txt,a,query", "more.txt is a list"),
        ("m/é.png,b,query", "row 2 says something else"),
        ("q/1.png,a,query,,,0,0 9,0 9,9", "more cells"),
        ("m/é.png,b,model", "row 2 says something else"),
    ],
)
def test_a_bad_row_is_named(row, cause):
    with pytest.raises(UsageError, match=f"list.csv, row 4: .*{cause}"):
        manifest(f"{HEADER}m/é.png,a,model\n\n{row}\n")


SPELLINGS = [  # of a point, between points, around all, and of a decimal point
    ("[{}, {}]", ", ", "[{}]", "."),
    ("({};{})", " ", "{}", ","),
    ("[ {}  {}]", "\n ", "[{}]", "."),
    ("{},{}", " ", "'{}", "."),
    ("{} {}", ", ", "(({}))", "."),
    ("{} {}", "; ", "{};", ","),
    ("{},{}", ",", "[[{}]]", "."),
    ("{}, {}", " ", "{}", "."),
    ("[[{}, {}]]", ", ", "[{}]", "."),
]
IN_ONE_FOLDER = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
COORDINATES = st.integers(-400, 16_000).map(lambda quarters: quarters / 4)


def query_with(angle="", polygon=""):
    return manifest(f'{HEADER}m/é.png,a,model\nq/1.png,a,query,"{angle}",,"{polygon}"\n').queries[0]


@IN_ONE_FOLDER
@given(st.lists(st.tuples(COORDINATES, COORDINATES), max_size=5), st.sampled_from(SPELLINGS))
def test_a_polygon_reads_the_same_in_every_spelling_and_is_refused_without_one_number(more, spelling):
    point, between, whole, decimal = spelling
    points = [(0, 0), (9.5, 0), (9.5, 9), *more]
    written = [point.format(*(f"{value:g}".replace(".", decimal) for value in one)) for one in points]
    assert query_with(polygon=whole.format(between.join(written))).polygon == points
    with pytest.raises(UsageError, match="row 3: the polygon"):
        query_with(polygon=whole.format(between.join([*written, point.format(7, "")])))


@IN_ONE_FOLDER
@given(*[st.lists(st.sampled_from([*"0 9,.;-'()[]e_°", "35", "1e308", "nan", "0,0 9,0 9,9 "])).map("".join)] * 2)
def test_any_cell_is_refused_or_can_be_scored(angle, polygon):
    with suppress(UsageError):
        assert -180 < (query_with(angle=angle).angle or 0) <= 180
    with suppress(UsageError):
        truth = query_with(polygon=polygon).polygon
        assert truth is None or 0 <= coverage([[(0, 0), (5, 0), (5, 5)]], truth).overlap <= 1


def test_folders_name_roles_in_any_case_and_may_hold_tar_files(objrec, shop):
    Path("set/Models").mkdir(parents=True)
    Path("set/Queries").symlink_to(shop / "queries")
    with tarfile.open("set/Models/all.tar", "w") as archive:
        archive.add(shop / "models", ".")
    (packed,), (plain,) = (objrec("eval", folder, "method=histogram")[0] for folder in ("set", shop))
    assert (packed["stored"], packed["map"]) == (16, plain["map"])


@pytest.mark.parametrize(("path", "config"), [(".", {"seed": 1}), ("solids", {"objects": 3})])
def test_a_setting_that_would_change_nothing_is_refused(path, config):
    with pytest.raises(UsageError, match="is for `rendered`"):
        load(path, **config)


def test_coil_loads_as_downloaded_with_angles_from_the_front():
    touch(*(f"download/coil-100/obj{number}__{angle}.png" for number in (1, 10) for angle in (0, 5, 180, 350)))
    touch("download/coil-100/convertGroupppm2png.pl", "download/coil-100/obj1__0.ppm")
    dataset = load("download")
    assert sorted(sample.label for sample in dataset.stored) == ["obj1", "obj10"]
    assert sorted(sample.angle for sample in dataset.queries if sample.label == "obj1") == [-10, 5, 180]


def test_ukbench_loads_as_downloaded_in_groups_of_four_without_thumbnails():
    for folder, size in (("full", 9), ("thumbnails", 1)):
        touch(*(f"ukbench/{folder}/ukbench{number:05}.jpg" for number in range(8)), size=size)
    dataset = load("ukbench")
    assert dataset.stored == dataset.queries
    assert [sample.label for sample in dataset.stored] == ["object0"] * 4 + ["object1"] * 4
    assert {Path(sample.path).parent.name for sample in dataset.stored} == {"full"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [(["models/a/1.png"], "has no queries"), (["queries/a/1.png"], "has no models"), (["1.png"], "is no data set")],
)
def test_a_folder_that_is_no_data_set_is_refused(files, cause):
    touch(*(f"set/{file}" for file in files))
    with pytest.raises(UsageError, match=cause):
        load("set")


def test_the_second_experiment_keeps_the_papers_24_boxes():
    touch(*(f"coil/obj{number}__{angle}.png" for number in range(1, 48) for angle in (0, 9)))
    dataset = select(load("coil"), load_settings(["experiment=soil_2"], config="eval").experiment)
    assert {int(sample.label[3:]) for sample in dataset.queries} == {*range(1, 20), 24, 25, 27, 28, 29}


def test_withheld_objects_leave_the_index_and_keep_their_queries(shop):
    dataset = select(load(shop), ExperimentConfig(withheld=0.25))
    assert len(dataset.withheld) == 2 and len(dataset.stored) == 12 and len(dataset.queries) == 24
    assert not dataset.withheld & {sample.label for sample in dataset.stored}


@pytest.mark.parametrize(
    ("name", "cause"), [("lighting", "leaves no queries"), ("localisation", "its polygon"), ("soil_1", "its angle")]
)
def test_an_experiment_refuses_a_set_that_cannot_answer_it(shop, name, cause):
    with pytest.raises(UsageError, match=cause):
        select(load(shop), load_settings([f"experiment={name}"], config="eval").experiment)


def test_the_rendered_set_has_the_geometry_of_soil_47_and_says_that_it_is_not(save):
    save(Path("faces/1.png"), 1)
    dataset = load("rendered", objects=1, faces="faces")
    assert re.search("not SOIL-47", dataset.note)
    assert [(Image.open(one.path).size, one.angle, one.lighting) for one in dataset.stored] == [((720, 576), 0, "A")]
    views = {(query.angle, query.lighting) for query in dataset.queries}
    assert views == {(9 * step, lighting) for step in range(-10, 11) if step for lighting in "AB"}
    assert all(Image.open(query.path).size == (360, 288) and len(query.polygon) >= 4 for query in dataset.queries)
