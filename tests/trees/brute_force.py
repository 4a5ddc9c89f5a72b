"""Meta-CART by trying everything, in plain numpy: the truth that the engine is held against.

It shares no code with the package. A partition is a list of row-number arrays, oldest leaf first.
"""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

TIE = 1e-9


@dataclass
class Node:
    rows: np.ndarray
    depth: int = 0
    moderator: str | None = None
    children: list = field(default_factory=list)
    step: int = 0


class BruteForce:
    def __init__(self, data, moderators, model, study=None, min_split=6, min_leaf=3, rho=0.5):
        self.y, self.v = data["yi"].to_numpy(), data["vi"].to_numpy()
        self.random, self.min_split, self.min_leaf = model == "random", min_split, min_leaf
        self.study = pd.factorize(data[study])[0] if study else np.arange(len(data))
        self.share = 1 / (1 + (np.bincount(self.study)[self.study] - 1) * rho)
        self.x, self.kind = {}, {}
        for name in moderators:
            if pd.api.types.is_numeric_dtype(data[name]):
                self.x[name], self.kind[name] = data[name].to_numpy(float), "numeric"
            else:
                levels = data[name].astype("category").cat
                self.x[name] = np.where(levels.codes < 0, np.nan, levels.codes)
                self.kind[name] = "ordinal" if levels.ordered else "nominal"

    def tau2(self, partition):
        df = sum(map(len, partition)) - len(partition)
        if not self.random or df == 0:
            return 0.0
        q = scale = 0.0
        for rows in partition:
            w, y = 1 / self.v[rows], self.y[rows]
            q += w @ (y - w @ y / w.sum()) ** 2
            scale += 2 * w[1:] @ w.cumsum()[:-1] / w.sum()
        return max(0.0, (q - df) / scale)

    def mean(self, rows, tau2=0.0):
        w = self.share[rows] / (self.v[rows] + tau2)
        return w @ self.y[rows] / w.sum()

    def risk(self, rows):
        return (self.share[rows] / self.v[rows]) @ (self.y[rows] - self.mean(rows)) ** 2

    def q_between(self, partition):
        tau2 = self.tau2(partition)
        w, grand = self.share / (self.v + tau2), self.mean(np.concatenate(partition), tau2)
        return sum(w[rows].sum() * (self.mean(rows, tau2) - grand) ** 2 for rows in partition)

    def splits(self, rows, tau2):
        """Every admissible (moderator, left rows, right rows), in the order that breaks ties."""
        if len(set(self.study[rows])) < self.min_split:
            return
        for name, column in self.x.items():
            for left in self._left_sides(name, column[rows], rows, tau2):
                sides = rows[left], rows[~left]
                if all(len(set(self.study[side])) >= self.min_leaf for side in sides):
                    yield name, *sides

    def _left_sides(self, name, x, rows, tau2):
        absent, levels = np.isnan(x), list(np.unique(x[~np.isnan(x)]))
        if self.kind[name] == "nominal" and len(levels) <= 10:
            levels += [np.inf] * int(absent.any())
            others = range(1, len(levels))
            subsets = [s for size in range(len(levels) - 1) for s in combinations(others, size)]
            for subset in sorted(subsets, key=lambda s: sum(2**i for i in s)):
                yield np.isin(np.where(absent, np.inf, x), [levels[i] for i in (0, *subset)])
            return
        if self.kind[name] == "nominal":
            levels.sort(key=lambda level: self.mean(rows[x == level], tau2))
        for count in range(len(levels) + 1):
            yield np.isin(x, levels[:count])
            if absent.any():
                yield np.isin(x, levels[:count]) | absent

    def best_split(self, leaves, within=None):
        """(Q_B, leaf, split) of the best split of the partition that `leaves` form."""
        best, tau2 = None, self.tau2([leaf.rows for leaf in leaves])
        for leaf in within or leaves:
            others = [other.rows for other in leaves if other is not leaf]
            for split in self.splits(leaf.rows, tau2):
                q = self.q_between([*others, *split[1:]])
                if best is None or q > best[0] + TIE * (1 + best[0]):
                    best = q, leaf, split
        return best

    def best_pair(self, root):
        best = None
        for first in self.splits(root.rows, self.tau2([root.rows])):
            children = [Node(rows) for rows in first[1:]]
            if found := self.best_split(children):
                q, own = found[0], self.q_between(first[1:])
                gap = np.inf if best is None else (q - best[0]) / (1 + best[0])
                if gap > TIE or (gap >= -TIE and own > best[1] + TIE * (1 + best[1])):
                    best = q, own, first, int(found[1] is children[1]), found[2]
        return best

    def grow(self, rows=None, lookahead=False, max_splits=5, cp=1e-5, max_depth=30):
        """The root, and the partition after each step. Fixed-effect growth is best first."""
        root = Node(np.arange(len(self.y)) if rows is None else rows)
        leaves, path = [root], [[root.rows]]

        def apply(leaf, split):
            leaf.moderator, leaf.step = split[0], len(path)
            leaf.children = [Node(side, leaf.depth + 1) for side in split[1:]]
            leaves[:] = [other for other in leaves if other is not leaf] + leaf.children
            path.append([other.rows for other in leaves])

        if lookahead and (pair := self.best_pair(root)):
            apply(root, pair[2])
            apply(root.children[pair[3]], pair[4])
        while len(path) <= max_splits:
            shallow = [leaf for leaf in leaves if leaf.depth < max_depth]
            found = shallow and self.best_split(leaves, shallow)
            if not found or (self.random and found[0] - self.q_between(path[-1]) < cp):
                break
            apply(*found[1:])
        return root, path

    def prune(self, node, cost):
        """The leaves of the smallest subtree with the least risk plus `cost` for each leaf."""
        below = [leaf for child in node.children for leaf in self.prune(child, cost)]
        split = sum(self.risk(leaf.rows) + cost for leaf in below)
        return below if below and split < (self.risk(node.rows) + cost) * (1 - 1e-12) else [node]

    def weakest_links(self, root, floor):
        """(cp, leaves) of each nested subtree, root first."""
        sequence, cost = [], floor * self.risk(root.rows)
        while True:
            leaves = self.prune(root, cost)
            sequence.insert(0, (cost / self.risk(root.rows), leaves))
            if leaves[0] is root:
                return sequence
            cost = min(self._link_costs(root, leaves)) * (1 + TIE)

    def _link_costs(self, node, leaves):
        if not any(node is leaf for leaf in leaves):
            below = [leaf for leaf in leaves if leaf.rows[0] in node.rows]
            gain = self.risk(node.rows) - sum(self.risk(leaf.rows) for leaf in below)
            yield gain / (len(below) - 1)
            for child in node.children:
                yield from self._link_costs(child, leaves)

    def descend(self, node, row, is_split):
        """The node at which a held-out row stops."""
        while node.children and is_split(node):
            x = self.x[node.moderator]
            left, right = (x[child.rows] for child in node.children)
            if np.isnan(x[row]):
                sides = [np.isnan(left).any(), np.isnan(right).any()]
            elif self.kind[node.moderator] != "numeric":
                sides = [x[row] in left, x[row] in right]
            elif np.isnan(left).all() or np.isnan(right).all():
                sides = [not np.isnan(left).all(), not np.isnan(right).all()]
            else:
                below = x[row] < (np.nanmax(left) + np.nanmin(right)) / 2
                sides = [below, not below]
            if not any(sides):
                break
            node = node.children[sides.index(True)]
        return node

    def random_cv(self, folds, lookahead, robust):
        sizes = len(self.grow(lookahead=lookahead)[1])
        errors = np.empty((sizes, len(self.y)))
        for fold in np.unique(folds):
            root, path = self.grow(np.flatnonzero(folds != fold), lookahead)
            for size in range(sizes):
                tau2 = self.tau2(path[min(size, len(path) - 1)])
                for row in np.flatnonzero(folds == fold):
                    node = self.descend(root, row, lambda node, size=size: node.step <= size)
                    errors[size, row] = (self.y[row] - self.mean(node.rows, tau2)) ** 2
        variance = self.v + self.tau2([np.arange(len(self.y))])
        times = self.share * (np.minimum(1, 3 * np.median(variance) / variance) if robust else 1)
        total = times @ (self.y - self.y.mean()) ** 2
        errors *= times
        return errors.sum(axis=1) / total, errors.std(axis=1) * np.sqrt(len(self.y)) / total

    def fixed_cv(self, folds, lookahead, robust, floor=1e-4):
        root = self.grow(lookahead=lookahead, max_splits=np.inf)[0]
        cp = np.array([cp for cp, _ in self.weakest_links(root, floor)])
        w, total = self.share / self.v, self.risk(root.rows)
        errors = np.empty((len(cp), len(self.y)))
        for fold in np.unique(folds):
            trained = self.grow(np.flatnonzero(folds != fold), lookahead, np.inf)[0]
            for size, at in enumerate([10 * cp[0], *np.sqrt(cp[1:] * cp[:-1])]):
                leaves = self.prune(trained, at * total * w[folds != fold].sum() / w.sum())
                kept = {id(leaf) for leaf in leaves}
                for row in np.flatnonzero(folds == fold):
                    node = self.descend(trained, row, lambda node, kept=kept: id(node) not in kept)
                    errors[size, row] = (self.y[row] - self.mean(node.rows)) ** 2
        if robust:
            spread = (w * errors).std(axis=1) * np.sqrt(len(w))
        else:
            spread = np.sqrt(w.mean() * (errors**2 @ w - (errors @ w) ** 2 / w.sum()))
        return errors @ w / total, spread / total
