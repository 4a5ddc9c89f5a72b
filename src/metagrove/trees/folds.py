"""Dealing whole studies into folds, and replaying the folds of R's metacart."""

from collections.abc import Iterable

import numpy as np

from metagrove.parallel import ONE_AT_A_TIME
from metagrove.streams import stream
from metagrove.table import Integers
from metagrove.trees.grower import Grower


def dealt_folds(grower: Grower, replicates: Iterable[int]) -> Integers:
    """Each row's fold, replicate by row."""
    studies, folds = grower.studies, int(grower.settings.folds)
    with ONE_AT_A_TIME:
        dealt = [stream(grower.seed, "folds", index).permutation(studies) for index in replicates]
    return np.array(dealt)[:, grower.table.study] % folds


def r_folds(seed: int, sampler: str, model: str, rows: int, folds: int) -> Integers:
    """The folds, from 0, that metacart deals to rows in file order after `set.seed(seed)`."""
    shuffle = r_shuffle(seed, sampler, rows)
    if model == "fixed":
        return shuffle % folds
    # Equal-width runs over the positions, each closed on the right.
    runs = np.maximum(0, -(-np.arange(rows) * folds // max(1, rows - 1)) - 1)
    return runs[np.argsort(shuffle)]


def r_shuffle(seed: int, sampler: str, count: int) -> Integers:
    """R's `sample(count) - 1` after `set.seed(seed)`."""
    twister = _r_twister(seed)
    pool, drawn = list(range(count)), []
    for left in range(count, 0, -1):
        if sampler == "rounding":
            index = left * int(twister.random_raw()) >> 32
        else:
            index = _below(twister, left)
        drawn.append(pool[index])
        pool[index] = pool[left - 1]
    return np.array(drawn)


def _r_twister(seed: int) -> np.random.MT19937:
    # R fills the state from a congruential generator, skipping its first 51 values.
    values = []
    for _ in range(51 + 624):
        seed = (69069 * seed + 1) % 2**32
        values.append(seed)
    twister = np.random.MT19937()
    key = np.array(values[51:], dtype=np.uint32)
    twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}
    return twister


def _below(twister: np.random.MT19937, limit: int) -> int:
    """Rejection sampling on just enough bits, taken 16 from each draw."""
    bits = (limit - 1).bit_length()
    while True:
        value = 0
        for _ in range(bits // 16 + 1):
            value = value << 16 | int(twister.random_raw()) >> 16
        if (value := value % (1 << bits)) < limit:
            return value
