"""Pack a folder of pictures into RecordIO files, or list them for packing later."""

from __future__ import annotations

import argparse
import contextlib
import functools
import glob
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.files import atomic_write
from gluonish._core.base.threads import map_ahead
from gluonish._formats import image_list, pictures
from gluonish._formats.image_list import Entry
from gluonish._formats.text import MissingFileError, is_clutter, open_binary
from gluonish._ops.image import geometry
from gluonish.recordio import MXIndexedRecordIO, pack

_SHUFFLE_SEED = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options, which are those of MXNet's tool."""
    add = parser.add_argument
    add("prefix", help="the start of the paths of the .lst, .rec and .idx files")
    add("root", help="the folder of pictures")

    add = parser.add_argument_group(
        "listing, which packing does first if there is no list"
    ).add_argument
    add("--list", action="store_true", help="only write PREFIX.lst")
    add(
        "--recursive",
        action="store_true",
        help="give each subfolder a label (the default if ROOT holds no pictures)",
    )
    add("--exts", nargs="+", default=list(pictures.FORMATS), help="the extensions to take")
    add("--chunks", type=int, default=1, help="how many lists to split into")
    add("--train-ratio", type=float, default=1.0, help="the share that goes in PREFIX_train.lst")
    add(
        "--test-ratio",
        type=float,
        default=0.0,
        help="the share in PREFIX_test.lst; the rest is in PREFIX_val.lst",
    )
    add("--no-shuffle", dest="shuffle", action="store_false", help="keep the order of the paths")

    add = parser.add_argument_group("packing").add_argument
    add("--pass-through", action="store_true", help="store each file's bytes as they are")
    add("--resize", type=int, default=0, help="make this the shorter side")
    add("--center-crop", action="store_true", help="crop to a square")
    add(
        "--quality",
        type=int,
        default=95,
        help="1 to 100 for JPEG; the compression, 0 to 9, for PNG",
    )
    add("--encoding", choices=[".jpg", ".png"], default=".jpg", help="the format to store")
    add("--color", type=int, choices=[1, 0, -1], default=1, help="colour, grey, or as stored")
    add(
        "--pack-label",
        action="store_true",
        help="store all of a line's labels, and not just the first",
    )
    add("--num-thread", type=int, default=os.cpu_count() or 1, help="how many threads encode")
    add("--skip-bad", action="store_true", help="leave out unreadable pictures, and do not stop")


def run(arguments: argparse.Namespace) -> int:
    """Write the lists, the record files, or both."""
    _check(arguments)
    lists = [] if arguments.list else _existing_lists(arguments.prefix)
    if lists and (arguments.chunks, arguments.train_ratio, arguments.shuffle) != (1, 1, True):
        raise MXNetValueError(
            f"the options for listing cannot apply, since {lists[0]} exists.",
            fix="add --list to write it again",
        )
    if lists and (arguments.recursive or arguments.exts != list(pictures.FORMATS)):
        # No error, since scripts for MXNet's tool often repeat these when they pack.
        print(f"{lists[0]} exists, so --recursive and --exts change nothing", file=sys.stderr)
    lists = lists or _write_lists(arguments)
    for path in [] if arguments.list else lists:
        _pack(path, arguments)
    return 0


def _check(arguments: argparse.Namespace) -> None:
    if not os.path.isdir(arguments.root):
        raise MissingFileError(f"there is no folder {arguments.root}.")
    train, test = arguments.train_ratio, arguments.test_ratio
    if not (train >= 0 and test >= 0 and train + test <= 1 + 1e-9):
        raise MXNetValueError(
            "--train-ratio and --test-ratio must be shares that add up to 1 at most."
        )
    if min(arguments.chunks, arguments.num_thread) < 1 or arguments.resize < 0:
        raise MXNetValueError("--chunks, --num-thread and --resize must be positive.")
    if arguments.pass_through and (
        arguments.resize or arguments.center_crop or not arguments.color
    ):
        raise MXNetValueError("--pass-through cannot go with options that change the pictures.")


def _existing_lists(prefix: str) -> list[Path]:
    if prefix.lower().endswith(".lst"):
        return [Path(prefix)]
    found = glob.glob(f"{glob.escape(prefix)}*.[lL][sS][tT]")
    return [Path(path) for path in sorted(found) if not is_clutter(Path(path).name)]


def _folders(root: str, extensions: set[str]) -> Iterator[list[Path]]:
    """The pictures of each folder, from ``root`` down, as paths from there."""
    seen = set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
        paths = (Path(folder, name).relative_to(root) for name in sorted(files))
        yield [p for p in paths if p.suffix.lower() in extensions and not is_clutter(p.name)]


def _write_lists(arguments: argparse.Namespace) -> list[Path]:
    extensions = {"." + extension.lower().lstrip(".") for extension in arguments.exts}
    folders = _folders(arguments.root, extensions)
    top = next(folders)
    classes = [top] if top and not arguments.recursive else list(filter(None, [top, *folders]))
    if not classes:
        raise MXNetValueError(
            f"{arguments.root} has no pictures.", expected=" ".join(sorted(extensions))
        )
    entries: list[tuple[int, Entry]] = []
    for label, paths in enumerate(classes):
        print(paths[0].parent, label)
        entries += enumerate((Entry((label,), path.as_posix()) for path in paths), len(entries))
    if arguments.shuffle:
        np.random.default_rng(_SHUFFLE_SEED).shuffle(entries)  # type: ignore[arg-type]

    contents, stem = {}, arguments.prefix.removesuffix(".lst")
    for i in range(arguments.chunks):
        chunk = entries[
            i * len(entries) // arguments.chunks : (i + 1) * len(entries) // arguments.chunks
        ]
        test = int(len(chunk) * arguments.test_ratio)
        has_rest = arguments.train_ratio + arguments.test_ratio < 1 - 1e-9
        train = test + int(len(chunk) * arguments.train_ratio) if has_rest else len(chunk)
        parts = {"_test": chunk[:test], "_train": chunk[test:train], "_val": chunk[train:]}
        for suffix, part in ({"": chunk} if arguments.train_ratio == 1 else parts).items():
            if part:
                name = f"{stem}{f'_{i}' if arguments.chunks > 1 else ''}{suffix}.lst"
                contents[Path(name)] = image_list.formatted(part)
    for path, content in contents.items():
        with atomic_write(path) as file:
            file.write(content)
    return list(contents)


def _record(arguments: argparse.Namespace, index: int, entry: Entry) -> bytes | MXNetError:
    """An entry's record, or why its picture cannot be read."""
    path = image_list.located(arguments.root, entry.path)
    try:
        with open_binary(path) as file:
            data = file.read()
        pixels = pictures.decode(data, arguments.color, path, pictures.any_file)
    except MXNetError as error:
        return error
    if not arguments.pass_through:
        if arguments.encoding == ".jpg":
            pixels = pictures.high_bytes(pixels)
        if arguments.center_crop:
            side = min(pixels.shape[:2])
            pixels = geometry.center_crop(pixels, width=side, height=side)
        if arguments.resize:
            pixels = geometry.resize(pixels, size=arguments.resize, keep_ratio=True)
        data = pictures.encode(pixels, arguments.encoding, arguments.quality)
    several = arguments.pack_label and len(entry.labels) > 1
    return pack((0, entry.labels if several else entry.labels[0], index, 0), data)


def _pack(path: Path, arguments: argparse.Namespace) -> None:
    entries, target = image_list.read(path), path.with_suffix(".rec")
    if min(entries) < 0:
        raise MXNetValueError(f"{path} has a negative index.", got=min(entries))
    if not arguments.pack_label and any(len(entry.labels) > 1 for entry in entries.values()):
        print(f"{path}: only first labels are kept; --pack-label keeps all", file=sys.stderr)
    threads = arguments.num_thread
    made = map_ahead(functools.partial(_record, arguments), entries.items(), threads, 4 * threads)
    with (
        contextlib.closing(made),
        MXIndexedRecordIO(path.with_suffix(".idx"), target, "w") as writer,
    ):
        for index, record in zip(tqdm(entries, target.name, disable=None), made, strict=True):
            if isinstance(record, bytes):
                writer.write_idx(index, record)
            elif arguments.skip_bad:
                print(f"skipped: {record.args[0]}", file=sys.stderr)
            else:
                raise MXNetError(
                    f"{record.args[0]} {target} has only the {len(writer.keys)} picture(s) before it.",
                    got=record._details.get("got"),
                    fix="mend or remove the file, or pass --skip-bad; then pack again",
                )
    print(f"{target}: {len(writer.keys)} pictures")
