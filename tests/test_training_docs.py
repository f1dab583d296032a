"""The examples of the pages on training and on JAX run, each page's in order."""

import re
from pathlib import Path

import pytest

from gluonish import optimizer


@pytest.mark.parametrize("page", ["training.md", "jax.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert len(examples) >= 3
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(optimizer.Optimizer.opt_registry, "signdescent", None)  # undone afterwards
    exec(compile("\n".join(examples), page, "exec"), {"__name__": "examples"})
