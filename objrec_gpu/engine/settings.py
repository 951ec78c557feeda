"""The settings of indexing and querying. Each is a Hydra override."""

import re
from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING

from objrec_gpu.core.errors import UsageError, require_choice, require_range


@dataclass
class ExecutorConfig:
    """Where long jobs run, chosen from conf/executor/. All but the name are for Ray."""

    name: str = "local"  # or ray
    address: str | None = None  # of a running cluster; otherwise RAY_ADDRESS, or else a Ray is started here
    workers: int | None = None  # one for each GPU, or as many as the CPUs allow
    cpus: int | None = None  # for each worker: a GPU's share of its node, or up to 4

    def __post_init__(self) -> None:
        require_choice("executor.name", self.name, ("local", "ray"))
        require_range("executor.workers", self.workers, 1, 100_000)
        require_range("executor.cpus", self.cpus, 1, 1024)
        if self.name == "local" and (self.address or self.workers or self.cpus):
            raise UsageError("The settings under executor. are for Ray. Add executor=ray.")


@dataclass
class Settings:
    method: Any = MISSING  # a MethodConfig, chosen from conf/method/

    device: str = "auto"  # auto, cpu or cuda[:N]
    kernels: str = "auto"  # auto (numba or Triton) or torch (plain tensor ops)
    workers: int | None = None  # threads; one for each core
    batch_size: int | None = None  # images at a time in each thread; 32 on a CPU and 128 on a GPU
    executor: ExecutorConfig = field(default_factory=ExecutorConfig)

    labels: str | None = None  # auto, folder, stem or a CSV file; what the folder had before, else auto
    prune: bool = False  # drop vanished files even if they are more than a tenth of a folder
    wait: bool = False  # for another writer, instead of refusing
    shard_images: int = 2048  # images in one commit
    sieve_from: int = 5000  # images, from which an index gets its candidate stages

    top: int | str = 5  # hits for each query, or "matches"
    group: str = "image"  # or label, for the best view of each label
    box: list[float] | None = None  # x0, y0, x1, y1 around the object in the query
    mask: str | None = None  # a picture of the query's size, white on the object
    search: str = "auto"  # by the index's sieves, if it has them; or exhaustive
    candidates: int = 512  # images that a sieve nominates at first
    cache_mb: int = 2048  # for stored features; a larger index is streamed from disk

    format: str = "table"  # table, jsonl or csv
    report: str | None = None  # an HTML file that shows each query beside its hits

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise UsageError(f"device={self.device} is not known. Use auto, cpu, cuda or cuda:N.")
        if self.executor.name == "ray" and ":" in self.device:
            raise UsageError(f"device={self.device}: Ray gives each worker its GPU. Use device=cuda or device=auto.")
        if self.top != "matches" and (isinstance(self.top, str) or self.top < 1):
            raise UsageError(f"top={self.top} is not valid. Use a whole number from 1, or matches.")
        require_choice("kernels", self.kernels, ("auto", "torch"))
        require_choice("search", self.search, ("auto", "exhaustive"))
        require_choice("group", self.group, ("image", "label"))
        require_choice("format", self.format, ("table", "jsonl", "csv"))
        require_range("workers", self.workers, 1, 1024)
        require_range("batch_size", self.batch_size, 1, 1 << 15)  # with the next: a segment must fit into a block
        require_range("shard_images", self.shard_images, 1, 1 << 15)
        require_range("sieve_from", self.sieve_from, 1, 1 << 40)
        require_range("candidates", self.candidates, 1, 1 << 24)
        require_range("cache_mb", self.cache_mb, 0, 1 << 30)
