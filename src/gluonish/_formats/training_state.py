"""The file of a training run's state: an ``.npz`` archive with one member of JSON.

The member ``manifest`` holds the UTF-8 bytes of ``{"format": "gluonish training state", "version":
1, "kind": ..., "contents": ...}``. The other members are arrays, named ``0``, ``1`` and so on, to
which the contents refer by number.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from gluonish._formats import opening, pickles
from gluonish._formats.numpy_files import read_npz, write_npz
from gluonish._formats.stored import FormatError

FORMAT, VERSION = "gluonish training state", 1
# What MXNet had, as pickles. Programs save one of these and load it as the other.
_OPTIMIZER_KINDS = ("trainer states", "updater states")


def write(file: BinaryIO, kind: str, contents: Any, arrays: Sequence[np.ndarray]) -> None:
    """Write JSON data and the arrays that it refers to."""
    manifest = {"format": FORMAT, "version": VERSION, "kind": kind, "contents": contents}
    text = np.frombuffer(json.dumps(manifest, separators=(",", ":")).encode(), np.uint8)
    write_npz(file, {"manifest": text, **{str(i): array for i, array in enumerate(arrays)}})


def manifest_in(members: dict[str, Any]) -> dict[str, Any] | None:
    """The manifest among an archive's arrays, if there is one."""
    text = members.get("manifest")
    try:
        manifest = json.loads(text.tobytes()) if isinstance(text, np.ndarray) else None
    except (ValueError, RecursionError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


def read(file: BinaryIO, kind: str) -> tuple[Any, dict[str, Any]]:
    """The JSON data of a file of this kind, and its arrays by name; or MXNet's ``Pickle`` of it."""
    formats = (opening.NPZ, opening.PICKLE) if kind in _OPTIMIZER_KINDS else (opening.NPZ,)
    if opening.identify(file, formats, "gluonish did not write it") == opening.PICKLE:
        return pickles.read(file), {}
    members = read_npz(file)
    if (manifest := manifest_in(members)) is None:
        raise FormatError(opening.ONLY_ARRAYS)
    if manifest.get("version") != VERSION:
        raise FormatError(
            f"its format is version {manifest.get('version')!r}, and this gluonish reads "
            f"version {VERSION}; upgrade gluonish"
        )
    if manifest.get("kind") not in (_OPTIMIZER_KINDS if kind in _OPTIMIZER_KINDS else (kind,)):
        raise FormatError(f"it was saved as {manifest.get('kind')!r}, not as {kind!r}")
    return manifest.get("contents"), members
