"""Choosing tokens from logits, on the host: greedily, by sampling, or by beam search."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish.numpy import random


class Texts(Protocol):
    """Texts that a model is continuing.

    Attributes:
        rows: how many prompts there are.
        limit: the most tokens to add to each.
        ends: the tokens that end a text.
    """

    rows: int
    limit: int
    ends: set[Any]

    def begin(self) -> np.ndarray:
        """The logits after each prompt."""

    def extend(self, tokens: np.ndarray, sources: np.ndarray | None = None) -> np.ndarray:
        """The logits after one more token for each row, or for each of the rows at ``sources``."""


def rows_of(prompts: Any, mask: Any) -> tuple[list[np.ndarray], bool]:
    """Each prompt without its padding, and whether they came as a batch."""
    given = [] if isinstance(prompts, str) else _listed(prompts)
    is_batch = bool(given) and np.ndim(given[0]) > 0
    rows = [np.asarray(_listed(row)) for row in (given if is_batch else [given])]
    if mask is not None:
        kept = list(map(np.asarray, _listed(mask) if is_batch else [_listed(mask)]))
        if [x.shape for x in kept] != [x.shape for x in rows]:
            raise MXNetValueError("attention_mask must have the shape of the prompts.")
        rows = [row[flags != 0] for row, flags in zip(rows, kept, strict=True)]
    for row in rows:
        is_numeric = row.ndim == 1 and row.size and row.dtype.kind in "iuf"
        if not is_numeric or (row != row.astype(np.int32)).any():
            raise MXNetValueError(
                "bad prompt.",
                expected="one token or more, as whole numbers",
                got=repr(prompts)[:80],
                fix="for a text, pass tokenizer.encode(text).ids",
            )
    return rows, is_batch


def _listed(given: Any) -> list[Any]:
    return given.asnumpy().tolist() if hasattr(given, "asnumpy") else list(given)


@dataclasses.dataclass
class Choice:
    """How to pick a token from each row of logits."""

    temperature: float | None
    top_k: int | None
    top_p: float | None

    def __post_init__(self) -> None:
        ranges: dict[str, Any] = {
            "temperature": (numbers.Real, lambda x: 0 <= x < np.inf, "a number, 0 or more"),
            "top_k": (numbers.Integral, lambda x: x >= 1, "an integer, 1 or more"),
            "top_p": (numbers.Real, lambda x: 0 < x <= 1, "a number above 0, up to 1"),
        }
        for name, (kind, fits, expected) in ranges.items():
            if (x := getattr(self, name)) is not None and not (isinstance(x, kind) and fits(x)):
                raise MXNetValueError(f"bad {name}.", expected=expected, got=repr(x))

    @property
    def is_greedy(self) -> bool:
        return self.temperature == 0 or dataclasses.astuple(self) == (None, None, None)

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        if self.is_greedy:
            _check(logits.max(1))
            return logits.argmax(1)
        weights = np.exp(_shifted(logits) / np.float32(self.temperature or 1))
        if self.top_k is not None or self.top_p is not None:
            ranked = np.sort(weights)[:, ::-1][:, : self.top_k]
            totals = ranked.cumsum(1, np.float64)
            last = (totals < (self.top_p or 1) * totals[:, -1:]).sum(1, keepdims=True)
            weights[weights < np.take_along_axis(ranked, last, 1)] = 0
        totals = weights.cumsum(1, np.float64)
        draws = random.uniform(size=(len(logits), 1), dtype="float64").asnumpy()
        return (totals <= draws * totals[:, -1:]).sum(1)


def _check(largest: np.ndarray) -> np.ndarray:
    if not np.isfinite(largest).all():
        fix = "find their source with `with autograd.detect_anomaly():`"
        raise MXNetError("the model's logits are not finite.", fix=fix)
    return largest


def _shifted(logits: np.ndarray) -> np.ndarray:
    return logits - _check(logits.max(1, keepdims=True))


def chosen(texts: Texts, choice: Choice) -> Iterator[list[Any]]:
    """For each step, the token of each text, or None if it has ended."""
    tokens, is_over = None, [False] * texts.rows
    for _ in range(texts.limit):
        tokens = choice(texts.begin() if tokens is None else texts.extend(tokens))
        found = [None if flag else x for x, flag in zip(tokens.tolist(), is_over, strict=True)]
        is_over = [x is None or x in texts.ends for x in found]
        yield found
        if all(is_over):
            return


class _Beams:
    """The search for one prompt.

    Attributes:
        open: each beam's log-probability and tokens, the likeliest first.
        closed: the best finished texts, each after its score.
    """

    def __init__(self, texts: Texts, width: int, length_penalty: float) -> None:
        self._texts, self._width, self._penalty = texts, width, length_penalty
        self.open: list[tuple[float, list[int]]] = [(0.0, [])]
        self.closed: list[tuple[float, list[int]]] = []
        self.is_over = False

    def advance(self, log_probabilities: np.ndarray) -> list[int]:
        """Add a token to each beam, and give the beam that each new one comes from."""
        width, ends = self._width, self._texts.ends
        totals = (log_probabilities + np.array([[x] for x, _ in self.open], np.float32)).ravel()
        count = min((1 + len(ends)) * width, totals.size)
        best = np.argpartition(totals, -count)[-count:]
        beams, sources, length = self.open, [], len(self.open[0][1]) + 1
        self.open = []
        for rank, place in enumerate(best[np.argsort(-totals[best], kind="stable")].tolist()):
            source, token = divmod(place, log_probabilities.shape[1])
            total, tokens = float(totals[place]), [*beams[source][1], token]
            if token in ends or length == self._texts.limit:
                self.closed += [(total / length**self._penalty, tokens)] if rank < width else []
            elif len(self.open) < width:
                self.open.append((total, tokens))
                sources.append(source)
        self.closed = sorted(self.closed, key=lambda item: -item[0])[:width]
        self.is_over = not self.open or (
            len(self.closed) == width
            and self.open[0][0] / length**self._penalty <= self.closed[-1][0]
        )
        return sources


def beam_search(texts: Texts, width: int, length_penalty: float) -> list[list[int]]:
    """The best continuation that is found for each prompt."""
    if not texts.limit:
        return [[] for _ in range(texts.rows)]
    searches = running = [_Beams(texts, width, length_penalty) for _ in range(texts.rows)]
    logits = texts.begin()
    while True:
        shifted = _shifted(logits)
        log_probabilities = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
        first, sources = 0, []
        for search in running:
            rows = len(search.open)
            own = search.advance(log_probabilities[first : first + rows])
            sources += [] if search.is_over else [first + source for source in own]
            first += rows
        if not (running := [search for search in running if not search.is_over]):
            return [search.closed[0][1] for search in searches]
        tokens = [tokens[-1] for search in running for _, tokens in search.open]
        logits = texts.extend(np.array(tokens), np.array(sources, np.int32))
