"""The tests of ``tests/four_devices/``, which need a process that starts with four XLA devices.

Only the quick ones run here. ``make distributed`` runs them all.
"""

from pathlib import Path

from tests.support import python


def test_the_quick_ones_pass():
    files = sorted(map(str, Path(__file__).with_name("four_devices").glob("*.py")))
    arguments = ["-q", "-p", "no:cacheprovider", "-k", "quick", *files]
    done = python(f"import pytest; exit(pytest.main({arguments}))", JAX_NUM_CPU_DEVICES="4")
    assert done.returncode == 0, done.stdout + done.stderr
