"""LibSVM files: on each line a label, then ``index:value`` pairs with indices from 0."""

from __future__ import annotations

import array
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._formats import text

_SEPARATOR = re.compile(r'[\s,;|"]+')
_PAIR = re.compile(r"(?:^|[\s,;|\"])\d+:[-+.\d]+(?:$|[\s,;|\"eE])")


class Rows(NamedTuple):
    """A file's labels, and its features in compressed sparse rows."""

    labels: np.ndarray
    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray


def read(path: PathLike, width: int) -> Rows:
    """The rows of the files that ``text.files_of`` finds."""
    labels, data = array.array("f"), array.array("f")
    indices, indptr = array.array("q"), array.array("q", [0])
    for file in text.files_of(path):
        before = len(labels)
        for count, (number, line) in enumerate(text.lines(file)):
            first, *pairs = _SEPARATOR.sub(" ", line.partition("#")[0]).split() or [""]
            if (label := text.number(first)) is None:
                if len(labels) == before and count < text.MAX_HEADINGS and not _PAIR.search(line):
                    continue
                raise text.line_error(
                    file, number, "the label is not a number.", got=text.quoted(first)
                )
            features = _features(file, number, pairs, width)
            labels.append(label)
            indices.extend(columns := sorted(features))
            data.extend(map(features.__getitem__, columns))
            indptr.append(len(data))
    if not labels:
        raise MXNetValueError(f"{path} has no rows.", expected="lines such as '1 0:0.5 3:2'")
    return Rows(*map(np.asarray, (labels, data, indices, indptr)))


def _features(file: Path, number: int, pairs: list[str], width: int) -> dict[int, float]:
    features: dict[int, float] = {}
    for pair in pairs:
        name, _, given = pair.partition(":")
        if name == "qid":
            continue
        if not (name.isdecimal() and len(name) < 20) or (value := text.number(given)) is None:
            raise text.line_error(
                file,
                number,
                "bad feature.",
                expected="index:value, with a decimal point, after one label",
                got=text.quoted(pair),
            )
        if (index := int(name)) >= width:
            raise text.line_error(
                file,
                number,
                f"the index {index} does not fit the shape ({width},).",
                fix="indices count from 0: for a file that counts from 1, make the shape one larger",
            )
        if index in features:
            raise text.line_error(file, number, f"the index {index} is repeated.")
        features[index] = value
    return features
