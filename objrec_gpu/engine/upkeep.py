"""What the care of an index needs: its damaged shards, and the methods that rebuild them."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

from objrec_gpu.engine.compose import load_settings
from objrec_gpu.engine.progress import progress_of
from objrec_gpu.engine.settings import Settings
from objrec_gpu.store.manifest import Manifest
from objrec_gpu.store.shards import Shards

if TYPE_CHECKING:
    from objrec_gpu.engine.pipeline import Pipeline

_QUICK_BYTES = 200 << 20  # of shards, which take a tenth of a second to check


def damaged_shards(shards: Shards, manifest: Manifest, thorough: bool, progress: bool = False) -> list[str]:
    """Unless `thorough`, a large index is only searched for shards that are missing or empty."""
    sizes = {shard: shards.size(shard) for shard in sorted(manifest.shards)}
    if not thorough and sum(sizes.values()) > _QUICK_BYTES:
        return [shard for shard, size in sizes.items() if not size]
    pool, damaged = ThreadPoolExecutor(4), []
    try:
        with progress_of(len(sizes), "Checking", progress and thorough, "shards") as advance:
            for shard, is_sound in zip(sizes, pool.map(shards.is_sound, sizes), strict=True):
                damaged += [] if is_sound else [shard]
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return damaged


def pipelines_of(names: Iterable[str], manifest: Manifest, settings: Settings) -> list["Pipeline"]:
    """Of some methods, each set as the index has it."""
    from objrec_gpu.engine.pipeline import Pipeline

    return [Pipeline(replace(settings, method=load_settings([f"method={name}"], manifest).method)) for name in names]
