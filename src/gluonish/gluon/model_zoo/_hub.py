"""A model's files on the Hugging Face Hub or in a folder. No code in them is ever run."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError, missing_extra
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._formats import json_text, safetensors
from gluonish._formats.stored import FormatError

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def _safetensors() -> Any:
    try:
        import safetensors as library
    except ImportError:
        raise missing_extra("A pretrained model", "safetensors", "pretrained") from None
    return library


class Repository:
    """The files of one model: those in a folder, or else on the Hub under that name."""

    def __init__(self, source: PathLike, revision: str | None = None) -> None:
        self.name, self._revision = str(source), revision
        self._failure: MXNetError | None = None  # why a file that seemed absent may not be
        self._folder = folder if (folder := Path(source).expanduser()).is_dir() else None
        if self._folder is None and not (isinstance(source, str) and _NAME.fullmatch(source)):
            expected = (
                "a folder with config.json, or a name on the Hub such as openai-community/gpt2"
            )
            raise MXNetValueError(f"there is no folder {source}.", expected=expected)
        if self._folder is not None and revision is not None:
            raise MXNetValueError(f"{source} is a folder, and only the Hub has revisions.")

    def find(self, name: str) -> Path | None:
        """Where a file is, after a download if need be; None if the model has no such file."""
        if self._folder is not None:
            return path if (path := self._folder / name).is_file() else None
        try:
            from huggingface_hub import errors, hf_hub_download
        except ImportError:
            raise missing_extra("A pretrained model", "huggingface-hub", "pretrained") from None
        try:
            path = Path(hf_hub_download(self.name, name, revision=self._revision))
        except Exception as error:  # the Hub's client has many kinds
            failure = MXNetError(
                f"cannot fetch {name} of {self.name} from the Hugging Face Hub.",
                got=f"{type(error).__name__}: {error}",
                fix="check the name and the network, or pass a folder that has the files",
            )
            if not isinstance(error, errors.EntryNotFoundError):
                raise failure from error
            if isinstance(error, errors.LocalEntryNotFoundError):  # offline, and not in the cache
                self._failure = self._failure or failure
            return None
        # All files then come from one commit, and those in the cache need no request.
        self._revision = path.parent.name
        return path

    def lack(self, problem: str, fix: str = "") -> MXNetError:
        """The error for a file that is needed and was not found."""
        return self._failure or MXNetValueError(problem, fix=fix)

    def table(self, name: str) -> dict[str, Any] | None:
        """What a JSON file holds, if there is that file."""
        if (path := self.find(name)) is None:
            return None
        try:
            if isinstance(found := json_text.parse(path.read_bytes()), dict):
                return found
            raise FormatError("it is not a table of settings")
        except FormatError as error:
            raise MXNetValueError(f"cannot read {name} of {self.name}: {error}.") from None

    def _weight_files(self) -> list[Path]:
        if (whole := self.find(WEIGHTS)) is not None:
            return [whole]
        places = (self.table(INDEX) or {}).get("weight_map")
        if not isinstance(places, dict) or not places:
            raise self.lack(
                f"{self.name} has neither {WEIGHTS} nor an index of its shards.",
                fix="PyTorch's .bin files can hold code and are not read; convert them with "
                "save_pretrained of transformers",
            )
        files = []
        for name in dict.fromkeys(map(str, places.values())):
            if not re.fullmatch(r"\w[\w.-]*", name) or (path := self.find(name)) is None:
                raise self.lack(f"{INDEX} of {self.name} names {name!r}, which is not beside it.")
            files.append(path)
        return files

    @contextlib.contextmanager
    def weights(self) -> Iterator[dict[str, Any]]:
        """For each array's name, the open file from which to ``get_tensor`` or ``get_slice`` it."""
        library, files = _safetensors(), dict[str, Any]()
        with contextlib.ExitStack() as stack:
            for path in self._weight_files():
                try:
                    file = stack.enter_context(library.safe_open(path, "numpy"))
                except library.SafetensorError as error:
                    problem = f"cannot read {path.name} of {self.name}."
                    fix = "download it again; in a clone of git, run `git lfs pull`"
                    raise MXNetValueError(problem, got=error, fix=fix) from None
                files |= dict.fromkeys(file.keys(), file)
            yield files


def write(folder: PathLike, arrays: Mapping[str, np.ndarray], tables: Mapping[str, Any]) -> None:
    """Write a model's weights, and then its JSON files."""
    (folder := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
    with atomic_write(folder / WEIGHTS) as file:
        safetensors.write(file, arrays, {"format": "pt"})
    for name, table in tables.items():
        with atomic_write(folder / name) as file:
            file.write(json.dumps(table, indent=2, sort_keys=True).encode() + b"\n")
