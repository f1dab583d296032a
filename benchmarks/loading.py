"""The loader's speed and memory beside both real MXNets: ``python -m benchmarks.loading``.

It needs Fashion-MNIST's training files (``--fashion-mnist FOLDER``); the pictures are synthetic.
"""

import argparse
import gzip
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.peers import MXNETS, in_process_of, mxnet_for

CLOTHES, PICTURES, RECORDS, WORKERS = 10_240, 256, 1000, (0, 2)
ROUNDS = 3
IN_PYTHON, FILLED = "Fashion-MNIST, pure Python", 2048


def prepare(folder):
    """A folder of 500 x 375 JPEGs, and record files of small ones, one ten times the other."""
    from PIL import Image

    from gluonish import recordio

    random = np.random.default_rng(0)
    for i in range(PICTURES):
        smooth = Image.fromarray(random.integers(0, 256, (24, 32, 3), "uint8")).resize((500, 375))
        pixels = np.clip(smooth + random.integers(-8, 9, (375, 500, 1)), 0, 255).astype("uint8")
        (parent := folder / "pictures" / str(i % 4)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(parent / f"{i}.jpg", quality=90)
    record = recordio.pack_img((0, 1, 0, 0), random.integers(0, 256, (128, 128, 3), "uint8"))
    for count in (RECORDS, 10 * RECORDS):
        with recordio.MXIndexedRecordIO(
            folder / f"{count}.idx", folder / f"{count}.rec", "w"
        ) as file:
            for key in range(count):
                file.write_idx(key, record)


def fashion_mnist(mx, root):
    """The dataset on files that are at hand. MXNet would download any that were gzipped anew."""

    class AtHand(mx.gluon.data.vision.FashionMNIST):
        def _get_data(self):
            images, labels = (
                np.frombuffer(
                    gzip.decompress(Path(root, name).read_bytes()), "uint8", offset=header
                )
                for name, header in (
                    ("train-images-idx3-ubyte.gz", 16),
                    ("train-labels-idx1-ubyte.gz", 8),
                )
            )
            make = mx.np.array if mx.npx.is_np_array() else mx.nd.array
            self._data = make(images.reshape(-1, 28, 28, 1)[:CLOTHES], dtype="uint8")
            self._label = labels[:CLOTHES].astype("int32")

    return AtHand(root)


def flood_fill(image):
    """A transform in pure Python: the mask of the background that touches the top left corner."""
    pixels, seen, edge = image.asnumpy()[:, :, 0].tolist(), {(0, 0)}, [(0, 0)]
    while edge:
        y, x = edge.pop()
        for near in (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1):
            is_inside = min(near) >= 0 and max(near) < 28
            if is_inside and near not in seen and pixels[near[0]][near[1]] < 128:
                seen.add(near)
                edge.append(near)
    return np.array([[(y, x) in seen for x in range(28)] for y in range(28)], "float32")


def samples_a_second(loader):
    """The best rate of several epochs, since the first also pays for imports and fresh memory."""
    rates = []
    for _ in range(ROUNDS):
        start, count = time.perf_counter(), 0
        for images, _ in loader:
            images.wait_to_read()
            count += len(images)
        rates.append(count / (time.perf_counter() - start))
    return max(rates)


def speeds(implementation, folder, fashion_root):
    mx = mxnet_for(implementation)
    data, transforms = mx.gluon.data, mx.gluon.data.vision.transforms
    clothes = fashion_mnist(mx, fashion_root)
    to_tensor = transforms.ToTensor()
    augment = transforms.Compose(
        [transforms.RandomResizedCrop(224), transforms.RandomFlipLeftRight(), to_tensor]
    )
    pictures = data.vision.ImageFolderDataset(f"{folder}/pictures")
    jobs = {
        "Fashion-MNIST, ToTensor": (clothes.transform_first(to_tensor), 256),
        "Fashion-MNIST, own function": (clothes.transform_first(lambda x: to_tensor(x)), 256),
        IN_PYTHON: (clothes.take(FILLED).transform_first(flood_fill), 64),
        "JPEG folder, crop and flip": (pictures.transform_first(augment), 32),
    }
    return {
        f"{name}, {workers} workers": samples_a_second(
            data.DataLoader(dataset, batch_size, shuffle=True, num_workers=workers)
        )
        for name, (dataset, batch_size) in jobs.items()
        for workers in WORKERS
    }


def peak_megabytes(implementation, path):
    mx = mxnet_for(implementation)
    dataset = mx.gluon.data.vision.ImageRecordDataset(path)
    for images, _ in mx.gluon.data.DataLoader(dataset, 32, shuffle=True, num_workers=2):
        images.wait_to_read()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(fashion_root):
    names = ("gluonish", *MXNETS)
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        ours, *peers = (in_process_of(name, speeds, folder, fashion_root) for name in names)
        print(f"{'samples a second':40}", *(f"{name:>14}" for name in names), "  to the faster")
        for job, rate in ours.items():
            rates = [peer[job] for peer in peers]
            print(
                f"{job:40}", *(f"{x:14,.0f}" for x in (rate, *rates)), f"{rate / max(rates):14.1f}x"
            )
        gain = ours[f"{IN_PYTHON}, 2 workers"] / ours[f"{IN_PYTHON}, 0 workers"]
        print(f"gluonish's gain from 2 workers in pure Python: {gain:.2f}x")
        for path in (Path(folder, f"{count}.rec") for count in (RECORDS, 10 * RECORDS)):
            peak = in_process_of("gluonish", peak_megabytes, str(path))
            size = path.stat().st_size / 2**20
            print(f"gluonish's peak memory over {size:.0f} MiB of records: {peak:.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fashion-mnist", default="/usr/share/datasets/fashion-mnist")
    main(parser.parse_args().fashion_mnist)
