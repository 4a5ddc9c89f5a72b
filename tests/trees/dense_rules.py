"""One step of the rule search with dense matrices and plain loops, as the docs describe it."""

from collections import defaultdict
from itertools import combinations, product
from math import comb, log

import numpy as np
import pandas as pd
from scipy.special import logsumexp


def conditions_of(column, units, min_leaf):
    """The rows of each condition, without complements, and whether the levels are many."""
    missing = column.isna().to_numpy()
    if column.dtype.kind == "f" or getattr(column.dtype, "ordered", False):
        x = (column if column.dtype.kind == "f" else column.cat.codes.mask(missing)).to_numpy(float)
        values = np.unique(x[~missing])
        tops = values[:-1]
        tails = [1 / size for size in (16, 32, 64) if len(set(units)) / size >= 4]
        shares = [*np.arange(1, 8) / 8, *tails, *(1 - tail for tail in tails)]
        if len(tops) > len(shares):
            quantiles = np.quantile(x[~missing], shares, method="inverted_cdf")
            tops = np.unique(np.minimum(quantiles, tops[-1]))
        cuts = [x > top for top in tops]
        return cuts + [cut | missing for cut in cuts] + [missing] if missing.any() else cuts, False
    levels = levels_of(column)
    if len(levels) > 4:
        return [level for level in levels if len(set(units[level])) >= min_leaf], True
    subsets = (subset for size in (1, 2, 3) for subset in combinations(levels[1:], size))
    return [np.any(subset, axis=0) for subset in subsets], False


def levels_of(column):
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    return [codes == code for code in np.unique(codes)]


class DenseStep:
    def __init__(self, data, moderators, group, variances, rho=0.5, min_leaf=3):
        self.data, self.moderators, self.group, self.min_leaf = data, moderators, group, min_leaf
        study = data["study"].to_numpy()
        self.unit = data.get("lab", data["study"]).to_numpy()
        (cluster, between, within), v = variances, data["vi"].to_numpy()
        d = 1 / (within + (1 - rho) * v)
        same = study[:, None] == study
        kappa = between + rho * (same @ (d * v)) / (same @ d)
        self.V = np.diag(1 / d) + same * kappa + cluster * (self.unit[:, None] == self.unit)
        self.W, x = np.linalg.inv(self.V), (group[:, None] == np.unique(group)).astype(float)
        self.hat = x @ np.linalg.solve(x.T @ self.W @ x, x.T @ self.W)
        self.P, self.leaves = self.W - self.W @ self.hat, x.shape[1]
        self.members = (np.unique(self.unit)[:, None] == self.unit).astype(float)

    def log_evidence(self, z, leaf, y, floor=0):
        touched = [(self.members @ side > 0) for side in (z, leaf & ~z)]
        information, u = z @ self.P @ z, self.P @ y
        if min(side.sum() for side in touched) < self.min_leaf or information < 1e-9:
            return -np.inf
        df, squares = len(y) - self.leaves, y @ u
        if not any((self.members @ side % self.members.sum(axis=1)).any() for side in (z, leaf)):
            df = len(self.members) - self.leaves
            squares = ((self.members @ u) ** 2 / (self.members @ self.W.sum(axis=1))).sum()
        r2 = min(1, (z @ u) ** 2 / (information * squares))
        return -df / 2 * log(1 - r2 * df / (df + 1)) if r2 * df >= floor else -np.inf

    def terms(self, y):
        """By set of moderators, the log of prior times evidence of each question, and its rows."""
        found, pairs, count = defaultdict(list), [], len(self.moderators)
        offered = {
            m: conditions_of(self.data[m], self.unit, self.min_leaf) for m in self.moderators
        }
        literals = {m: [side for c in offered[m][0] for side in (c, ~c)] for m in self.moderators}

        def add(names, prior, z, leaf, floor=0):
            term = log(prior) + self.log_evidence(z & leaf, leaf, y, floor)
            found[frozenset(names)].append((term, z & leaf))
            return term

        for at in np.unique(self.group):
            leaf = self.group == at
            for name, (conditions, many) in offered.items():
                for z in conditions:
                    add([name], 0.5 / count / len(conditions) / (1 + many), z, leaf)
                levels = levels_of(self.data[name]) if many else []
                present = [level & leaf for level in levels if (level & leaf).any()]
                present.sort(key=lambda level: level @ self.P @ y / (level @ self.row_weights))
                for size in range(1, len(present)):
                    z = np.any(present[:size], axis=0)
                    add([name], 0.25 / count / 2 ** (len(levels) - 1), z, leaf)
            for m, n in combinations(self.moderators, 2):
                share = 1 / comb(count, 2) / len(literals[m]) / len(literals[n])
                for (i, a), (j, b) in product(enumerate(literals[m]), enumerate(literals[n])):
                    term = add([m, n], 0.25 * share, a & b, leaf, 4)
                    pairs.append((term, at, {(m, i), (n, j)}))
                    if i % 2 == j % 2 == 0:
                        add([m, n], 0.1 * 4 * share, a == b, leaf, 4)
        seen = set()
        for term, at, pair in sorted(pairs, key=lambda pair: -round(pair[0], 8))[:16]:
            for third in set(self.moderators) - {name for name, _ in pair}:
                for k in range(len(literals[third]) if term > -np.inf else 0):
                    if (key := (at, frozenset(triple := pair | {(third, k)}))) not in seen:
                        seen.add(key)
                        names = [name for name, _ in triple]
                        prior = 0.15 / comb(count, 3) / np.prod([len(literals[m]) for m in names])
                        z = np.all([literals[name][i] for name, i in triple], axis=0)
                        add(names, prior, z, self.group == at, 8)
        return found

    @property
    def row_weights(self):
        """Those of V without the variance between clusters."""
        study = self.data["study"].to_numpy()
        same = study[:, None] == study
        apart = self.V[(self.unit[:, None] == self.unit) & ~same]
        shared = apart.max(initial=0) * (self.members.T @ self.members.sum(axis=1) > 1)
        return np.linalg.inv((self.V - shared) * same).sum(axis=1)

    def sums(self, y):
        """By set of moderators, on the log scale."""
        return {names: logsumexp([t for t, _ in terms]) for names, terms in self.terms(y).items()}
