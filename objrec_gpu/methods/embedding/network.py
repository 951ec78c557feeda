"""Loading a vision network, and reading it in one way whatever its kind."""

import inspect
import logging
import threading
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import cachetools
import torch
from torch import Tensor

from objrec_gpu.core.errors import ObjrecError, UsageError, lacking_extra

log = logging.getLogger(__name__)

_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_CONVOLUTION_PATCH = 20  # pixels; for a network that has no patches of its own


@dataclass(frozen=True)
class Network:
    module: Any
    options: dict[str, bool]  # of its call
    patch: int  # side, in pixels
    mean: Tensor  # (3, 1, 1), from 0 to 255
    deviation: Tensor
    digest: str  # a sum of weights, which tells it from other networks whatever its folder and the order of its layers

    def fingerprint(self, depth: float) -> str:
        """Of the tokens that it gives."""
        return f"{self.digest}-{depth}"

    def __call__(self, pixels: Tensor, depth: float) -> tuple[Tensor, Tensor]:
        """From (B, H, W, 3) uint8 to a (B, D) vector for each picture and a (B, h, w, C) grid for its patches."""
        normalised = ((pixels.permute(0, 3, 1, 2) - self.mean) / self.deviation).to(self.module.dtype)
        output = self.module(pixel_values=normalised, output_hidden_states=True, **self.options)
        last, inner = output.last_hidden_state, output.hidden_states[round(depth * (len(output.hidden_states) - 1))]
        if inner.ndim == 4:  # convolutions
            return last.mean((2, 3)).float(), inner.permute(0, 2, 3, 1).float()
        rows, columns = pixels.shape[1] // self.patch, pixels.shape[2] // self.patch
        has_class_token = last.shape[1] > rows * columns
        # The final normalisation evens out the few channels that would otherwise outweigh all others.
        inner = getattr(self.module, "layernorm", torch.nn.Identity())(inner[:, -rows * columns :])
        return (last[:, 0] if has_class_token else last.mean(1)).float(), inner.unflatten(1, (rows, columns)).float()


def require_extra() -> None:
    if not find_spec("transformers"):
        raise UsageError(lacking_extra("Unlike method=auto, the embedding", "embedding"))


@cachetools.cached(cachetools.LRUCache(2), condition=threading.Condition())
def load_network(model: str, device: torch.device) -> Network:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        module, settings = _from_pretrained(transformers, model, local_files_only=True)  # no waiting for the hub
    except (OSError, ValueError):
        log.warning("Fetching the model %s. It is kept on disk for later runs.", model)
        try:
            module, settings = _from_pretrained(transformers, model, local_files_only=False)
        except Exception as error:  # the hub's clients raise anything
            raise ObjrecError(
                f"The model {model} cannot be loaded: {_first_line(error.__cause__ or error)}. Check "
                "its name and the network. Without a network, copy the model's folder here and name that in "
                "method.network.model (method.embedding.network.model for deep), or use method=auto."
            ) from error
    module = getattr(module, "vision_model", module)  # of one that also reads text
    parameters = inspect.signature(module.forward).parameters
    if "pixel_values" not in parameters:
        raise UsageError(f"The model {model} does not take images. Name a vision model.")
    digest = f"{sum(one.detach().double().abs().sum() for one in module.parameters() if one.ndim == 1):.6g}"
    module = module.to(device, _quickest_type(device)).eval()
    mean, deviation = (
        255 * torch.tensor(settings.get(key, default), device=device)[:, None, None]
        for key, default in _IMAGENET.items()
    )
    options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in parameters else {}
    return Network(module, options, getattr(module.config, "patch_size", _CONVOLUTION_PATCH), mean, deviation, digest)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _quickest_type(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def _from_pretrained(transformers: Any, model: str, local_files_only: bool) -> tuple[Any, dict[str, Any]]:
    module = transformers.AutoModel.from_pretrained(model, local_files_only=local_files_only, trust_remote_code=False)
    processor = transformers.ImageProcessingMixin
    return module, processor.get_image_processor_dict(model, local_files_only=local_files_only)[0]
