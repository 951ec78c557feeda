"""The settings of `objrec eval`, beyond those of indexing and querying."""

from dataclasses import dataclass, field

from objrec_gpu.core.errors import require_choice, require_range
from objrec_gpu.engine.compose import register_schema
from objrec_gpu.engine.settings import Settings
from objrec_gpu.evaluation.tables import OBJECTIVES, PLOT_FORMATS

RENDERED_SETS = ("rendered", "solids")  # each is a layout, and a word that may stand for SET
LAYOUTS = ("auto", "folders", "manifest", "coil", "ukbench", *RENDERED_SETS)


@dataclass
class DatasetConfig:
    path: str | None = None  # SET on the command line
    layout: str = "auto"
    # For `rendered` only:
    objects: int = 47
    faces: str | None = None  # a folder of pictures to print on the objects; generated otherwise
    # For `rendered` and `solids`:
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("dataset.layout", self.layout, LAYOUTS)
        require_range("dataset.objects", self.objects, 1, 10_000)
        require_range("dataset.seed", self.seed, 0, 2**32)


@dataclass
class ExperimentConfig:
    """Which part of a data set is used. Every figure that the part allows is then computed."""

    name: str = ""  # of its YAML file
    objects: list[int] | None = None  # keep the labels that end in one of these numbers
    model_lighting: str | None = None
    query_lighting: str | None = None
    max_angle: float | None = None  # keep queries within this many degrees of the front
    withheld: float = 0.0  # share of the objects that is left out of the index
    seed: int = 0  # chooses those
    needs: str | None = None  # refuse a data set without this: angle, polygon or images

    def __post_init__(self) -> None:
        require_range("experiment.max_angle", self.max_angle, 0, 180)
        require_range("experiment.withheld", self.withheld, 0, 0.99)
        require_range("experiment.seed", self.seed, 0, 2**32 - 1)
        if self.needs is not None:
            require_choice("experiment.needs", self.needs, ("angle", "polygon", "images"))


@dataclass
class EvalSettings(Settings):
    dataset: DatasetConfig = field(default_factory=DatasetConfig)
    experiment: ExperimentConfig = field(default_factory=ExperimentConfig)
    # The figure that ranks a sweep and is returned to its sweeper; higher is better.
    objective: str | None = None  # rank1_left_out where queries are stored, and rank1 elsewhere
    plots: str = "png"  # or pdf or svg, beside the png
    cache: bool = True  # reuse features and finished jobs
    cache_dir: str = "outputs/cache"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.objective is not None:
            require_choice("objective", self.objective, OBJECTIVES)
        require_choice("plots", self.plots, PLOT_FORMATS)


register_schema("eval", EvalSettings)
