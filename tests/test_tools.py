"""The benchmarks and scripts run too seldom for a renamed helper to be noticed there."""

import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TOOLS = [
    f"{folder}.{path.stem}"
    for folder in ("benchmarks", "scripts")
    for path in sorted((ROOT / folder).glob("*.py"))
]
# These import what only their own `make` target installs.
ELSEWHERE = {
    *("benchmarks.torch_workloads", "benchmarks.workloads"),
    *("scripts.site_hooks", "scripts.tutorials", "scripts.cuda_compile"),
}


@pytest.mark.parametrize("name", [name for name in TOOLS if name not in ELSEWHERE])
def test_a_tool_imports(name):
    assert importlib.import_module(name).__doc__, "say what it is for"
