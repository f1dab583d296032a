"""The totals of a trace's events, and their table."""

from __future__ import annotations

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

TraceEvent = dict[str, Any]  # in the format of Chrome's traces

_UNITS = {"Time": "ms", "Memory": "kB", "Counter": ""}
_COLUMNS = ("Count", "Total", "Min", "Max", "Avg")


@dataclasses.dataclass
class _Tally:
    count: int = 0
    total: float = 0.0
    least: float = math.inf
    most: float = -math.inf

    def add(self, value: float) -> None:
        self.count, self.total = self.count + 1, self.total + value
        self.least, self.most = min(self.least, value), max(self.most, value)

    def row(self) -> dict[str, float]:
        values = (self.count, self.total, self.least, self.most, self.total / self.count)
        return {column: round(x, 4) for column, x in zip(_COLUMNS, values, strict=True)}


class Totals:
    """How often each named thing happened and how long it took, or what values it had."""

    def __init__(self) -> None:
        self._tallies: dict[tuple[str, str, str], _Tally] = defaultdict(_Tally)

    def add(self, events: Iterable[TraceEvent]) -> None:
        """Count these events in."""
        for event in events:
            if event.get("cat") == "runtime":  # hundreds of nested steps, best seen in the trace
                continue
            if event["ph"] == "X":
                self._tallies["Time", event["cat"], event["name"]].add(event["dur"] / 1000)
            elif event["ph"] == "C" and "bytes" in event["args"]:
                self._tallies["Memory", "device", event["name"]].add(event["args"]["bytes"] / 1000)
            elif event["ph"] == "C":
                self._tallies["Counter", event["cat"], event["name"]].add(event["args"]["value"])

    def summary(self, column: str, ascending: bool) -> dict[str, Any]:
        """The rows by quantity, category and name, sorted by ``column``; and their units."""
        rows = [(key, tally.row()) for key, tally in self._tallies.items()]
        rows.sort(key=lambda pair: pair[1][column], reverse=not ascending)
        rows.sort(key=lambda pair: pair[0][1])
        summary: dict[str, Any] = {quantity: {} for quantity in _UNITS}
        for (quantity, category, name), row in rows:
            if quantity != "Time":
                del row["Total"]  # a sum of levels means nothing
            summary[quantity].setdefault(category, {})[name] = row
        return {**summary, "Unit": {quantity: unit for quantity, unit in _UNITS.items() if unit}}


def as_text(summary: dict[str, Any]) -> str:
    """A summary as one table for each category."""
    tables = []
    for quantity, unit in _UNITS.items():
        for category, rows in summary[quantity].items():
            columns = list(next(iter(rows.values())))[1:]
            cells = [["Name", "Count", *(f"{x} ({unit})" if unit else x for x in columns)]]
            for name, row in rows.items():
                cells.append([name, str(row["Count"]), *(f"{row[x]:.4f}" for x in columns)])
            width = max(len(name) for name, *_ in cells)
            lines = [
                name.ljust(width) + "".join(f" {x:>12}" for x in rest) for name, *rest in cells
            ]
            tables.append("\n".join([category, "=" * len(category), *lines]) + "\n")
    return "\n".join(tables)
