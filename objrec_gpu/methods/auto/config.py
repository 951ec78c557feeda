"""Settings of the fusion: which cues join the keypoints, and the settings of each."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from objrec_gpu.core.errors import require_choice
from objrec_gpu.methods.arg import config as arg
from objrec_gpu.methods.contract import Method, MethodConfig
from objrec_gpu.methods.embedding import config as embedding
from objrec_gpu.methods.histogram import config as histogram
from objrec_gpu.methods.keypoints import config as keypoints
from objrec_gpu.methods.mns import config as mns
from objrec_gpu.methods.plastique import config as plastique

if TYPE_CHECKING:
    from objrec_gpu.core.devices import Runtime

CUES = ("mns", "histogram", "embedding", "arg", "plastique")
# A field of a cue's name would hide its module in the class below.
_Mns, _Histogram, _Embedding = mns.Config, histogram.Config, embedding.Config
_Arg, _Plastique = arg.Config, plastique.Config


@dataclass
class Config(keypoints.Config):
    cues: list[str] = field(default_factory=lambda: ["mns", "histogram"])
    mns: _Mns = field(default_factory=_Mns)
    histogram: _Histogram = field(default_factory=_Histogram)
    embedding: _Embedding = field(default_factory=_Embedding)
    arg: _Arg = field(default_factory=_Arg)
    plastique: _Plastique = field(default_factory=_Plastique)

    def __post_init__(self) -> None:
        super().__post_init__()
        for cue in self.cues:
            require_choice("method.cues", cue, CUES)

    def extraction(self) -> dict[str, str]:
        return super().extraction() | _nested_extraction(self, self.cues)

    def build(self, runtime: "Runtime") -> Method[Any, Any]:
        from objrec_gpu.methods.auto.method import Cascade

        return Cascade(self, {cue: getattr(self, cue).build(runtime) for cue in CUES if cue in self.cues}, runtime)

    def sketch_method(self) -> str:
        return "plastique"

    def for_sketches(self, shapes: MethodConfig) -> MethodConfig:
        if "embedding" not in self.cues or not isinstance(shapes, _Plastique):
            return shapes
        return SketchConfig(self.name, replace(shapes), self.embedding)


@dataclass
class SketchConfig(MethodConfig):
    """What answers a sketch where the embedding is a cue."""

    plastique: _Plastique = field(default_factory=_Plastique)
    embedding: _Embedding = field(default_factory=_Embedding)

    def extraction(self) -> dict[str, str]:
        return _nested_extraction(self, ["plastique", "embedding"])

    def build(self, runtime: "Runtime") -> Method[Any, Any]:
        from objrec_gpu.methods.auto.sketches import SketchFusion

        return SketchFusion(self, runtime)


def _nested_extraction(config: MethodConfig, cues: list[str]) -> dict[str, str]:
    return {name: f"{cue}.{key}" for cue in cues for name, key in getattr(config, cue).extraction().items()}
