import errno
import io
import json
import os
import signal
import struct
import tracemalloc
import zipfile
from unittest import mock

import numpy as onp
import pytest
import safetensors.numpy

import gluonish as mx
from gluonish import nd, np, npx
from gluonish._core.base import files as core_files
from gluonish.gluon import nn
from tests.formats import mxnet_programs as programs
from tests.formats.recorded import expected, files
from tests.support import python


def test_mxnets_files_load_as_in_mxnet_and_ours_are_the_same(dialect, tmp_path):
    for name, (is_np, save, load) in programs.writers().items():
        programs.set_semantics(is_np)
        theirs, wanted = files(dialect)[name], expected(dialect, "loaded")[name]
        (tmp_path / "theirs").write_bytes(theirs)
        save(tmp_path / "ours")
        for path in ("theirs", "ours"):
            assert programs.described(load(tmp_path / path)) == wanted, (name, path)
        # Zip archives hold dates, and MXNet's sparse records a wrong shape that it never reads.
        if not theirs.startswith(b"PK") and name not in ("sparse", "one"):
            assert (tmp_path / "ours").read_bytes() == theirs, name


def test_flat_names_fit_a_network_without_scopes_by_the_order_of_its_layers(tmp_path):
    (tmp_path / "flat").write_bytes(files("1.9")["flat"])
    loaded = programs.load_network(tmp_path / "flat")
    assert programs.described(loaded) == expected("1.9", "loaded")["parameters"]
    net = nn.Sequential()
    net.add(nn.Dense(1, use_bias=False), nn.Dense(1, use_bias=False))
    one = onp.ones((1, 1), "f")
    for unordered in (("x_dense1", "x_dense0"), ("x_dense0", "x_conv0")):
        with pytest.raises(AssertionError, match="does not match"):
            net.load_dict({f"{layer}_weight": one for layer in unordered})


def test_safetensors_agree_with_their_own_library(tmp_path):
    net = programs.network()
    net[0].cast("float16")
    arrays = {name: x.data().asnumpy() for name, x in net.collect_params().items()}
    net.save_parameters(tmp_path / "net.SafeTensors")
    onp.testing.assert_equal(safetensors.numpy.load_file(tmp_path / "net.SafeTensors"), arrays)
    arrays |= {"scalar": onp.array(2), "empty": onp.zeros((0, 2), "u2"), "é": onp.array([True])}
    safetensors.numpy.save_file(arrays, tmp_path / "any name", {"format": "pt"})
    loaded = {name: x.asnumpy() for name, x in npx.load(tmp_path / "any name").items()}
    assert loaded.keys() == arrays.keys()
    for name, array in arrays.items():
        onp.testing.assert_array_equal(loaded[name], array, strict=True)


def test_safetensors_keep_bfloat16_and_fill_sparse_parameters(tmp_path):
    def block():
        made = mx.gluon.Block()
        made.half = mx.gluon.Parameter(shape=2, dtype="bfloat16", init="ones")
        made.rows = mx.gluon.Parameter(shape=(2, 2), stype="row_sparse", init="ones")
        return made

    saved, loaded = block(), block()
    saved.initialize()
    saved.save_parameters(tmp_path / "a.safetensors")
    loaded.load_parameters(tmp_path / "a.safetensors")
    assert (loaded.half.data().dtype.name, loaded.half.data().tolist()) == ("bfloat16", [1, 1])
    assert loaded.rows.row_sparse_data(nd.array([1])).asnumpy().tolist() == [[0, 0], [1, 1]]


def zipped(members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def npy(shape="(1,)", dtype="<f4"):
    header = f"{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + struct.pack("<f", 3)


def tensors(**entry):
    header = json.dumps({"a": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4], **entry}})
    return struct.pack("<Q", len(header)) + header.encode() + bytes(4)


def test_an_archive_zipped_again_on_a_mac_and_python_2s_headers_load():
    data = zipped({"x/": b"", "a.npy": npy("(1L,)"), "__MACOSX/._a.npy": b"junk"})
    assert programs.described(nd.load_frombuffer(data)) == {"a": ["default", "float32", [1], [3]]}


BAD_FILES = {
    "web page": "<html>Not Found</html>".encode("utf-16"),
    "beside its graph": b'\xef\xbb\xbf{\r\n "nodes": []}',
    "unpack it first": b"\x1f\x8b\x08\0\0\0\0\0\0\0",
    "nothing but zeros": bytes(5000),
    "pickle": b"\x80\x02}q\0.",
    "'archive/data.pkl', not an .npz": zipped({"archive/data.pkl": b""}),
    "another method than deflate": zipped({"a.npy": npy()}, zipfile.ZIP_BZIP2),
    r"claims the shape \(1099511627776,\)": npy(f"({2**40},)"),
    "header cannot be read": b"\x93NUMPY\2\0\xff\xff\xff\xff{",
    "dtype complex64": npy(dtype="<c8"),
    "header claims 4398046511104 bytes": struct.pack("<Q", 2**42) + b'{"a"',
    "4398046511104 more bytes": tensors(shape=[2**40], data_offsets=[0, 2**42]),
    "does not fit its shape": tensors(shape=[2]),
    "F8_E4M3": tensors(dtype="F8_E4M3"),
}


@pytest.mark.parametrize(("cause", "data"), BAD_FILES.items(), ids=range(len(BAD_FILES)))
def test_a_bad_file_is_named_with_its_cause(cause, data, tmp_path):
    (tmp_path / "веса").write_bytes(data)
    with pytest.raises(mx.MXNetError, match=f"cannot load .*веса: .*{cause}"):
        nd.load(tmp_path / "веса")


def test_a_mismatch_lists_every_parameter():
    net = nn.Sequential()
    net.add(*(nn.Dense(1, in_units=1) for _ in range(20)))
    saved = {name: onp.ones(2, "f") for i in range(20) for name in (f"{i}.bias", f"{i}.other")}
    with pytest.raises(AssertionError) as caught:
        net.load_dict(saved)
    listed = {line.split(":")[0].strip() for line in str(caught.value).splitlines()}
    assert listed >= {f"{i}.{name}" for i in range(20) for name in ("weight", "bias", "other")}


@pytest.mark.parametrize("suffix", ["params", "npz", "safetensors"])
@pytest.mark.parametrize("initialized", [False, True])
def test_loading_holds_one_copy_of_the_arrays(suffix, initialized, tmp_path):
    def block():
        made = mx.gluon.Block()
        made.weight = mx.gluon.Parameter(shape=1 << 20, grad_req="null", init="ones")
        return made

    saved, loaded, path = block(), block(), tmp_path / f"a.{suffix}"
    saved.initialize()
    npx.savez(path, weight=saved.weight.data()) if suffix == "npz" else saved.save_parameters(path)
    if initialized:
        loaded.initialize()
    tracemalloc.start()
    try:
        loaded.load_parameters(path)
        held = loaded.weight.data()._read().data
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert isinstance(held, onp.ndarray)  # so no copy is pending, or made where this cannot see
    assert peak < 1.25 * path.stat().st_size


def trainer():
    return mx.gluon.Trainer(programs.network().collect_params(), "sgd")


SAVERS = {
    "a.params": lambda path: programs.network().save_parameters(path),
    "a.safetensors": lambda path: programs.network().save_parameters(path),
    "a.nd": lambda path: nd.save(path, nd.ones(3)),
    "a.npy": lambda path: npx.save(path, np.ones(3)),
    "a.npz": lambda path: npx.savez(path, np.ones(3)),
    "a.states": lambda path: trainer().save_states(path),
    "a.ckpt": lambda path: mx.checkpoint.save(path, programs.network()),
}


@pytest.mark.parametrize(("name", "save"), SAVERS.items(), ids=SAVERS)
def test_a_disk_that_is_full_for_a_moment_leaves_the_old_file(name, save, tmp_path, monkeypatch):
    class FullOnce(io.FileIO):
        is_full = True

        def write(self, data):
            if self.is_full:
                self.is_full = False
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    monkeypatch.setattr(
        core_files, "_Partial", type("Partial", (core_files._Partial, FullOnce), {})
    )
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(OSError, match=f"No space left.*{name}"):
        save(tmp_path / name)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, b"old")]


def test_a_process_killed_in_the_middle_of_a_save_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    done = python(
        "import os, resource, signal, numpy; from gluonish import nd\n"
        "x = nd.array(numpy.ones(100_000))\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))\n"
        "nd.save(os.environ['TARGET'], x)",
        TARGET=str(tmp_path / "a"),
        PYTHONDONTWRITEBYTECODE="1",
    )
    assert done.returncode == -signal.SIGXFSZ
    assert (tmp_path / "a").read_bytes() == b"old" and len(list(tmp_path.iterdir())) == 2
    nd.save(tmp_path / "b", nd.ones(1))
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]


def test_a_save_clears_no_live_writers_file(tmp_path):
    elsewhere = [tmp_path / f".a.{digit * 16}.part" for digit in "01"]  # another host's
    for path in (*elsewhere, tmp_path / ".a.part"):
        path.touch()
        os.utime(path, (0, 0))
    elsewhere[0].touch()
    with core_files.atomic_write(tmp_path / "a") as file:
        file.write(b"slow")
        nd.save(tmp_path / "a", nd.ones(1))
    assert (tmp_path / "a").read_bytes() == b"slow"
    assert sorted(os.listdir(tmp_path)) == [elsewhere[0].name, ".a.part", "a"]


def test_saves_do_not_each_list_a_large_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(core_files, "_NAMES_PER_SAVE", 2)
    for name in "abcdef":
        (tmp_path / name).touch()
    with mock.patch("os.listdir", wraps=os.listdir) as listdir:
        for _ in range(8):
            nd.save(tmp_path / "a", nd.ones(1))
    assert listdir.call_count == 2


@pytest.mark.parametrize("old", [b"old", b"old" * 999])
def test_a_file_that_is_mounted_alone_is_written_in_place(tmp_path, monkeypatch, old):
    nd.save(path := tmp_path / "a", nd.ones(3))
    new = path.read_bytes()
    path.write_bytes(old)
    monkeypatch.setattr(os, "replace", mock.Mock(side_effect=OSError(errno.EBUSY, "busy")))
    full = [None, OSError(errno.ENOSPC, "No space left on device")]
    with mock.patch("os.fsync", side_effect=full), pytest.raises(OSError, match="No space"):
        nd.save(path, nd.ones(3))
    assert path.read_bytes() == old
    nd.save(path, nd.ones(3))
    assert path.read_bytes() == new and os.listdir(tmp_path) == ["a"]


def test_a_save_keeps_a_link_a_mode_and_a_pipe(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    nd.save(tmp_path / "link", nd.ones(1))
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        nd.save(tmp_path / "pipe", nd.ones(1))
        assert pipe.read() == (tmp_path / "real").read_bytes()
    with pytest.raises(IsADirectoryError):
        nd.save(tmp_path, nd.ones(1))


def test_arrays_large_enough_for_two_threads_come_back_whole(tmp_path):
    values = onp.arange(600_001, dtype="float32")
    nd.save(tmp_path / "large", [nd.array(values), nd.array(-values), nd.ones(1)])
    for loaded, wanted in zip(nd.load(tmp_path / "large"), (values, -values, [1]), strict=True):
        onp.testing.assert_array_equal(loaded.asnumpy(), wanted)
