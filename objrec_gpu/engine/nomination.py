"""Asking the sieves of one commit which images are worth scoring."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from objrec_gpu.core.features import Array, Arrays, best_of, offsets_from, places_in
from objrec_gpu.engine.library import Library, Nominees, WholeSegment
from objrec_gpu.engine.pipeline import Pipeline
from objrec_gpu.methods.contract import Doubts, Lead, Sifts
from objrec_gpu.store.coverage import GONE, coverage
from objrec_gpu.store.manifest import Block, Manifest

_SHELF, _KEPT = 256, 2048  # nominees that are read together; that stay in memory through a search
_CLEAR = 4  # times fewer nominees

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True)
class _OpenBlock:
    arrays: Arrays
    numbers: Array  # int32: of each of its images, counted through the commit; -1 for one that is not to be nominated


class Nomination(NamedTuple):
    shelves: list[Nominees]
    late: list[Array]  # for each row of the first shelves: no sieve had it in its better half
    is_all: bool  # that the sieves have to offer

    def is_late(self, shelf: int, row: int) -> bool:
        return shelf < len(self.late) and bool(self.late[shelf][row])


class Sieves:
    """A segment is sifted if every sieve of the method has it in a block. The others are `loose`."""

    def __init__(self, manifest: Manifest, library: Library, pipeline: Pipeline) -> None:
        self._segments, self._library = manifest.segments, library
        self._firsts = offsets_from([segment.rows for segment in manifest.segments])
        self._keys = {(sieve.extractor, sieve.name): key for key, sieve in pipeline.sieves.items()}
        members = {key: coverage(manifest, key).segments for key in pipeline.sieves}
        covered = [{number for own in blocks for number in own} - {GONE} for blocks in members.values()]
        sifted = set.intersection(*covered) if covered and pipeline.settings.search == "auto" else set()
        self.images = sum(self._segments[number].images for number in sifted)
        self.loose = [
            WholeSegment(library, one) for i, one in enumerate(self._segments) if one.images and i not in sifted
        ]
        self._blocks = {
            key: [self._open(*pair, sifted) for pair in zip(manifest.sieves[key], own, strict=True)]
            for key, own in (members.items() if sifted else ())
        }

    def nominate(self, method: Sifts, query: Any, count: int, is_for_all: bool, spread: Mapper) -> Nomination:
        """The best `count` images by each lead, times its share. Where the best is clear and enough, fewer."""
        doubts, further, few = method if isinstance(method, Doubts) else None, list[Lead](), count // _CLEAR + 1
        leads = doubts.glance(query) if doubts and not is_for_all else []
        found = self._sift(leads[:1], few, spread)
        if doubts and found and doubts.is_clear(found[0][1]):
            count = few
            found += self._sift(leads[1:], count, spread)
        else:
            leads = method.leads(query)
            found = self._sift(leads, count, spread)
            further = doubts.further_leads(query, self.images) if doubts and not doubts.is_clear(found[0][1]) else []
        is_all = all(len(images) < _quota(lead, count) for lead, (images, _) in zip(leads, found, strict=True))
        images = np.unique(np.concatenate([images for images, _ in found]))
        late = ~np.isin(images, np.concatenate([images[: len(images) // 2] for images, _ in found]))
        firsts = range(0, len(images), _SHELF)
        shelves = [self._shelf(images[first : first + _SHELF], first < _KEPT) for first in firsts]
        for lead, (own, _) in zip(further, self._sift(further, count, spread), strict=True):
            shelves += [self._shelf(np.sort(own), True, lead.query)] if len(own) else []
        return Nomination(shelves, [late[first : first + _SHELF] for first in firsts], is_all)

    def _sift(self, leads: Sequence[Lead], count: int, spread: Mapper) -> list[tuple[Array, Array]]:
        """For each lead, the numbers and the scores of its best images, best first."""
        blocks = [self._blocks[self._keys[lead.sieve.extractor, lead.sieve.name]] for lead in leads]

        def sift(job: tuple[Lead, _OpenBlock]) -> tuple[Array, Array]:
            lead, block = job
            scores = lead.sieve.scores(lead.probe, block.arrays)
            rows = np.flatnonzero((block.numbers[: len(scores)] >= 0) & (scores > -np.inf))
            rows = rows[best_of(scores[rows], _quota(lead, count))]
            return block.numbers[rows], scores[rows]

        parts = iter([*spread(sift, [(lead, block) for lead, own in zip(leads, blocks, strict=True) for block in own])])
        found = []
        for lead, own in zip(leads, blocks, strict=True):
            images, scores = map(np.concatenate, zip(*islice(parts, len(own)), strict=True))
            best = np.argsort(-scores, kind="stable")[: _quota(lead, count)]
            found.append((images[best], scores[best]))
        return found

    def _shelf(self, images: Array, is_kept: bool, query: Any = None) -> Nominees:
        spots = [(self._segments[number], row) for number, row in places_in(self._firsts, images)]
        return Nominees(self._library, spots, is_kept, query)

    def _open(self, block: Block, members: list[int], sifted: Collection[int]) -> _OpenBlock:
        numbers = np.full(sum(block.rows), -1, np.int32)
        for own, member in zip(np.split(numbers, np.cumsum(block.rows)[:-1]), members, strict=True):
            if member in sifted:
                segment = self._segments[member]
                own[:] = np.arange(*self._firsts[member : member + 2])
                if segment.images < segment.rows:
                    own[~self._library.catalogue(segment).alive] = -1
        return _OpenBlock(self._library.block(block.shard), numbers)


def _quota(lead: Lead, count: int) -> int:
    return math.ceil(count * lead.share)
