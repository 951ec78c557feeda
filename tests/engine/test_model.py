"""Any sequence of edits, syncs, removals, compactions and repairs leaves the index as a dictionary predicts."""

import itertools
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings, stateful
from hypothesis import strategies as st

FILES = st.sampled_from([f"{folder}/{number}.png" for folder in "ab" for number in range(3)])


def test_the_index_agrees_with_a_dictionary(index_at, save, paint, tmp_path):
    class Machine(stateful.RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.root, self.seeds = Path(tempfile.mkdtemp(dir=tmp_path)).resolve(), itertools.count(1)
            self.index = index_at(
                self.root / "index",
                "method=histogram",
                "method.bins.values=2",
                shard_images=3,
                batch_size=2,
                workers=1,
                sieve_from=3,
            )
            self.disk, self.stored, self.removed = {}, {}, set()
            for name in ("a/stays.png", "b/stays.png", "a/0.png", "b/0.png"):
                self.write(name)
            self.sync("a", prune=False)

        @stateful.rule(name=FILES)
        def write(self, name):
            seed = self.disk[name] = next(self.seeds)
            os.utime(save(self.root / name, seed), (seed, seed))

        @stateful.rule(name=FILES)
        def delete(self, name):
            (self.root / name).unlink(missing_ok=True)
            self.disk.pop(name, None)

        @stateful.rule(folder=st.sampled_from("ab"), prune=st.booleans())
        def sync(self, folder, prune):
            self.index.add(self.root / folder, prune=prune)
            if prune:  # in folders this small, one file is more than a tenth
                self.stored = {name: seed for name, seed in self.stored.items() if name[0] != folder}
            self.stored |= {n: seed for n, seed in self.disk.items() if n[0] == folder and n not in self.removed}
            self.check()

        @stateful.rule(name=FILES)
        def add(self, name):
            self.write(name)
            self.index.add(self.root / name)
            self.stored[name] = self.disk[name]
            self.removed.discard(name)
            self.check()

        @stateful.rule(name=FILES)
        def remove(self, name):
            if self.stored.pop(name, None):
                self.index.remove(self.root / name)
                self.removed.add(name)
                self.check()

        @stateful.rule()
        def compact(self):
            self.index.compact()
            self.check()

        @stateful.rule(number=st.integers(0, 9))
        def lose_a_sieve(self, number):
            if blocks := sorted((self.root / "index" / "shards").glob("*--*")):
                blocks[number % len(blocks)].unlink()
                assert len(self.index.check()) == 1
                self.check()

        def check(self):
            assert len(self.index) == len(self.stored)
            results = self.index.query_many([*map(paint, self.stored.values())], top=1)
            best = [(result.hits[0].path, result.hits[0].score) for result in results]
            assert best == [(str(self.root / name), pytest.approx(1, abs=0.002)) for name in self.stored]
            assert len(self.index.query(paint(0), top=99).hits) == len(self.stored)

    stateful.run_state_machine_as_test(Machine, settings=settings(max_examples=6, stateful_step_count=20))
