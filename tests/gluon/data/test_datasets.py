"""Datasets on disk, and downloads from a server on this machine."""

import gzip
import hashlib
import http.server
import io
import os
import socket
import struct
import sys
import tarfile
import threading
import time
import traceback
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

import gluonish as mx
from gluonish._formats import pictures
from gluonish.gluon import _download, utils
from gluonish.gluon.data import DataLoader, vision
from gluonish.gluon.model_zoo import model_store

IMAGES = struct.pack(">4I", 0x803, 3, 2, 2) + bytes(range(12))
LABELS = struct.pack(">2I", 0x801, 3) + bytes([7, 8, 9])
NAMES = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"


def sha1(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    """The datasets' address is a port here on which nobody listens."""
    monkeypatch.setattr(_download, "_FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MXNET_GLUON_REPO", f"http://127.0.0.1:{held.getsockname()[1]}")
        yield


@pytest.fixture
def server(_offline, monkeypatch):
    """Gives the queued ``answers`` in turn, each a status or (content, declared length)."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append(self.path)
            answer = served.answers.pop(0)
            content, length = (b"", 0) if isinstance(answer, int) else answer
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Content-Length", str(length or len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.url = [], f"http://127.0.0.1:{served.server_port}"
        monkeypatch.setenv("MXNET_GLUON_REPO", served.url)
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        yield served
        served.shutdown()


def test_a_download_retries_until_it_is_whole_and_right(server, tmp_path):
    server.answers = [503, (b"go", 4), (b"evil", 0), (b"good", 0)]
    for _ in range(2):
        path = utils.download(f"{server.url}/a.bin", tmp_path, sha1_hash=sha1(b"good"))
    assert path == str(tmp_path / "a.bin") and (tmp_path / "a.bin").read_bytes() == b"good"
    assert len(server.asked) == 4 and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([404], "404"),
        ([202] * 2, "202"),
        ([(b"go", 4)] * 2, "2 bytes read"),
        ([(b"bad", 0)] * 2, "SHA-1"),
    ],
)
def test_a_failed_download_keeps_the_old_file(server, tmp_path, answers, message):
    server.answers = list(answers)
    (target := tmp_path / "a.bin").write_bytes(b"old")
    with pytest.raises(OSError, match=message):
        utils.download(f"{server.url}/a", target, sha1_hash=sha1(b"good"), retries=1)
    assert list(tmp_path.iterdir()) == [target] and target.read_bytes() == b"old"
    assert len(server.asked) == len(answers)


@pytest.mark.parametrize(
    "url",
    [
        "http://me:secret@{}/a",
        "http://secret@{}/a",
        "http://me:s@secret@{}/",
        "http://me:secret@{}",
        "http://me:a/secret@{}/a",
        "htp://me:secret@{}/a",
        "me:secret@{}/a",
    ],
)
def test_no_error_shows_a_password(server, tmp_path, url):
    server.answers = [401]
    address = server.url.removeprefix("http://")
    with pytest.raises(mx.MXNetError) as raised:
        utils.download(url.format(address), tmp_path)
    text = "".join(traceback.format_exception(raised.value))
    assert f"***@{address}" in text and "secret" not in text and not os.listdir(tmp_path)


def test_the_zoo_tells_a_mirror_that_lacks_a_model_from_one_that_fails(server):
    server.answers = [404, 403, (b"<html>", 0)]
    with pytest.raises(FileNotFoundError, match="404"):  # after which timm's weights may be used
        model_store.get_model_file("resnet18_v1")
    for message in ("403", "does not hold"):
        with pytest.raises(mx.MXNetError, match=message) as raised:
            model_store.get_model_file("resnet18_v1")
        assert not isinstance(raised.value, FileNotFoundError)


@pytest.mark.parametrize(
    ("spell", "pack"),
    [
        ("{}.gz".format, gzip.compress),
        ("{}.gz".format, bytes),
        (str, bytes),
        (lambda name: name.replace("-idx", ".idx").upper(), bytes),
    ],
)
def test_mnist_takes_the_files_that_are_there(tmp_path, spell, pack):
    (folder := tmp_path / "datasets/fashion-mnist").mkdir(parents=True)
    for name, content in zip(NAMES, (IMAGES, LABELS), strict=True):
        (folder / spell(name)).write_bytes(pack(content))
    dataset = vision.FashionMNIST(train=False)
    image, label = dataset[1]
    assert (image.tolist(), image.dtype) == ([[[4], [5]], [[6], [7]]], np.uint8)
    assert (label, label.dtype, len(dataset), dataset[:2][0].shape) == (
        8,
        np.int32,
        3,
        (2, 2, 2, 1),
    )


def test_mnist_downloads_only_what_is_missing(server, tmp_path, monkeypatch):
    (tmp_path / NAMES[0]).write_bytes(IMAGES)
    server.answers = [(packed := gzip.compress(LABELS, mtime=0), 0)]
    monkeypatch.setitem(vision.MNIST._digests, NAMES[1], sha1(packed))
    assert vision.MNIST(tmp_path, train=False, transform=lambda x, y: y + 1)[2] == 10
    assert server.asked == [f"/gluon/dataset/mnist/{NAMES[1]}.gz"]


def test_offline_the_error_says_which_files_go_where(tmp_path):
    with pytest.raises(mx.MXNetError) as raised:
        vision.MNIST(train=False)
    assert f"put {NAMES[0]}.gz and {NAMES[1]}.gz in {tmp_path}/datasets/mnist" in str(raised.value)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (IMAGES[:-1], "12 bytes"),
        (gzip.compress(IMAGES, mtime=0)[:-9], "damaged"),
        (b"<html>Not found</html>", "not an idx file"),
        (struct.pack(">4I", 0x803, 2**31, 2**31, 2), "too large"),
        (struct.pack(">4I", 0x803, 1, 1, 1) + b"x", "1 images and 3 labels"),
    ],
)
def test_bad_idx_files(tmp_path, images, message):
    (tmp_path / NAMES[0]).write_bytes(images)
    (tmp_path / NAMES[1]).write_bytes(LABELS)
    with pytest.raises(mx.MXNetError, match=f"(?s){NAMES[0]}.*{message}"):
        vision.MNIST(tmp_path, train=False)


def test_cifar_unpacks_inside_its_folder(tmp_path):
    planes = np.random.default_rng(0).integers(0, 256, (3, 32, 32), dtype="uint8")
    (root := tmp_path / "root").mkdir()
    with tarfile.open(root / "cifar-100-binary.tar.gz", "w:gz") as tar:
        for name in ("../test.bin", "../other", "deep/train.bin"):
            member = tarfile.TarInfo(name)
            member.size = 2 + planes.size
            tar.addfile(member, io.BytesIO(bytes([3, 77]) + planes.tobytes()))
    image, fine = vision.CIFAR100(root, fine_label=True)[0]
    assert (image.asnumpy() == planes.transpose(1, 2, 0)).all()
    assert (fine, vision.CIFAR100(root, train=False)[0][1]) == (77, 3)
    assert list(tmp_path.iterdir()) == [root] and len(list(root.iterdir())) == 3

    (root / "cifar-10-batches-bin").mkdir()
    (root / "cifar-10-batches-bin/test_batch.bin").write_bytes(b"\5" + planes.tobytes())
    assert vision.CIFAR10(root, train=False)[0][1] == 5


def flat(mode, colour):
    return Image.new(mode, (4, 2), colour)


def with_palette():
    image = flat("P", 1)
    image.putpalette([0, 0, 0, 10, 20, 30])
    return image, {"transparency": b"\0\x80"}


PICTURES = {  # name: the image and options to save it with, its colour
    "grey.png": ((flat("L", 70), {}), (70, 70, 70)),
    "grey alpha.png": ((flat("LA", (70, 9)), {}), (70, 70, 70)),
    "bits.bmp": ((flat("1", 1), {}), (255, 255, 255)),
    "palette.png": (with_palette(), (10, 20, 30)),
    "alpha.PNG": ((flat("RGBA", (10, 20, 30, 0)), {}), (10, 20, 30)),
    "cmyk.JPG": ((flat("CMYK", (255, 0, 55, 0)), {"quality": 100}), (0, 255, 200)),
    "deep.png": ((flat("I;16", 70 * 256 + 9), {}), (70, 70, 70)),
    "deep.tif": ((flat("I;16", 70 * 256 + 9), {}), (70, 70, 70)),
    "猫é.jpeg": ((flat("RGB", (10, 20, 30)), {"quality": 100}), (10, 20, 30)),
}


@pytest.fixture
def folder(tmp_path):
    for name in ("b", "ä", ".ipynb_checkpoints", "__MACOSX"):
        (tmp_path / name).mkdir()
    for name in (".DS_Store", "b/.DS_Store", "b/._cat.jpg", "b/Thumbs.db"):
        (tmp_path / name).write_bytes(b"junk")
    flat("RGB", 0).save(tmp_path / "b/black.png")
    return tmp_path


@pytest.mark.parametrize("name", PICTURES)
def test_folders_as_people_have_them(folder, name):
    (image, options), colour = PICTURES[name]
    image.save(folder / "ä" / name, **options)
    dataset = vision.ImageFolderDataset(folder)
    assert (dataset.synsets, len(dataset), dataset[1][1]) == (["b", "ä"], 2, 1)
    assert dataset[1][0].asnumpy() == pytest.approx(np.tile(colour, (2, 4, 1)), abs=1.5)
    grey = vision.ImageFolderDataset(folder, flag=0)[1][0].asnumpy()
    assert grey == pytest.approx(np.full((2, 4, 1), np.dot(colour, (0.299, 0.587, 0.114))), abs=1.5)


def png_claiming(side):
    head = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n\0\0\0\x0d"
        + head
        + struct.pack(">I", zlib.crc32(head))
        + b"\0\0\0\0IDAT"
        + struct.pack(">I", zlib.crc32(b"IDAT"))
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "not a picture"),
        (png_claiming(9), "damaged"),
        (png_claiming(2**15 + 1), "too large"),
        (png_claiming(100_000), "too large"),
    ],
)
def test_a_bad_picture_is_named(folder, content, message):
    (folder / "b/wrong.png").write_bytes(content)
    with pytest.raises(mx.MXNetError, match=rf"sample 1.*wrong\.png is {message}"):
        list(DataLoader(vision.ImageFolderDataset(folder), 1, num_workers=1))


@pytest.mark.parametrize("kind", ["gif", "ppm", "webp", "tif"])
def test_formats_keep_the_order_of_colours(kind):
    flat("RGB", (10, 20, 30)).save(
        file := io.BytesIO(), pictures.FORMATS[f".{kind}"], lossless=True
    )
    assert mx.image.imdecode(file.getvalue()).tolist() == [[[10, 20, 30]] * 4] * 2


def test_a_cut_jpeg_is_read_and_named(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (32, 32, 3), "uint8")
    Image.fromarray(noise).save(path := tmp_path / "a.jpg")
    whole = np.asarray(Image.open(io.BytesIO(data := path.read_bytes())))
    path.write_bytes(data[:-2])
    with pytest.warns(UserWarning, match=r"a\.jpg is cut short"):
        assert (mx.image.imread(path).asnumpy() == whole).all()
    path.write_bytes(data[:200])
    with pytest.raises(mx.MXNetError, match=r"a\.jpg is damaged"):
        mx.image.imread(path)


def test_without_opencv_the_error_names_its_install_command(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    pictures.opencv.cache_clear()
    with pytest.raises(ImportError, match="pip install opencv-python-headless"):
        mx.image.imread(folder / "b/black.png")


def test_a_failing_transform_names_the_file(folder):
    dataset = vision.ImageFolderDataset(folder).take(1).transform(lambda x, y: 1 / y)
    with pytest.raises(ZeroDivisionError, match=r"black\.png"):
        list(DataLoader(dataset, 1))


def test_leaving_early_does_not_wait_for_a_batch_of_files(folder, monkeypatch):
    reads = []

    def read(path, flag):
        reads.append(time.sleep(0.01))
        return np.zeros((1, 1, 3), "uint8")

    monkeypatch.setattr(pictures, "read", read)
    batches = [[0], [0] * 300]
    next(iter(DataLoader(vision.ImageFolderDataset(folder), batch_sampler=batches, num_workers=2)))
    assert len(reads) < 200


def test_large_pictures_are_decoded_in_order_by_threads_that_end(folder):
    noise = np.random.default_rng(0).integers(0, 256, (6, 90, 90, 3), "uint8")
    for i, pixels in enumerate(noise):
        Image.fromarray(pixels).save(folder / f"b/{i}.png")
    dataset, before = vision.ImageFolderDataset(folder), threading.active_count()
    flipped = dataset.take(6).transform_first(vision.transforms.RandomFlipTopBottom(1))
    assert (next(iter(DataLoader(flipped, 6)))[0].asnumpy() == noise[:, ::-1]).all()
    (folder / "b/2.png").write_bytes(b"junk")
    with pytest.raises(mx.MXNetError, match=r"sample 2.*2\.png"):
        list(DataLoader(flipped, 6))
    assert threading.active_count() == before


def test_a_downloaded_dataset_of_ones_own(tmp_path):
    class Own(mx.gluon.data.dataset._DownloadedDataset):
        def _get_data(self):
            assert os.path.isdir(self._root)
            self._data, self._label = mx.nd.arange(3), np.array([7, 8, 9])

    assert next(iter(DataLoader(Own(tmp_path / "own", None), 2)))[1].tolist() == [7, 8]
    assert Own(tmp_path / "own", lambda x, y: x.asscalar() + y)[2] == 11


def test_a_corpus_comes_from_the_mirror(server, tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("wiki.en.vec", "1 2\na 3 4\n")
    server.answers = [(packed.getvalue(), 0)]
    for _ in range(2):
        vectors = mx.contrib.text.embedding.FastText("wiki.en.vec")
        assert vectors.get_vecs_by_tokens("a").tolist() == [3, 4]
    assert server.asked == ["/gluon/embeddings/fasttext/wiki.en.zip"]


def test_misplaced_files_are_mentioned(folder):
    (folder / ".empty").mkdir()
    with pytest.warns(UserWarning, match="has no pictures"):
        assert len(vision.ImageFolderDataset(folder / ".empty")) == 0
    with pytest.raises(ValueError, match="no pictures in class folders"):
        vision.ImageFolderDataset(folder / "b")
    (folder / "b/notes.txt").touch()
    with pytest.warns(UserWarning, match=r"notes\.txt"):
        vision.ImageFolderDataset(folder)


def test_fashion_mnist_falls_back_on_the_systems_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(vision.FashionMNIST, "_system_copy", tmp_path)
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(
        struct.pack(">4i", 2051, 1, 28, 28) + bytes(784)
    )
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(struct.pack(">2iB", 2049, 1, 7))
    assert vision.FashionMNIST(train=False)[0][1] == 7
