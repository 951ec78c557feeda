"""The inverted file that holds PLASTIQUE's keys."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from objrec_gpu.core.features import InvertedTable, Table, concatenate, offsets_from, take
from objrec_gpu.store.manifest import SHARDS
from objrec_gpu.store.shards import Shards

BATCHES = st.lists(st.dictionaries(st.sampled_from([0, 3, 4, 9, 2**31 - 1]), st.integers(1, 65535)), max_size=6)


def inverted(images):
    """Each image is a dict from key to weight."""
    rows = np.array([row for image in images for row in sorted(image.items())], int).reshape(-1, 2)
    columns = {"key": rows[:, 0].astype(np.int32), "weight": rows[:, 1].astype(np.uint16)}
    return InvertedTable.of(Table(columns, offsets_from([len(image) for image in images])))


def contents(table):
    columns = {name: (values.dtype, values.tolist()) for name, values in table.columns.items()}
    return type(table), columns, table.offsets.tolist()


@given(BATCHES)
def test_each_key_lists_the_images_that_hold_it_in_order(images):
    table = inverted(images)
    assert table["key"].tolist() == sorted({key for image in images for key in image})
    for key, start, stop in zip(table["key"], table["start"], table["start"][1:], strict=False):
        listed = list(zip(table["image"][start:stop], table["weight"][start:stop], strict=True))
        assert listed == [(number, image[key]) for number, image in enumerate(images) if key in image]


@given(BATCHES)
def test_by_image_gives_back_what_was_inverted(images):
    table = inverted(images).by_image()
    found = [dict(zip(table.of_image(i, "key"), table.of_image(i, "weight"), strict=True)) for i in range(len(table))]
    assert found == images


@given(BATCHES, st.lists(st.integers(0, 5)))
def test_take_equals_inverting_those_images(images, numbers):
    numbers = [number for number in numbers if number < len(images)]
    taken = take({"postings": inverted(images)}, np.array(numbers, int))["postings"]
    assert contents(taken) == contents(inverted([images[number] for number in numbers]))


@given(BATCHES, BATCHES)
def test_concatenate_equals_inverting_all_at_once(first, second):
    joined = concatenate([{"postings": inverted(first)}, {"postings": inverted(second)}])["postings"]
    assert contents(joined) == contents(inverted(first + second))


@pytest.mark.parametrize("images", [[], [{}], [{3: 7, 9: 1}, {}, {3: 2}]], ids=["no image", "no key", "some"])
def test_shard_keeps_it_inverted_and_an_ordinary_table_ordinary(tmp_path, images):
    (tmp_path / SHARDS).mkdir()
    shards, features = Shards(tmp_path), {"postings": inverted(images), "plain": inverted(images).by_image()}
    read = shards.read(shards.write("shapes", features))
    assert all(contents(read[name]) == contents(table) for name, table in features.items())
