"""Prefix beam search over one sample's CTC outputs, in NumPy."""

from __future__ import annotations

import numpy as np


def likeliest_labels(log_p: np.ndarray, blank: int, width: int) -> list[tuple[list[int], float]]:
    """Up to ``width`` labels with their log-probabilities, best first, from ``(frames, classes)``."""
    # Prefixes are nodes of a tree, so that extending or comparing one does not depend on its length.
    tree = [(-1, blank)]  # each node's parent and last symbol; the root is the empty label
    nodes: dict[tuple[int, int], int] = {}
    beam = [0]
    in_blank, in_symbol = np.zeros(1), np.full(1, -np.inf)  # by what a prefix's paths end in
    for frame in log_p.astype(np.float64):
        last = [tree[node][1] for node in beam]
        either = np.logaddexp(in_blank, in_symbol)
        longer = either[:, None] + frame
        longer[range(len(beam)), last] = in_blank + frame[last]  # a repeat needs a blank before it
        longer[:, blank] = -np.inf
        in_blank, in_symbol = either + frame[blank], in_symbol + frame[last]

        places = {node: place for place, node in enumerate(beam)}
        for place, node in enumerate(beam):
            parent, symbol = tree[node]
            if parent in places:  # one of the longer prefixes is this one
                in_symbol[place] = np.logaddexp(in_symbol[place], longer[places[parent], symbol])
                longer[places[parent], symbol] = -np.inf

        in_blank = np.append(in_blank, np.full(longer.size, -np.inf))
        in_symbol = np.append(in_symbol, longer)
        kept = _largest(np.logaddexp(in_blank, in_symbol), width)
        in_blank, in_symbol, previous, beam = in_blank[kept], in_symbol[kept], beam, []
        for candidate in kept.tolist():
            if candidate < len(previous):
                beam.append(previous[candidate])
                continue
            place, symbol = divmod(candidate - len(previous), len(frame))
            if (previous[place], symbol) not in nodes:
                nodes[previous[place], symbol] = len(tree)
                tree.append((previous[place], symbol))
            beam.append(nodes[previous[place], symbol])
    scores = np.logaddexp(in_blank, in_symbol).tolist()
    return [(_spelled(tree, node), score) for node, score in zip(beam, scores, strict=True)]


def _largest(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of up to ``count`` of the largest finite scores, largest first."""
    places = np.flatnonzero(scores > -np.inf)
    if len(places) > count:
        places = places[np.argpartition(-scores[places], count)[:count]]
    return places[np.argsort(-scores[places], kind="stable")]


def _spelled(tree: list[tuple[int, int]], node: int) -> list[int]:
    symbols = []
    while node:
        node, symbol = tree[node]
        symbols.append(symbol)
    return symbols[::-1]
