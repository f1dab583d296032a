"""The file of a training run's state: an ``.npz`` archive with one member of JSON.

The member ``manifest`` holds the UTF-8 bytes of ``{"format": "gluonish training state", "version":
1, "kind": ..., "contents": ...}``. The other members are arrays, named ``0``, ``1`` and so on, to
which the contents refer by number. In version 2 the manifest also has ``"shards": {"folder": ...,
"arrays": [...]}``, which says that those arrays are in a folder beside the file.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile

import numpy as np

from gluonish._formats import opening, pickles, shards
from gluonish._formats.numpy_files import read_npz, write_npz
from gluonish._formats.stored import FormatError

FORMAT, VERSION, SHARDED_VERSION = "gluonish training state", 1, 2
# What MXNet had, as pickles. Programs save one of these and load it as the other.
_OPTIMIZER_KINDS = ("trainer states", "updater states")
_FOLDER = re.compile(r"[^/\\]+\.shards-[0-9a-f]{8}")


def write(
    file: BinaryIO, kind: str, contents: Any, arrays: Sequence[Any], folder: str | None = None
) -> None:
    """Write JSON data and the arrays that it refers to. Those that are None are in ``folder``."""
    manifest = {"format": FORMAT, "version": VERSION, "kind": kind, "contents": contents}
    members = {str(i): array for i, array in enumerate(arrays) if array is not None}
    if folder is not None:
        apart = [i for i, array in enumerate(arrays) if array is None]
        manifest |= {"version": SHARDED_VERSION, "shards": {"folder": folder, "arrays": apart}}
    text = np.frombuffer(json.dumps(manifest, separators=(",", ":")).encode(), np.uint8)
    write_npz(file, {"manifest": text, **members})


def manifest_in(members: dict[str, Any]) -> dict[str, Any] | None:
    """The manifest among an archive's arrays, if there is one."""
    text = members.get("manifest")
    try:
        manifest = json.loads(text.tobytes()) if isinstance(text, np.ndarray) else None
    except (ValueError, RecursionError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


def folder_of(path: Path) -> Path | None:
    """The folder of shards that the file at ``path`` names, if it is such a file."""
    try:
        with np.load(path) as archive:
            return _folder(path, manifest_in({"manifest": archive["manifest"]}) or {})
    except (OSError, EOFError, LookupError, TypeError, ValueError, BadZipFile, FormatError):
        return None


def _folder(path: Path, manifest: dict[str, Any]) -> Path:
    if not _FOLDER.fullmatch(name := manifest["shards"]["folder"]):
        raise FormatError(f"its shards must lie beside it, and not in {name!r}")
    return path.resolve().with_name(name)


def read(file: BinaryIO, kind: str) -> tuple[Any, dict[str, Any]]:
    """The JSON data of a file of this kind, and its arrays by name; or MXNet's ``Pickle`` of it.

    An array in shards is a ``shards.Stored``.
    """
    formats = (opening.NPZ, opening.PICKLE) if kind in _OPTIMIZER_KINDS else (opening.NPZ,)
    if opening.identify(file, formats, "gluonish did not write it") == opening.PICKLE:
        return pickles.read(file), {}
    members: dict[str, Any] = read_npz(file)
    if (manifest := manifest_in(members)) is None:
        raise FormatError(opening.ONLY_ARRAYS)
    if manifest.get("version") not in (VERSION, SHARDED_VERSION):
        raise FormatError(
            f"its format is version {manifest.get('version')!r}, and this gluonish reads "
            f"versions {VERSION} and {SHARDED_VERSION}; upgrade gluonish"
        )
    if manifest.get("kind") not in (_OPTIMIZER_KINDS if kind in _OPTIMIZER_KINDS else (kind,)):
        raise FormatError(f"it was saved as {manifest.get('kind')!r}, not as {kind!r}")
    if manifest["version"] == SHARDED_VERSION:
        if not (folder := _folder(Path(file.name), manifest)).is_dir():
            raise FormatError(f"the folder of its shards, {folder.name!r}, must lie beside it")
        names = [str(int(number)) for number in manifest["shards"]["arrays"]]
        members |= {name: shards.Stored(folder, name) for name in names}
    return manifest.get("contents"), members
