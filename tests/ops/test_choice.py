"""Which back end a GPU gets."""

from types import SimpleNamespace

import pytest
import torch

from objrec_gpu.core import devices


def no_compiler():
    raise RuntimeError("Failed to find C compiler")


@pytest.mark.parametrize(
    ("kernels", "start", "capability", "backend"),
    [
        ("auto", object, (9, 0), "cuda"),
        ("torch", object, (9, 0), "reference"),
        ("auto", object, (6, 1), "reference"),
        ("auto", no_compiler, (9, 0), "reference"),
    ],
)
def test_triton_is_the_default_where_it_can_run(monkeypatch, kernels, start, capability, backend):
    driver = SimpleNamespace(active=SimpleNamespace(get_current_target=start))
    monkeypatch.setattr(pytest.importorskip("triton.runtime"), "driver", driver)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(devices, "_find_device", torch.device)
    monkeypatch.setattr(devices, "_runs_triton", devices._runs_triton.__wrapped__)
    assert devices.Runtime.choose("cuda", kernels).backend == backend
