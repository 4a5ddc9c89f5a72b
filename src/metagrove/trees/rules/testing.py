"""The test of each step: does its statistic exceed those of the rearranged residuals?

Flipping signs suits subgroups that differ in spread, and swapping suits skewed effects, so the
larger p counts. Blocks of draws are the same wherever they are made, so batches only fill a store.
"""

from collections.abc import Sequence

import numpy as np

from metagrove.parallel import ONE_AT_A_TIME, thread_count, thread_map
from metagrove.streams import stream
from metagrove.table import Floats
from metagrove.trees.intervals import TAIL
from metagrove.trees.rules.growth import Growth
from metagrove.trees.rules.kernels.layout import TIE
from metagrove.trees.rules.step import LANES
from metagrove.trees.support import most_exceptions

SCHEMES = ("flips", "swaps")
Block = tuple[str, int]


class Tests:
    def __init__(self, growth: Growth) -> None:
        self.growth, self.settings = growth, growth.settings
        self.drawn: dict[str, Floats] = {}
        draws = self.settings.permutations
        self._blocks = [(s, block) for block in range(-(-draws // LANES)) for s in SCHEMES]
        self._allowed = most_exceptions(draws, self.settings.alpha)  # in each scheme

    def splits(self, threads: int | None = 1, batch: int = 0, batches: int = 1) -> int:
        """The number of steps that pass. A batch sees only its own draws, so it is a guess."""
        blocks = self._blocks[batch::batches]
        allowed = self._allowed if batches == 1 else 2 * self._allowed // batches + 2
        for step in range(self.settings.max_splits):
            stage = self.growth[step]
            passes = blocks and stage.question and self._passes(step, blocks, allowed, threads)
            stage.step.spare.clear()  # each thread's store of scales can be large
            if not passes:
                return step
        return self.settings.max_splits

    def leads(self, step: int, margin: float) -> bool:
        """Whether the statistic is this far above all draws in the first block of each scheme."""
        for block in self._blocks[: len(SCHEMES)]:
            self._draw(step, [block], 1)
            if (
                self.growth[step].evidence.statistic - self.drawn[_name(step, block)].max()
                <= margin
            ):
                return False
        return True

    def p(self, step: int, threads: int | None = 1, batch: int = 0, batches: int = 1) -> float:
        blocks = self._blocks[batch::batches]
        self._draw(step, blocks, threads)
        return (1 + self._reached(step, blocks)) / (1 + self.settings.permutations)

    def critical(self, step: int) -> float:
        """What the statistic of a step that passed had to exceed."""
        nulls = (np.sort(self._null(step, scheme, self._blocks)) for scheme in SCHEMES)
        return max(float(null[-1 - self._allowed]) for null in nulls)

    def could_be_chance(self, step: int) -> bool:
        """Given that a spurious split passed, p / alpha is uniform. Is that above 5%?"""
        reached = self._reached(step, self._blocks)
        return reached > 0 and 1 + reached > 2 * TAIL * (1 + self._allowed)

    def _passes(self, step: int, blocks: list[Block], allowed: int, threads: int | None) -> bool:
        """Gives up once too many draws have reached the statistic."""
        done, workers = 0, thread_count(threads)
        while self._reached(step, blocks) <= allowed:
            if done >= len(blocks):
                return True
            wave = max(workers, done // 2)
            self._draw(step, blocks[done : done + wave], threads)
            done += wave
        return False

    def _reached(self, step: int, blocks: Sequence[Block]) -> int:
        statistic = self.growth[step].evidence.statistic
        least = statistic - TIE * (1 + abs(statistic))
        return max(int((self._null(step, scheme, blocks) >= least).sum()) for scheme in SCHEMES)

    def _null(self, step: int, scheme: str, blocks: Sequence[Block]) -> Floats:
        names = (_name(step, block) for block in blocks if block[0] == scheme)
        return np.concatenate([[], *(self.drawn[name] for name in names if name in self.drawn)])

    def _draw(self, step: int, blocks: Sequence[Block], threads: int | None) -> None:
        stage, settings = self.growth[step], self.settings

        def statistics(block: Block) -> Floats:
            scheme, index = block
            draws = min(LANES, settings.permutations - LANES * index)
            rearrange = stage.rearranger.flips if scheme == "flips" else stage.rearranger.swaps
            with ONE_AT_A_TIME:
                y = rearrange(draws, stream(settings.seed or 0, f"rule {scheme}", step, index))
            return stage.step.statistics(y)

        wanted = [block for block in blocks if _name(step, block) not in self.drawn]
        found = thread_map(statistics, wanted, threads, "rearrangements")
        self.drawn |= {_name(step, block): null for block, null in zip(wanted, found, strict=True)}


def _name(step: int, block: Block) -> str:
    return f"{block[0]}_{step}_{block[1]}"
