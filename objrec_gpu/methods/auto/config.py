"""Settings of the fusion: which cues join the keypoints, and the settings of each."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from objrec_gpu.core.errors import require_choice
from objrec_gpu.methods.arg.config import Config as ArgConfig
from objrec_gpu.methods.contract import Method, MethodConfig
from objrec_gpu.methods.embedding.config import Config as EmbeddingConfig
from objrec_gpu.methods.histogram.config import Config as HistogramConfig
from objrec_gpu.methods.keypoints.config import Config as KeypointsConfig
from objrec_gpu.methods.mns.config import Config as MnsConfig
from objrec_gpu.methods.plastique.config import Config as PlastiqueConfig

if TYPE_CHECKING:
    from objrec_gpu.core.devices import Runtime
    from objrec_gpu.images.picture import Picture

CUES = ("mns", "histogram", "embedding", "arg", "plastique")


@dataclass
class Config(KeypointsConfig):
    cues: list[str] = field(default_factory=lambda: ["mns", "histogram"])
    mns: MnsConfig = field(default_factory=MnsConfig)
    histogram: HistogramConfig = field(default_factory=HistogramConfig)
    embedding: EmbeddingConfig = field(default_factory=EmbeddingConfig)
    arg: ArgConfig = field(default_factory=ArgConfig)
    plastique: PlastiqueConfig = field(default_factory=PlastiqueConfig)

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

    def takes_for_drawing(self, picture: "Picture") -> bool:
        from objrec_gpu.methods.plastique.drawings import is_drawing

        return is_drawing(picture)

    def for_sketches(self, shapes: MethodConfig) -> MethodConfig:
        if "embedding" not in self.cues or not isinstance(shapes, PlastiqueConfig):
            return shapes
        return SketchConfig(self.name, shapes, self.embedding)


@dataclass
class SketchConfig(MethodConfig):
    """What answers a sketch where the embedding is a cue."""

    plastique: PlastiqueConfig = field(default_factory=PlastiqueConfig)
    embedding: EmbeddingConfig = field(default_factory=EmbeddingConfig)

    def extraction(self) -> dict[str, str]:
        return _nested_extraction(self, ["plastique", "embedding"])

    def build(self, runtime: "Runtime") -> Method[Any, Any]:
        from objrec_gpu.methods.auto.sketches import SketchFusion

        return SketchFusion(self, runtime)


def _nested_extraction(config: MethodConfig, cues: list[str]) -> dict[str, str]:
    return {name: f"{cue}.{key}" for cue in cues for name, key in getattr(config, cue).extraction().items()}
