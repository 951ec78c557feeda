"""Back ends of the ops, and the plain statement of peeling that two of them share."""

from dataclasses import is_dataclass, replace

import pytest
import torch

from objrec_gpu.core.devices import Runtime
from objrec_gpu.ops.dispatch import kernel


@pytest.fixture(scope="session", params=["reference", "numba", "triton", "reference-on-cuda"])
def runtime(request):
    """Each back end in turn. Without a GPU, Triton runs in its interpreter."""
    cpu, gpu = torch.device("cpu"), torch.device("cuda") if torch.cuda.is_available() else None
    if request.param == "triton":
        pytest.importorskip("triton", reason="triton is not installed")
        return Runtime(gpu or cpu, "cuda")
    if request.param == "reference-on-cuda":
        return Runtime(gpu or pytest.skip("no CUDA device"), "reference")
    return Runtime(cpu, "cpu" if request.param == "numba" else "reference")


@pytest.fixture(scope="session")
def run(runtime):
    """Call an op on the back end, with arguments and results on the CPU."""

    def call(op, *arguments):
        return _moved(kernel(op, runtime)(*_moved(arguments, runtime.device)), "cpu")

    return call


def _moved(value, device):
    if isinstance(value, tuple):
        return tuple(_moved(part, device) for part in value)
    if is_dataclass(value):
        return replace(value, **{name: _moved(part, device) for name, part in vars(value).items()})
    return value.to(device) if isinstance(value, torch.Tensor) else value


@pytest.fixture
def random():
    """Draw seeded integers from low to high, both included."""
    generator = torch.Generator().manual_seed(0)
    return lambda low, high, *shape: torch.randint(low, high + 1, shape, generator=generator)


@pytest.fixture(scope="session")
def plain_peel():
    """Sparse mean shift on lists. Yields each seed's centre, its mass and the indices that it claims."""

    def peel(points, weights, radius, steps, seeds):
        free = [i for i, weight in enumerate(weights) if weight]
        for _ in range(seeds):
            if not free:
                return
            centre = points[free[0]]
            for _ in range(steps):
                near = {
                    i for i in free if sum((a - b) ** 2 for a, b in zip(points[i], centre, strict=True)) <= radius**2
                }
                mass = sum(weights[i] for i in near)
                totals = [sum(weights[i] * points[i][axis] for i in near) for axis in range(len(centre))]
                centre = [(2 * total + mass) // max(1, 2 * mass) for total in totals]
            yield centre, mass, near
            free = [i for i in free if i not in near]

    return peel
