"""The inverted file that holds PLASTIQUE's keys."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from objrec_gpu.core.features import Table, offsets_from
from objrec_gpu.methods.plastique.voting import Postings

BATCHES = st.lists(st.dictionaries(st.sampled_from([0, 3, 4, 9, 2**31 - 1]), st.integers(1, 65535)), max_size=6)


@given(BATCHES)
def test_each_key_lists_the_images_that_hold_it_in_order(images):
    """Each image is a dict from key to weight."""
    rows = np.array([row for image in images for row in sorted(image.items())], int).reshape(-1, 2)
    columns = {"key": rows[:, 0].astype(np.int32), "weight": rows[:, 1].astype(np.uint16)}
    postings = Postings.of(Table(columns, offsets_from([len(image) for image in images])))
    assert postings.keys.tolist() == sorted({key for image in images for key in image})
    for key, start, stop in zip(postings.keys, postings.starts, postings.starts[1:], strict=False):
        listed = list(zip(postings.images[start:stop], postings.weights[start:stop], strict=True))
        assert listed == [(number, image[key]) for number, image in enumerate(images) if key in image]
