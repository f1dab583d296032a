"""Rows that also say how long each side's whole process took."""

from tests.ecosystem.frame import Row


def timed(row, theirs, ours):
    """``row`` with the wall-clock times of the two runs that it compares."""
    print(f"  CPU time: {ours.cpu_seconds:.1f} s against {theirs.cpu_seconds:.1f} s")
    if not row.passed:
        return row
    times = f"{ours.seconds:.1f} s against MXNet's {theirs.seconds:.1f} s"
    return Row(row.name, True, f"{times} ({ours.seconds / theirs.seconds:.2f}×); {row.detail}")
