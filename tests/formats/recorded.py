"""The files that the real MXNets wrote for ``mxnet_programs``."""

import functools
import json
import zipfile
from pathlib import Path


@functools.cache
def files(dialect):
    with zipfile.ZipFile(
        Path(__file__).parents[1] / f"fixtures/mxnet_files/{dialect}.zip"
    ) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def expected(dialect, part):
    return json.loads(files(dialect)["expected.json"])[part]
