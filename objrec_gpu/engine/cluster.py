"""Ray: starting or joining one, and how many workers it has room for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple

from objrec_gpu.core.errors import ObjrecError, UsageError, lacking_extra
from objrec_gpu.engine.settings import ExecutorConfig

_MOST_CPUS = 4  # in a worker without a GPU: more threads mostly wait for the GIL


class Crew(NamedTuple):
    workers: int
    cpus: int  # of each
    gpus: int


def require_ray() -> None:
    if find_spec("ray") is None:
        raise UsageError(lacking_extra("executor=ray", "ray"))


@contextmanager
def on_loopback() -> Iterator[None]:
    """A Ray that starts in here listens on this machine alone, and calls nobody."""
    from unittest.mock import patch

    with (
        patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage reports off, this server asks the metadata services of three clouds.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def connect(config: ExecutorConfig) -> None:
    """A Ray that the caller has set up is used as it is. Otherwise the connection lasts as long as the process."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    if ray.is_initialized():
        return
    quiet: dict[str, Any] = {"logging_level": "ERROR", "log_to_driver": False}
    address = config.address or os.environ.get("RAY_ADDRESS")
    try:
        if address and address != "local":
            ray.init(address, **quiet)
        else:
            with on_loopback():
                ray.init("local", include_dashboard=False, **quiet)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise ObjrecError(f"Ray at {address or 'this machine'} cannot be reached: {error}") from error


def crew_for(nodes: list[dict[str, float]], config: ExecutorConfig, device: str) -> Crew:
    """Given the resources of each node. With GPUs, only they get workers, unless device=cpu."""
    with_gpus = [node for node in nodes if node.get("GPU", 0) >= 1 and device != "cpu"]
    if device.startswith("cuda") and not with_gpus:
        raise UsageError(f"device={device}: Ray has no GPU. Use device=cpu or device=auto.")
    if with_gpus:
        cpus = config.cpus or int(min(node.get("CPU", 0) // node["GPU"] for node in with_gpus))
        room = sum(int(min(node["GPU"], node.get("CPU", 0) // cpus) if cpus else node["GPU"]) for node in with_gpus)
    else:
        cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1] or [0]
        each = sum(cores) // (config.workers or 1)
        cpus = config.cpus or max(1, min(_MOST_CPUS, min(cores) // 2, each))
        room = sum(count // cpus for count in cores)
    if not room and not config.workers:
        raise UsageError(f"Ray has no node with {cpus} CPUs for a worker. If it scales up, set executor.workers.")
    return Crew(config.workers or room, cpus, int(bool(with_gpus)))
