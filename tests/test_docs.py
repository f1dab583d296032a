"""The manual's examples run, each page's in order."""

import re
from pathlib import Path

import pytest

from gluonish import optimizer

ROOT = Path(__file__).parents[1]
# The first has sketches, and the second needs a folder of the reader's pictures.
NOT_RUN = {"architecture.md", "data.md"}
PAGES = {
    path.name: examples
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (examples := re.findall(r"```python\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL))
    if path.name not in NOT_RUN
}
(KERNEL,) = re.findall(
    r"### Writing a kernel.*?```python\n(.*?)```",
    (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8"),
    re.DOTALL,
)
PAGES["architecture.md"] = [KERNEL]


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(optimizer.Optimizer.opt_registry, "signdescent", None)  # undone afterwards
    exec(compile("\n".join(PAGES[page]), page, "exec"), {"__name__": "examples"})
