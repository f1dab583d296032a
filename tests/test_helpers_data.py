"""The helpers that fetch data use the files that are there, and otherwise say where to put them."""

import bz2
import gzip
import io
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import gluonish as mx
from gluonish import test_utils

MNIST = [f"{x}-{y}-ubyte" for x in ("train", "t10k") for y in ("images-idx3", "labels-idx1")]
CIFAR = [f"cifar/{x}.{y}" for x in ("train", "test") for y in ("rec", "lst")]
NOWHERE = "file:///nowhere"  # which `download` refuses


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()


def zipped(names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, name)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("get", "archive", "names"),
    [
        (test_utils.get_mnist_ubyte, "mnist.zip", MNIST),
        (test_utils.get_cifar10, "cifar10.zip", CIFAR),
    ],
)
def test_an_archive_is_asked_for_and_then_unpacked(get, archive, names, tmp_path):
    with pytest.raises(
        FileNotFoundError, match=f"put {names[0]}.* in {tmp_path}/data, or {archive}"
    ):
        get()
    Path("data", archive).write_bytes(zipped(names))
    get()
    assert [Path("data", name).read_text() for name in names] == names
    Path("data", archive).write_bytes(b"damaged")
    get()


def test_a_damaged_archive_leaves_no_file_to_be_taken_for_whole():
    last = MNIST[-1].encode()
    Path("data/mnist.zip").write_bytes(zipped(MNIST).replace(last * 2, last + last.upper()))
    with pytest.raises(mx.MXNetError, match=r"mnist\.zip is damaged"):
        test_utils.get_mnist_ubyte()
    assert [path.name for path in Path("data").iterdir()] == ["mnist.zip"]


def test_mnists_gzipped_files_will_do():
    for name in MNIST:
        Path("data", f"{name}.gz").write_bytes(gzip.compress(name.encode()))
    test_utils.get_mnist_ubyte()
    assert [Path("data", name).read_text() for name in MNIST] == MNIST


def test_the_pickled_mnist_is_asked_for():
    with pytest.raises(FileNotFoundError, match=r"put mnist\.pkl\.gz in"):
        test_utils.get_mnist_pkl()
    Path("data/mnist.pkl.gz").touch()
    test_utils.get_mnist_pkl()


def test_archives_at_an_address_are_taken_from_the_folder():
    Path("data/set.zip").write_bytes(zipped(["inner/a"]))
    test_utils.get_zip_data("data", f"{NOWHERE}/set.zip", "inner")
    Path("data/table.bz2").write_bytes(bz2.compress(b"1 2"))
    test_utils.get_bz2_data("data", "table", f"{NOWHERE}/x", "table.bz2")
    assert (Path("data/inner/a").read_text(), Path("data/table").read_text()) == ("inner/a", "1 2")


def test_an_archive_that_is_its_own_original_is_unpacked():
    Path("data/set.zip").write_bytes(zipped(["inner/a"]))
    test_utils.get_zip_data("data", f"{NOWHERE}/set.zip", "set.zip")
    assert Path("data/inner/a").exists()


def test_a_model_is_asked_for():
    with pytest.raises(FileNotFoundError, match=r"put net-symbol\.json, net-0000\.params in"):
        test_utils.download_model("net", "data")
    mx.model.save_checkpoint("data/net", 0, mx.sym.var("x") + 1, {}, {})
    addresses = {"net": {"symbol": NOWHERE, "params": NOWHERE}}
    for meta_info in (None, addresses):
        assert test_utils.download_model("net", "data", meta_info) == ("data/net", 0)
    assert test_utils.download_model("other", "data", addresses) == (None, 0)


def test_the_path_of_im2rec_is_a_script():
    command = [sys.executable, test_utils.get_im2rec_path(), "--help"]
    assert (
        "--recursive" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    )
