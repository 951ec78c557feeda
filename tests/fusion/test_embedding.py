"""The embedding, with networks of random weights: they know nothing, but give like pictures like vectors."""

import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from objrec_gpu import Index, ObjrecError, UsageError
from objrec_gpu.methods.embedding import network, whitening
from objrec_gpu.methods.embedding.config import NetworkConfig


def of(model):
    return "method=embedding", f"method.network.model='{model}'"


def test_a_changed_picture_finds_its_original_whatever_is_in_the_batch(index_of, poster, tiny_model):
    pictures = [poster(0), poster(1)[:90], poster(2), poster(3)[:, :30], poster(4)[:1, :1]]
    together, alone = (index_of(pictures, *of(tiny_model), batch_size=size) for size in (8, 1))
    query = (poster(2) * 0.9).astype(np.uint8)
    hits = together.query(query, explain=True).hits
    assert hits[0].label == "2" and hits[0].instances and hits[0].evidence.correspondences
    assert [hit.score for hit in hits] == pytest.approx([hit.score for hit in alone.query(query).hits], abs=1e-3)
    assert "blank" in together.query(np.zeros((50, 50, 3), np.uint8)).error


def test_its_sieve_nominates_a_stored_picture(index_of, poster, tiny_model):
    """Unchanged, since the vector that a random network gives a whole picture follows its brightness."""
    index = index_of([poster(seed) for seed in range(16)], *of(tiny_model), sieve_from=8, candidates=4)
    found = [result.hits[0].label for result in index.query_many([*map(poster, range(0, 16, 3))], top=1)]
    assert index.info()["sieve_bytes"] and found == ["0", "3", "6", "9", "12", "15"]


@pytest.mark.parametrize("kind", ["ViT", "ResNet", "CLIP"])
def test_other_kinds_of_network_serve_too(index_of, poster, tiny_model, tmp_path, kind):
    import transformers

    small = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    settings = {
        "ViT": small,
        "ResNet": {"hidden_sizes": [16, 32, 48, 48], "depths": [1, 1, 1, 1], "embedding_size": 8},
        "CLIP": {"vision_config": small, "text_config": small},
    }[kind]
    torch.manual_seed(0)
    transformers.AutoModel.from_config(getattr(transformers, f"{kind}Config")(**settings)).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text("{}")
    assert (
        index_of([poster(0), poster(1), poster(2)], *of(tmp_path), "method.network.depth=1")
        .query(poster(1))
        .hits[0]
        .label
        == "1"
    )


def test_the_whitening_is_the_one_that_existing_indexes_were_made_with():
    """Other maps need a new name for the extractor, or an old index would silently rank by chance."""
    assert hashlib.sha256(whitening.WEIGHTS.read_bytes()).hexdigest().startswith("523cbf602d9c053b")


def test_the_default_network_is_whitened_and_no_other():
    hub, usual, cpu = pytest.importorskip("huggingface_hub"), NetworkConfig(), torch.device("cpu")
    assert not any(one.mean.any() for one in whitening.projections("another", (384, 384), cpu))
    if not hub.try_to_load_from_cache(usual.model, "model.safetensors"):
        pytest.skip(f"{usual.model} has not been downloaded")
    fingerprint = network.load_network(usual.model, cpu).fingerprint(usual.depth)
    assert all(one.mean.any() for one in whitening.projections(fingerprint, (384, 384), cpu))


def test_a_plain_backdrop_is_left_out_and_the_object_is_located_in_the_whole(index_of, poster, tiny_model):
    page = np.full((400, 500, 3), 255, np.uint8)
    page[100:340, 250:430] = poster(0)
    (found,) = index_of([page], *of(tiny_model)).query(page).hits[0].instances
    assert (np.min(found.in_image, 0) > [240, 90]).all() and (np.max(found.in_image, 0) < [440, 350]).all()


def test_deep_adds_the_embedding_to_the_cues_of_auto(index_of, poster, tiny_model):
    index = index_of([poster(0), poster(1)], "method=deep", f"method.embedding.network.model='{tiny_model}'")
    best = Index.open(index.path, device="cpu").query(poster(1)).hits[0]
    assert best.label == "1" and {"keypoints", "mns", "embedding"} <= best.cues.keys()


def test_without_the_extra_nothing_is_made_and_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"pip install .*\[embedding\]"):
        Index.create(tmp_path / "index", "deep")
    assert not os.listdir(tmp_path)


def test_without_the_network_the_message_says_what_to_do(tmp_path, save, tiny_model):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, "-m", "objrec_gpu", "index", "index", save(tmp_path / "a.png", 0), "method=embedding"]
    failed = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, text=True)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert "method.network.model" in failed.stderr.splitlines()[-1] and not (tmp_path / "index").exists()


def test_a_folder_without_a_model_is_named(index_of, poster, tiny_model, tmp_path):
    with pytest.raises(ObjrecError, match=f"{tmp_path.name} cannot be loaded"):
        index_of([poster(0)], *of(tmp_path))
