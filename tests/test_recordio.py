"""Record files, ``gluonish im2rec``, and the iterators over what it packs."""

import argparse
import functools
import pickle
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import gluonish as mx
from gluonish import recordio
from gluonish._cli import im2rec
from gluonish.gluon.data import DataLoader, RecordFileDataset, vision
from tests.support import python

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype="uint8")


def write(folder, payloads):
    with recordio.MXIndexedRecordIO(folder / "a.idx", folder / "a.rec", "w") as writer:
        for key, payload in enumerate(payloads):
            writer.write_idx(key, payload)
    return folder / "a.rec"


def test_images_are_packed_from_blue_green_red():
    record = recordio.pack_img((0, 3, 1, 0), PIXELS, img_fmt=".PNG")
    assert (mx.image.imdecode(recordio.unpack(record)[1]).asnumpy() == PIXELS[..., ::-1]).all()
    header, pixels = recordio.unpack_img(record)
    assert header == (0, 3, 1, 0) and (pixels == PIXELS).all()
    grey = recordio.pack_img(header, np.full((4, 5), 99.0))
    assert [recordio.unpack_img(grey, flag)[1].shape for flag in (-1, 1)] == [(4, 5), (4, 5, 3)]


def test_a_bad_path_empties_neither_file(tmp_path):
    path, nowhere = write(tmp_path, [b"old"]), tmp_path / "no/a"
    for paths in ((nowhere, path), (tmp_path / "a.idx", nowhere)):
        with pytest.raises(FileNotFoundError):
            recordio.MXIndexedRecordIO(*paths, "w")
    assert list(RecordFileDataset(path)) == [b"old"]


PACKING = """
import os, resource, signal, sys
from gluonish import recordio

os.chdir(os.environ["FOLDER"])
writer = recordio.MXIndexedRecordIO("a.idx", "a.rec", "w")
writer.write_idx(0, b"before the fork")
writer.write_idx(1, b"second")
reader = recordio.MXRecordIO("a.rec", "r")
if not os.fork():
    print(reader.read(), reader.read())
    for call in (lambda: writer.write(b"child"), writer.reset):
        try:
            call()
        except RuntimeError as error:
            print("another process" in str(error))
    sys.exit()
os.wait()
print(reader.read())
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
try:
    writer.write_idx(2, bytes(100))
except OSError as error:
    print(error.filename)
writer.write_idx(3, b"last")
print(reader.read(), reader.read(), flush=True)
os.kill(os.getpid(), signal.SIGTERM)
"""


def test_records_outlast_a_fork_a_full_disk_and_a_kill(tmp_path):
    done = python(PACKING, FOLDER=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")
    assert done.returncode == -signal.SIGTERM, done.stderr
    child, parent = done.stdout.splitlines()[:3], done.stdout.splitlines()[3:]
    assert child == ["b'before the fork' b'second'", "True", "True"]
    assert parent == ["b'before the fork'", "a.rec", "b'second' b'last'"]
    assert list(RecordFileDataset(tmp_path / "a.rec")) == [b"before the fork", b"second", b"last"]


@pytest.mark.parametrize("listed", [0, 2, 4], ids=["no index", "index behind", "whole index"])
@pytest.mark.parametrize("size", [35, 43])
def test_a_cut_file_gives_its_whole_records(tmp_path, size, listed):
    payloads = [b"%8d" % i for i in range(4)]
    path, index = write(tmp_path, payloads), tmp_path / "a.idx"
    path.write_bytes(path.read_bytes()[:size])
    index.write_text("".join(index.read_text().splitlines(keepends=True)[:listed]))
    says_so = functools.partial(pytest.warns, UserWarning, match=r"a\.rec is cut short.*byte 32")
    if listed:
        with says_so():
            assert recordio.MXIndexedRecordIO(index, path, "r").keys == [0, 1]
    else:
        index.unlink()
    with says_so():
        assert list(RecordFileDataset(path)) == payloads[:2]
    reader = recordio.MXRecordIO(path, "r")
    assert [reader.read(), reader.read()] == payloads[:2]
    with pytest.raises(mx.MXNetError, match=r"a\.rec is cut short"):
        reader.read()


def test_a_writer_that_is_dropped_is_closed(tmp_path):
    recordio.MXRecordIO(tmp_path / "a.rec", "w").write("é")
    assert list(RecordFileDataset(tmp_path / "a.rec")) == ["é".encode()]


def test_text_keys_and_pickling(tmp_path):
    paths = tmp_path / "a.idx", tmp_path / "a.rec"
    with recordio.MXIndexedRecordIO(*paths, "w", str) as writer:
        writer.write_idx("a cat, 2", b"1")
        writer.write_idx("é", b"2")
        with pytest.raises(ValueError, match="cannot hold the key"):
            writer.write_idx("a\t0\nb", b"3")
    reader = pickle.loads(pickle.dumps(recordio.MXIndexedRecordIO(*paths, "r", str)))
    assert {key: reader.read_idx(key) for key in reader.keys} == {"a cat, 2": b"1", "é": b"2"}
    with pytest.raises(KeyError, match="no key 'dog'"):
        reader.read_idx("dog")
    assert pickle.loads(pickle.dumps(RecordFileDataset(paths[1])))[1] == b"2"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:16] + b"junk" + data[20:],
        lambda data: data[:23] + b"\x40" + data[24:],
    ],
)
def test_a_damaged_record_is_named(tmp_path, damage):
    path = write(tmp_path, [b"12345678"] * 2)
    path.write_bytes(damage(path.read_bytes()))
    dataset = RecordFileDataset(path)
    assert dataset[0] == b"12345678"
    with pytest.raises(mx.MXNetError, match=r"a\.rec: the record at byte 16 is damaged"):
        dataset[1]


def test_memory_does_not_follow_the_files_size(tmp_path):
    path = write(tmp_path, [bytes(50_000)] * 200)
    tracemalloc.start()
    total = sum(x.sum().item() for x in DataLoader(RecordFileDataset(path).transform(len), 4))
    tracemalloc.reset_peak()
    for _ in DataLoader(RecordFileDataset(path).transform(len), 4, num_workers=2):
        pass
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == 10_000_000 and peak - held < 1_000_000


@pytest.fixture
def command(tmp_path):
    """Runs im2rec on ten pictures, whose red is their class's number."""
    for i in range(10):
        (folder := tmp_path / "root" / ["cat", "é dog"][i % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.dstack([np.full((6, 8), i % 2, "uint8"), PIXELS[..., 1:]])).save(
            folder / f"{i}.PNG"
        )
    (tmp_path / "root/cat/._1.png").write_bytes(b"junk")

    def run(*options):
        im2rec.add_arguments(parser := argparse.ArgumentParser())
        return im2rec.run(
            parser.parse_args([str(tmp_path / "a"), str(tmp_path / "root"), *options])
        )

    return run


def test_im2rec_lists_and_packs(command, tmp_path):
    assert command("--list", "--train-ratio", "0.7", "--test-ratio", "0.1") == 0
    assert command("--resize", "3", "--center-crop", "--encoding", ".png") == 0
    parts = [
        vision.ImageRecordDataset(tmp_path / f"a_{part}.rec") for part in ("train", "val", "test")
    ]
    assert list(map(len, parts)) == [7, 2, 1]
    samples = [sample for part in parts for sample in part]
    assert sorted(label for _, label in samples) == [0] * 5 + [1] * 5
    assert all(x.shape == (3, 3, 3) and x.asnumpy()[0, 0, 0] == label for x, label in samples)


def test_im2rec_says_when_a_list_overrules_its_options(command, capsys):
    command("--recursive")
    command()
    assert "change nothing" not in capsys.readouterr().err
    assert command("--exts", ".gif") == 0
    assert "a.lst exists, so --recursive and --exts change nothing" in capsys.readouterr().err


def test_im2rec_stops_at_a_bad_picture(command, tmp_path, capsys):
    (tmp_path / "root/cat/bad.jpg").write_bytes(b"junk")
    with pytest.raises(mx.MXNetError, match=r"(?s)bad\.jpg.*--skip-bad") as raised:
        command()
    assert f"a.rec has only the {len(RecordFileDataset(tmp_path / 'a.rec'))} " in str(raised.value)
    command("--skip-bad", "--pass-through")
    assert "bad.jpg" in capsys.readouterr().err and len(RecordFileDataset(tmp_path / "a.rec")) == 10


def test_im2rec_turns_pictures_and_scales_deep_ones(command, tmp_path):
    """MXNet's tool gives these shapes too, but turns the 16-bit picture white."""
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).save(tmp_path / "root/turned.jpg", exif=exif)
    Image.new("I;16", (8, 6), 70 * 256).save(tmp_path / "root/deep.png")
    for color, shape in (("1", (8, 6, 3)), ("-1", (6, 8, 3))):
        (tmp_path / "a.lst").unlink(missing_ok=True)
        command("--no-shuffle", "--color", color)
        deep, turned = (recordio.unpack_img(x)[1] for x in RecordFileDataset(tmp_path / "a.rec"))
        assert (deep == 70).all() and turned.shape == shape


def test_a_folder_may_have_indices_and_more_shards_than_stay_open(tmp_path):
    for i in range(40):
        with recordio.MXIndexedRecordIO(
            tmp_path / f"{i:02}.idx", tmp_path / f"{i:02}", "w"
        ) as file:
            file.write_idx(0, recordio.pack_img((0, i, i, 0), PIXELS))
    (tmp_path / "00_SUCCESS").touch()
    options = {"path_imgrec": tmp_path, "data_shape": (3, 4, 4), "batch_size": 40}
    assert mx.io.ImageRecordIter(**options).next().label[0].tolist() == list(range(40))
    with pytest.warns(UserWarning, match="cannot be the index of all"):
        indexed = mx.io.ImageRecordIter(**options, path_imgidx=tmp_path / "00.idx")
    assert indexed.next().label[0].tolist() == list(range(40))


@pytest.fixture
def iterate(command, tmp_path):
    command("--pass-through")
    defaults = {"path_imgrec": tmp_path / "a.rec", "data_shape": (3, 4, 4), "batch_size": 2}
    return lambda **options: mx.io.ImageRecordIter(**{**defaults, **options})


def pixels_of(iterator):
    iterator.reset()
    return np.concatenate([batch.data[0].asnumpy() for batch in iterator])


@pytest.mark.parametrize(
    "options",
    [
        {"shuffle": True, "rand_crop": True},
        {"rand_mirror": True},
        {"random_resized_crop": True, "min_random_area": 0.2, "max_aspect_ratio": 0.3},
        {"max_rotate_angle": 30},
        {"rotate_list": "0,90"},
        {"max_shear_ratio": 0.3},
        {"min_crop_size": 3, "max_crop_size": 6, "inter_method": 10},
        *({name: 0.5} for name in ("brightness", "contrast", "saturation", "pca_noise")),
        *({name: 40} for name in ("random_h", "random_s", "random_l", "max_random_illumination")),
        {"max_random_contrast": 0.5},
    ],
    ids=lambda options: next(iter(options)),
)
def test_record_augmentation_varies_by_epoch_and_repeats_by_seed(iterate, options):
    runs = []
    for threads in (1, 3):
        mx.random.seed(5)
        iterator = iterate(**options, preprocess_threads=threads)
        runs.append(np.array([pixels_of(iterator), pixels_of(iterator)]))
    assert (runs[0] == runs[1]).all() and (runs[0][0] != runs[0][1]).any()


def test_the_mean_image_is_saved_and_subtracted(iterate, tmp_path):
    plain = pixels_of(iterate())
    centred = pixels_of(iterate(mean_img=tmp_path / "mean.bin"))
    assert centred == pytest.approx(plain - plain.mean(axis=0))
    assert mx.nd.load(tmp_path / "mean.bin")["mean_img"].asnumpy() == pytest.approx(
        plain.mean(axis=0)
    )


def test_dropping_an_iterator_ends_its_threads(iterate):
    before = threading.active_count()
    iterator = mx.io.PrefetchingIter(iterate())
    iterator.next()
    assert threading.active_count() > before
    del iterator
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_width": 2}, r"byte 0 of .*a\.rec has 1 label"),
        ({"data_shape": (4, 4)}, "data_shape"),
    ],
)
def test_record_iterator_mistakes(iterate, options, message):
    with pytest.raises(mx.MXNetError, match=message):
        iterate(**options).next()


@pytest.mark.parametrize("options", [{"rand_crops": True}, {"min_random_area": 0.5}])
def test_an_option_without_effect_is_mentioned_at_the_users_line(iterate, options):
    with pytest.warns(UserWarning, match="has no effect") as caught:
        iterator = iterate(**options)
    assert caught[0].filename == __file__
    assert (pixels_of(iterator) == pixels_of(iterate())).all()


def test_the_first_imdecode():
    encoded = recordio.unpack(recordio.pack_img((0, 0, 0, 0), PIXELS, img_fmt=".png"))[1]
    planes, batch = PIXELS.transpose(2, 0, 1), mx.nd.zeros((2, 3, 2, 3))
    assert (mx.nd.imdecode(encoded).asnumpy() == planes).all()
    mx.nd.imdecode(encoded, (1, 2, 4, 4), batch, 1, mean=mx.nd.ones((3, 2, 3)))
    assert (batch[1].asnumpy() == planes[:, 2:4, 1:4] - 1.0).all() and not batch[0].asnumpy().any()
    with pytest.raises(ValueError, match="bad clip_rect"):
        mx.nd.imdecode(encoded, (0, 0, 99, 1))


def test_a_loader_as_an_iterator():
    loader = DataLoader([(n, -n) for n in range(1, 4)], 2)
    iterator = mx.contrib.io.DataLoaderIter(loader)
    for _ in range(2):
        batches = [(b.data[0].tolist(), b.label[0].dtype, b.pad) for b in iterator]
        assert batches == [([1, 2], np.float32, 0), ([3, 0], np.float32, 1)]
        iterator.reset()


def test_shuffled_arrays_keep_their_labels_and_sparse_ones_their_form():
    rows = mx.nd.array(np.diag([1, 2, 3, 4, 5, 6])).tostype("csr")
    iterator = mx.io.NDArrayIter(rows, np.arange(1, 7), 6, shuffle=True)
    batch = iterator.next()
    labels = batch.label[0].asnumpy().tolist()
    assert batch.data[0].stype == "csr" and batch.data[0].asnumpy().sum(1).tolist() == labels
    assert labels != sorted(labels) == [1, 2, 3, 4, 5, 6]
