"""Where tensors live and which kernels work on them."""

import logging
import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import torch

from objrec_gpu.core.errors import UsageError
from objrec_gpu.core.features import Array

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    backend: Literal["reference", "cpu", "cuda"]  # the module of each op that runs
    _lock: AbstractContextManager[Any] = field(default_factory=threading.Lock, compare=False, repr=False)

    @classmethod
    def choose(cls, device: str = "auto", kernels: str = "auto") -> "Runtime":
        chosen = _find_device(device)
        if kernels == "torch" or (chosen.type == "cuda" and not _runs_triton(chosen)):
            return cls(chosen, "reference")
        return cls(chosen, "cuda" if chosen.type == "cuda" else "cpu")

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def turn(self) -> AbstractContextManager[Any]:
        """Held around extraction on the device. All threads decode, but a GPU's memory holds one batch at a time."""
        return self._lock if self.on_gpu else nullcontext()

    def staging(self, *shape: int) -> torch.Tensor:
        """Bytes on the host to be filled in place. On CUDA they are pinned, which saves `tensor`'s copy."""
        return torch.empty(shape, dtype=torch.uint8, device="cpu", pin_memory=self.on_gpu)

    def tensor(self, array: Array) -> torch.Tensor:
        """Put an array on the device: shared on the CPU, through pinned memory without waiting on CUDA."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.on_gpu else tensor


@cache
def _runs_triton(device: torch.device) -> bool:
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # builds with the C compiler and Python's headers, which slim images lack
    except Exception as error:
        log.warning("Using plain torch ops, which are slower, because Triton does not start: %s", error)
        return False
    return torch.cuda.get_device_capability(device) >= (8, 0)


@cache  # says it once
def _find_device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device("cpu")
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        if not gpus:
            log.info("No CUDA device found: using the CPU.")
        return torch.device("cuda:0" if gpus else "cpu")
    number = int(name.partition(":")[2] or 0)
    if number >= gpus:
        raise UsageError(f"device={name}: torch sees {gpus} CUDA devices here. Use device=cpu or device=auto.")
    return torch.device("cuda", number)
