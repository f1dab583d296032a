"""What saving does to the file that is there, and record files that are cut, shared or split."""

import contextlib
import os
import tempfile
import warnings
from pathlib import Path

import mxnet as mx
import numpy as onp
from mxnet import gluon, nd, recordio

from tests.parity.kit import Cases

cases = Cases(hybrid=False, frontend="nd", dialects=("1.9",))


def case(script):
    """Register a script that is given an empty folder, and whose result is compared as text."""

    def in_folder(_):
        with tempfile.TemporaryDirectory() as folder:
            return str(script(Path(folder)))

    cases.script(script.__name__, in_folder)


@contextlib.contextmanager
def ordinary_user():
    me = os.geteuid()
    os.seteuid(me or 65534)  # root may write anything
    try:
        yield
    finally:
        os.seteuid(me)


def savers():
    net, x = gluon.nn.Dense(1, in_units=1), nd.ones((1, 1))
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "sgd")
    return {
        "arrays": lambda path: nd.save(path, x),
        "parameters": net.save_parameters,
        "states": trainer.save_states,
        "graph": mx.sym.var("x").save,
        "records": lambda path: recordio.MXRecordIO(path, "w").close(),
    }


@case
def permissions(root):
    root.chmod(0o755)
    found = {}
    for name, save in savers().items():
        save(str(root / name))  # which imports all that it needs, while it may
        for folder_mode, file_mode in ((0o777, 0o444), (0o555, 0o666), (0o1777, 0o666)):
            (folder := root / f"{name}{folder_mode}").mkdir()
            (path := folder / "a").write_bytes(b"old" * 999)
            path.chmod(file_mode)
            folder.chmod(folder_mode)
            with ordinary_user(), contextlib.suppress(OSError, mx.MXNetError):
                save(str(path))
            found[name, oct(folder_mode), oct(file_mode)] = (
                {b"old" * 999: "kept", (root / name).read_bytes(): "saved"}[path.read_bytes()],
                oct(path.stat().st_mode),
                path.stat().st_uid == os.geteuid(),
                os.listdir(folder),
            )
            folder.chmod(0o755)
    return found


@case
def owner_and_links(folder):
    owner = os.geteuid() or 65534
    for name in "ab":
        (folder / name).touch()
        os.chown(folder / name, owner, -1)
    os.link(folder / "b", folder / "c")
    for name in "ab":
        nd.save(str(folder / name), nd.ones(2))
    paths = sorted(folder.iterdir())
    return [
        (p.name, p.stat().st_uid == owner, nd.load(str(p))[0].asnumpy().tolist()) for p in paths
    ]


def packed(stem, ids):
    """Pictures that are labelled with their ids. The first two are much the longest."""
    writer = recordio.MXIndexedRecordIO(f"{stem}.idx", f"{stem}.rec", "w")
    for i in ids:
        record = recordio.pack_img((0, i, i, 0), onp.zeros((4, 4, 3), "uint8"), img_fmt=".bmp")
        writer.write_idx(i, record + bytes(400 * (i < 2)))
    writer.close()
    return f"{stem}.rec", f"{stem}.idx"


def labels(rec, num_parts=1, **options):
    options.update(path_imgrec=rec, data_shape=(3, 4, 4), batch_size=1, verbose=False)
    parts = (
        mx.io.ImageRecordIter(num_parts=num_parts, part_index=i, **options)
        for i in range(num_parts)
    )
    return [[int(batch.label[0].asscalar()) for batch in part] for part in parts]


@case
def parts(folder):
    rec, index = packed(folder / "a", range(10))
    found = [labels(rec, n, **given) for n in (2, 3, 4) for given in ({}, {"path_imgidx": index})]
    Path(index).write_text("".join(reversed(Path(index).read_text().splitlines(True))))
    return found, labels(rec, 2, path_imgidx=index)


@case
def several_files(folder):
    (folder / "shards").mkdir()
    a, b = packed(folder / "a", range(4))[0], packed(folder / "b", range(4, 9))[0]
    for i in (20, 21):
        os.remove(packed(folder / f"shards/{i}", [i, i + 5])[1])
    for name, rows in (("1.csv", "1\n2\n"), ("2.csv", "3\n")):
        (folder / name).write_text(rows)
    table = mx.io.CSVIter(data_csv=f"{folder}/2.csv;{folder}/1.csv", data_shape=(1,), batch_size=3)
    return (
        labels(f"{b};{a};"),
        labels(f"{a};{b}", 2),
        sorted(labels(f"{folder}/shards;{a}")[0]),  # MXNet takes a folder in any order
        table.next().data[0].asnumpy().tolist(),
    )


@case
def growing(folder):
    writer = recordio.MXIndexedRecordIO(f"{folder}/a.idx", f"{folder}/a.rec", "w")
    for key in range(3000):
        writer.write_idx(key, b"%d" % key)
    found = sorted(os.listdir(folder)), (folder / "a.idx").read_text()[:20]
    first = recordio.MXRecordIO(f"{folder}/a.rec", "r").read()
    writer.close()
    return found, first


@case
def cut(folder):
    rec, index = packed(folder / "a", range(5))
    whole, last, found = Path(rec).read_bytes(), int(Path(index).read_text().split()[-1]), []
    for size in (last + 20, last + 5, last):
        Path(rec).write_bytes(whole[:size])
        reader = recordio.MXRecordIO(rec, "r")
        found.append([recordio.unpack(reader.read())[0].id for _ in range(4)])
        try:
            found.append(reader.read())
        except mx.MXNetError:
            found.append("error")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is cut short")
        return found, labels(rec, path_imgidx=index)
