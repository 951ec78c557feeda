"""What the engine asks of a method. Nothing above this layer knows which method it holds.

Indexing calls the method's extractors. A search prepares each shard of stored features once, asks for
`candidates`, has the promising ones scored, and then verifies and, on demand, explains the best. In a large
index it does so only for the images that the method's sieves nominate.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, runtime_checkable

from objrec_gpu.core.features import Array, Arrays, Features
from objrec_gpu.core.results import Evidence, Instance, Stage

if TYPE_CHECKING:
    import networkx

    from objrec_gpu.core.devices import Runtime
    from objrec_gpu.images.picture import Picture

Query = TypeVar("Query")
Gallery = TypeVar("Gallery")
Output = TypeVar("Output")

FeatureSets = Mapping[str, Features]
"""The features of one batch of images, by the name of their extractor."""


@dataclass
class MethodConfig:
    """The base of a method's schema: the class `Config` in `methods/<method>/config.py`."""

    name: str = ""  # of its YAML file

    def extraction(self) -> dict[str, str]:
        """For each extractor's name, the dotted key of its settings. They decide which features are stored."""
        raise NotImplementedError

    def build(self, runtime: "Runtime") -> "Method[Any, Any]":
        raise NotImplementedError

    def for_queries(self) -> "MethodConfig":
        """The settings whose extractors describe a query, if it gets more features than a stored image."""
        return self

    def sketch_method(self) -> str | None:
        """The name of the method to which this one hands a sketch."""
        return None

    def takes_for_drawing(self, picture: "Picture") -> bool:
        """Whether pixels are a sketch, for a method that has a `sketch_method`."""
        raise NotImplementedError

    def for_sketches(self, shapes: "MethodConfig") -> "MethodConfig":
        """What answers a sketch, given the settings of `sketch_method`."""
        return shapes


class Extractor(Protocol):
    @property
    def side(self) -> int:
        """The resolution needed, as the longer side of the object's region."""

    def extract(self, pictures: Sequence["Picture"]) -> Features:
        """Describe a batch, perhaps an empty one. An image's features do not depend on its neighbours."""


@dataclass(frozen=True)
class Verdict:
    confidence: float  # that the query shows the stored image's object; a match from 0.5
    instances: list[Instance]
    cues: Mapping[str, float] = field(default_factory=dict)  # of a fusion: what each adds to the log odds


class Finding(NamedTuple):
    """What reranking has learnt of an image. It stands in for `verify` and `explain`.

    If the last images that were reranked still hold matches, the search reranks more.
    """

    is_match: bool
    verdict: Callable[[], Verdict]
    evidence: Callable[[], Evidence]


class Reranked(NamedTuple):
    score: float
    finding: Finding | None = None


class Method(Protocol[Query, Gallery]):
    """Stateless once built, so threads share it. Scores are higher for better. Only `Reranks` sees other images."""

    @property
    def extractors(self) -> Mapping[str, Extractor]: ...

    @property
    def needs_colour(self) -> bool: ...

    def queries(self, features: FeatureSets) -> list[Query | str]:
        """For each image, what the later steps need of it, or the reason why it cannot be a query."""

    def match_floor(self, query: Query) -> float:
        """No image that scores less can be a match."""

    def prepare(self, features: FeatureSets) -> Gallery:
        """Do, once, the work on stored images that no query affects."""

    def candidates(self, query: Query, gallery: Gallery, images: Array) -> tuple[Array, Array]:
        """Return those of the images that are worth scoring, and for each a number that its score cannot exceed."""

    def score(self, query: Query, gallery: Gallery, images: Array, floor: float) -> Array:
        """Return the float64 scores of some images. One that is below `floor` need only be shown to be so."""

    def verify(self, query: Query, gallery: Gallery, images: Array, scores: Array) -> list[Verdict]:
        """Judge and locate the best few images."""

    def explain(self, query: Query, gallery: Gallery, image: int) -> Evidence: ...

    def stages(self, features: FeatureSets) -> list[Stage]:
        """Draw what the method has made of a batch's only image, which may have no features."""


@runtime_checkable
class Reranks(Protocol):
    """A method that looks at the best images together, once the whole index has been scored."""

    @property
    def rerank_depth(self) -> int:
        """How many images; 0 for none."""

    def traits(self, query: Any, gallery: Any, images: Array) -> Sequence[Any]:
        """For each image, what `rerank` needs to know of it. That must not keep the gallery in memory."""

    def rerank(self, query: Any, scores: Array, traits: Sequence[Any], images: int) -> list[Reranked]:
        """Score anew the best of an index of `images`. No score falls, so the rest of the ranking stays below."""


def rerank_depth(method: Method[Any, Any]) -> int:
    return method.rerank_depth if isinstance(method, Reranks) else 0


class BlockImages(Protocol):
    """One feature set of the images that a block of a sieve is built from: at most 65,536."""

    def sample(self, count: int) -> Features:
        """Of up to so many, evenly spread."""

    def map(self, work: Callable[[Features], Output]) -> list[Output]:
        """Over all of them, in order, a few hundred at a time and on all cores."""


class Sieve(Protocol):
    """A candidate stage: a small summary of many images, which gives each a rough score."""

    @property
    def extractor(self) -> str: ...

    @property
    def name(self) -> str:
        """It changes with anything, but the features, that changes a block. Old blocks are then built again."""

    @property
    def block_images(self) -> int:
        """The most in one block, so that building it takes bounded memory."""

    def build(self, images: BlockImages) -> Arrays: ...

    def scores(self, probe: Any, block: Arrays) -> Array:
        """For each image; minus infinity for one that has nothing in common with the query.

        The block is read without its checksum, so no value in it may lead out of an array.
        """


class Lead(NamedTuple):
    sieve: Sieve
    probe: Any
    share: float = 1.0  # of the setting `candidates`: how many images it nominates
    query: Any = None  # by which its nominees are scored, if that is not the query itself


@runtime_checkable
class Sifts(Protocol):
    """A method that need not visit every image of a large index."""

    @property
    def sieves(self) -> Sequence[Sieve]: ...

    def leads(self, query: Any) -> list[Lead]:
        """What to ask of each sieve that can help with this query."""


@runtime_checkable
class Doubts(Protocol):
    """A method that can tell from the scores of its first lead's nominees, best first, whether the answer is clear."""

    def glance(self, query: Any) -> list[Lead]:
        """The leads, with a cheaper first one. If that is clear, a few nominees will do."""

    def is_clear(self, scores: Array) -> bool: ...

    def further_leads(self, query: Any, images: int) -> list[Lead]:
        """For when even the first lead is not clear, in an index of so many images."""


def sieves_of(method: Method[Any, Any]) -> Sequence[Sieve]:
    return method.sieves if isinstance(method, Sifts) else ()


@runtime_checkable
class BuildsGraphs(Protocol):
    """A method whose description of an image is a graph."""

    def graph(self, features: FeatureSets) -> "networkx.DiGraph[int]":
        """The graph of a batch's only image, with attributes that GraphML can hold."""
