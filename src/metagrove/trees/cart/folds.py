"""Dealing whole studies into folds, taking a caller's, and replaying those of R's metacart."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from metagrove.errors import InputError
from metagrove.parallel import ONE_AT_A_TIME
from metagrove.streams import stream
from metagrove.table import Integers
from metagrove.trees.cart.grower import Grower
from metagrove.trees.inputs import Inputs, units_of


def dealt_folds(grower: Grower, replicates: Iterable[int]) -> Integers:
    """Each row's fold, replicate by row."""
    studies, folds = grower.studies, int(grower.settings.folds)
    with ONE_AT_A_TIME:
        dealt = [stream(grower.seed, "folds", index).permutation(studies) for index in replicates]
    return np.array(dealt)[:, grower.table.study] % folds


def replayed_folds(inputs: Inputs, labels: object) -> Integers:
    settings, rows = inputs.settings, len(inputs.rows)
    if units_of(inputs.table)[-1] + 1 < rows:
        raise InputError(
            "r_seed replays metacart, which takes every row as its own study, but study ids "
            "repeat or lie in clusters. Replay it in a review with `study: null` and no `cluster`."
        )
    if labels is not None or settings.folds == "loo" or int(settings.folds) > rows:
        raise InputError("r_seed needs `folds` to be a number, at most the number of rows.")
    seed, folds = settings.r_seed or 0, int(settings.folds)
    in_file_order = r_folds(seed, settings.r_sampler, settings.model, rows, folds)
    return in_file_order[inputs.rows.argsort().argsort()]


def labelled_folds(inputs: Inputs, labels: ArrayLike) -> Integers:
    labels, table = np.asarray(labels), inputs.table
    if labels.shape != (len(inputs.index),) or pd.isna(labels).any():
        raise InputError(f"folds needs one label for each of the {len(inputs.index)} rows.")
    folds = pd.factorize(labels[inputs.rows])[0]
    if folds.max() == 0:
        raise InputError("folds needs at least two different labels.")
    parted = np.flatnonzero((np.diff(units_of(table)) == 0) & (np.diff(folds) != 0))
    if len(parted):
        name = table.study_names[table.study[parted[0]]]
        unit, of = ("study", "") if table.cluster is None else ("cluster", "the cluster of ")
        raise InputError(f"folds parts the rows of {of}study {name!r}. Give each {unit} one label.")
    return folds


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
