"""The Triton kernels compile for an H100. The interpreter accepts much that the compiler does not."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

KERNELS = {"_find_modes", "_peel", "_gain_bounds", "_stable_matches", "_count_links"}
SPILL_BYTES = 16  # ptxas may give up a word or two to fit one more warp; a tile too large spills hundreds


def test_every_kernel_compiles_for_an_h100_and_fits_its_registers(tmp_path):
    triton = pytest.importorskip("triton", reason="triton is not installed")
    environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    compiled = subprocess.run([sys.executable, __file__], env=environment, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr

    binaries = list(tmp_path.rglob("*.cubin"))
    assert {binary.stem for binary in binaries} == KERNELS
    for binary in binaries:
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary], text=True)
        assert int(re.search(r"STACK:(\d+)", usage)[1]) <= SPILL_BYTES, usage


def compile_instead_of_launching():
    """Stand in for the driver, so that each launch is specialised and compiled just as on a GPU."""
    import triton
    from triton.backends.compiler import GPUTarget

    h100 = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
    )
    triton.runtime.driver.set_active(h100)
    launch = triton.JITFunction.run
    triton.JITFunction.run = lambda *arguments, **options: launch(*arguments, **{**options, "warmup": True})


def call_every_op(side, features, locations, number):
    """`number` is every other integer setting. Triton turns a 1 into a constant, so that compiles differently."""
    from objrec_gpu.ops.clusters.cuda import cluster_pairs
    from objrec_gpu.ops.links.cuda import shared_links
    from objrec_gpu.ops.matching.cuda import gain_bounds, stable_matches
    from objrec_gpu.ops.matching.reference import Codes
    from objrec_gpu.ops.windows.cuda import window_modes
    from objrec_gpu.ops.windows.reference import Windows

    zeros, indices = torch.zeros, torch.arange(2)
    window_modes(Windows(zeros(1, 4).byte(), indices, indices, side, torch.arange(side**2)), *[number] * 4)
    cluster_pairs(zeros(1, 6).byte(), zeros(1).int(), indices, number, number)
    codes = Codes(zeros(1, 6, features).short(), zeros(1, features).int())
    gain_bounds(codes, codes, indices.int())
    stable_matches(codes, codes, indices)
    places = zeros(1, features, locations, 2).byte()
    shared_links(places, places, zeros(1, features).bool(), number)


if __name__ == "__main__":
    compile_instead_of_launching()
    call_every_op(side=2, features=1, locations=1, number=1)
    call_every_op(side=8, features=160, locations=3, number=5)
    call_every_op(side=11, features=1024, locations=16, number=16)
