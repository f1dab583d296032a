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

from gluonish._formats.numpy_files import NPZ_MAGIC, read_npz, write_npz
from gluonish._formats.stored import FormatError

FORMAT, VERSION = "gluonish training state", 1
_PICKLE_MAGIC = b"\x80"


def write(file: BinaryIO, kind: str, contents: Any, arrays: Sequence[np.ndarray]) -> None:
    """Write JSON data and the arrays that it refers to."""
    manifest = {"format": FORMAT, "version": VERSION, "kind": kind, "contents": contents}
    text = np.frombuffer(json.dumps(manifest, separators=(",", ":")).encode(), np.uint8)
    write_npz(file, {"manifest": text, **{str(i): array for i, array in enumerate(arrays)}})


def read(file: BinaryIO, kind: str) -> tuple[Any, dict[str, Any]]:
    """The JSON data of a file of this kind, and its arrays by name."""
    start = file.read(2)
    if start.startswith(_PICKLE_MAGIC):
        raise FormatError(
            "it is a pickle, as MXNet wrote them, and loading one would run code from it; "
            "load the parameters alone and let the optimizer start afresh"
        )
    if start != NPZ_MAGIC:
        raise FormatError("gluonish did not write it" if start else "it is empty")
    members = read_npz(file)
    text = members.pop("manifest", None)
    try:
        manifest = json.loads(text.tobytes()) if isinstance(text, np.ndarray) else None
    except (ValueError, RecursionError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise FormatError("it holds arrays alone, as a file of parameters does")
    if manifest.get("version") != VERSION:
        raise FormatError(
            f"its format is version {manifest.get('version')!r}, and this gluonish reads "
            f"version {VERSION}; upgrade gluonish"
        )
    if manifest.get("kind") != kind:
        raise FormatError(f"it was saved as {manifest.get('kind')!r}, not as {kind!r}")
    return manifest.get("contents"), members
