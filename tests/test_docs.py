"""The manual's examples run, each page's in order, and print what it shows."""

import collections
import re
import sys
from pathlib import Path

import numpy
import pytest
from PIL import Image

from gluonish import optimizer, recordio
from tests.reference import printed_alike

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
PAGES = {
    path.name: examples
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (examples := EXAMPLE.findall(path.read_text(encoding="utf-8")))
}
del PAGES["architecture.md"][1:]  # sketches


def misprints(code, output, names):
    """Runs an example, and gives what it shows wrongly: `output`, or a comment after a `print`."""
    printed = collections.defaultdict(str)

    def record(*values, **_):
        printed[sys._getframe(1).f_lineno] += " ".join(map(str, values)) + "\n"

    names["print"] = record
    exec(compile(code, "train.py", "exec"), names)
    pairs = [(output, "".join(printed.values()))] if output else []
    for number, line in enumerate(code.splitlines(), 1):
        if shown := re.fullmatch(r" *print\(.*\)  # (.*)", line):
            pairs.append((shown[1], printed[number]))
    return [pair for pair in pairs if not printed_alike(*pair)]


def make_pictures():
    """The reader's own files, which the page on loading data names."""
    pictures = numpy.random.default_rng(0).integers(256, size=(8, 260, 300, 3), dtype="uint8")
    for number, picture in enumerate(pictures):
        path = Path("pets", ("cat", "dog")[number % 2], f"{number}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(path)
    for name, label in ("packed", 1), ("boxes", [2, 5, 0, 0.1, 0.1, 0.9, 0.9]):
        records = recordio.MXIndexedRecordIO(f"{name}.idx", f"{name}.rec", "w")
        for number, picture in enumerate(pictures):
            records.write_idx(number, recordio.pack_img((0, label, number, 0), picture))
        records.close()


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_print_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(optimizer.Optimizer.opt_registry, "signdescent", None)  # undone afterwards
    if page == "data.md":
        make_pictures()
    names = {"__name__": "examples"}
    for code, output in PAGES[page]:
        assert misprints(code, output, names) == []


def test_a_wrong_result_is_noticed():
    assert misprints("print(1 + 1)  # 3", "2", {}) == [("3", "2\n")]
    assert misprints("print(1 + 1)  # 2", "4", {}) == [("4", "2\n")]
