"""Image datasets: the classic downloads, and folders, lists and record files of one's own."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError, check_choice
from gluonish._core.base.files import PathLike, data_dir
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt
from gluonish._formats import cifar, idx, image_list, pictures
from gluonish._formats.text import MissingFileError, is_clutter
from gluonish.gluon._download import DownloadError, download, repo_file_url, unpack
from gluonish.gluon.data._whole import Gatherer, decoded
from gluonish.gluon.data.dataset import Dataset, RecordFileDataset, _DownloadedDataset

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "MNIST",
    "FashionMNIST",
    "ImageFolderDataset",
    "ImageListDataset",
    "ImageRecordDataset",
]

_Transform = Callable[[Any, Any], Any] | None


def _sample(image: Any, label: Any, transform: _Transform) -> Any:
    return (image, label) if transform is None else transform(image, label)


class _PublishedDataset(_DownloadedDataset):
    """Images and labels from files that are fetched if they are not in ``root``."""

    _namespace: str

    def __init__(self, root: PathLike | None, transform: _Transform) -> None:
        super().__init__(self._default_root() if root is None else root, transform)

    def _default_root(self) -> Path:
        return data_dir() / "datasets" / self._namespace

    def _download(self, files: dict[str, str]) -> None:
        """Fetch files, given by name with their SHA-1 digests."""
        try:
            for name, digest in files.items():
                url = repo_file_url(f"gluon/dataset/{self._namespace}", name)
                download(url, Path(self._root, name), sha1_hash=digest, retries=2)
        except DownloadError as error:
            raise DownloadError(
                f"{type(self).__name__} is not in {self._root}, and {error.args[0]}",
                got=error._details["got"],
                fix=f"put {' and '.join(files)} in {self._root}, or pass the folder that has "
                "them as root=, or set MXNET_GLUON_REPO to a mirror",
            ) from None


class MNIST(_PublishedDataset):
    """The handwritten digits of LeCun, Cortes and Burges: uint8 images of (28, 28, 1), int32 labels.

    Args:
        root: the folder of the idx files, gzipped or not; by default ``datasets/mnist`` under
            ``MXNET_HOME``. Files that are not there are downloaded.
        train: the 60,000 training images, or else the 10,000 test images.

    Examples:
        >>> image, label = gluon.data.vision.MNIST(train=False)[0]  # doctest: +SKIP
    """

    _namespace = "mnist"
    _digests: ClassVar = {
        "train-images-idx3-ubyte": "6c95f4b05d2bf285e1bfb0e7960c31bd3b3f8a7d",
        "train-labels-idx1-ubyte": "2a80914081dc54586dbdf242f9805a6b8d2a15fc",
        "t10k-images-idx3-ubyte": "c3a25af1f52dad7f726cce8cacb138654b760d48",
        "t10k-labels-idx1-ubyte": "763e7fa3757d93b0cdec073cef058b2004252c17",
    }

    def __init__(
        self, root: PathLike | None = None, train: bool = True, transform: _Transform = None
    ) -> None:
        self._train = train
        super().__init__(root, transform)

    def _find(self, stem: str) -> Path | None:
        spellings = (f"{stem}.gz", stem, stem.replace("-idx", ".idx"))
        there = {path.name.lower(): path for path in Path(self._root).glob("*") if path.is_file()}
        return next((there[name] for name in spellings if name in there), None)

    def _get_data(self) -> None:
        stems = [stem for stem in self._digests if stem.startswith("train") == bool(self._train)]
        self._download(
            {f"{stem}.gz": self._digests[stem] for stem in stems if not self._find(stem)}
        )
        paths: list[Any] = list(map(self._find, stems))
        images, labels = idx.read_labelled(*paths)
        self._data, self._label = adopt(images[..., None], CPU), labels.astype(np.int32)


class FashionMNIST(MNIST):
    """Zalando's pictures of clothes (Xiao, Rasul and Vollgraf), in the format of ``MNIST``.

    The default ``root`` is ``datasets/fashion-mnist`` under ``MXNET_HOME``; or, if the files are not
    there, the folder of Debian's ``dataset-fashion-mnist`` if that is installed.

    Shape:
        A uint8 image ``(28, 28, 1)``, and an int32 label.

    Examples:
        >>> image, label = gluon.data.vision.FashionMNIST(train=False)[0]  # doctest: +SKIP
    """

    _namespace = "fashion-mnist"
    _system_copy = Path("/usr/share/datasets/fashion-mnist")
    _digests: ClassVar = {
        "train-images-idx3-ubyte": "0cf37b0d40ed5169c6b3aba31069a9770ac9043d",
        "train-labels-idx1-ubyte": "236021d52f1e40852b06a4c3008d8de8aef1e40b",
        "t10k-images-idx3-ubyte": "626ed6a7c06dd17c0eec72fa3be1740f146a2863",
        "t10k-labels-idx1-ubyte": "17f9ab60e7257a1620f4ad76bbbaf857c3920701",
    }

    def _default_root(self) -> Path:
        own = super()._default_root()
        is_only_installed = self._system_copy.is_dir() and not any(
            own.expanduser().glob("*[iI][dD][xX]*")
        )
        return self._system_copy if is_only_installed else own


class CIFAR10(_PublishedDataset):
    """Krizhevsky's small photographs of ten classes: uint8 images of (32, 32, 3), int32 labels.

    Args:
        root: the folder of the binary version's ``.bin`` files or archive; by default
            ``datasets/cifar10`` under ``MXNET_HOME``. If they are not there, they are downloaded.
        train: the 50,000 training images, or else the 10,000 test images.

    Examples:
        >>> image, label = gluon.data.vision.CIFAR10(train=False)[0]  # doctest: +SKIP
    """

    _namespace = "cifar10"
    _archive = "cifar-10-binary.tar.gz", "fab780a1e191a7eda0f345501ccd62d20f7ed891"
    _unpacked = "cifar-10-batches-bin"  # the folder that unpacking by hand makes
    _train_files: tuple[str, ...] = tuple(f"data_batch_{i}.bin" for i in range(1, 6))
    _test_files = ("test_batch.bin",)
    _labels, _chosen_label = 1, 0

    def __init__(
        self, root: PathLike | None = None, train: bool = True, transform: _Transform = None
    ) -> None:
        self._train = train
        super().__init__(root, transform)

    def _find(self) -> list[Path]:
        names = self._train_files if self._train else self._test_files
        for folder in (Path(self._root), Path(self._root, self._unpacked)):
            if all(map(Path.is_file, paths := [folder / name for name in names])):
                return paths
        return []

    def _get_data(self) -> None:
        archive = Path(self._root, self._archive[0])
        if not self._find():
            if not archive.is_file():
                self._download(dict([self._archive]))
            unpack(archive, self._train_files + self._test_files, archive.parent)
        if not (paths := self._find()):
            raise MXNetError(f"{archive} lacks CIFAR's .bin files.", fix="delete it and try again")
        images, labels = zip(*(cifar.read(path, self._labels) for path in paths), strict=True)
        self._data = adopt(np.ascontiguousarray(np.concatenate(images)), CPU)
        self._label = np.concatenate(labels)[:, self._chosen_label].astype(np.int32)


class CIFAR100(CIFAR10):
    """Like ``CIFAR10``, with 20 coarse classes or, with ``fine_label``, 100 fine ones.

    The default ``root`` is ``datasets/cifar100`` under ``MXNET_HOME``.

    Args:
        fine_label: give the fine class.

    Shape:
        A uint8 image ``(32, 32, 3)``, and an int32 label.

    Examples:
        >>> image, label = gluon.data.vision.CIFAR100(fine_label=True)[0]  # doctest: +SKIP
    """

    _namespace = "cifar100"
    _archive = "cifar-100-binary.tar.gz", "a0bb982c76b83111308126cc779a992fa506b90b"
    _unpacked = "cifar-100-binary"
    _train_files, _test_files = ("train.bin",), ("test.bin",)
    _labels = 2

    def __init__(
        self,
        root: PathLike | None = None,
        fine_label: bool = False,
        train: bool = True,
        transform: _Transform = None,
    ) -> None:
        self._chosen_label = int(bool(fine_label))
        super().__init__(root, train, transform)


def _checked_flag(flag: int) -> int:
    pictures.opencv()  # here once, and not in each forked worker of each epoch
    return check_choice("flag", flag, (1, 0, -1))


class ImageRecordDataset(RecordFileDataset):
    """The images and labels of a ``.rec`` file: in colour if ``flag`` is 1, and grey if it is 0.

    Args:
        filename: the path of the ``.rec`` file.

    Shape:
        A uint8 image ``(height, width, channels)``, and its label.

    Examples:
        >>> writer = mx.recordio.MXIndexedRecordIO("data.idx", "data.rec", "w")
        >>> picture = np.zeros((4, 6, 3), "uint8").asnumpy()
        >>> writer.write_idx(0, mx.recordio.pack_img((0, 7.0, 0, 0), picture))
        >>> writer.close()
        >>> image, label = gluon.data.vision.ImageRecordDataset("data.rec")[0]
        >>> print(image.shape, label)
        (4, 6, 3) 7.0
    """

    def __init__(self, filename: PathLike, flag: int = 1, transform: _Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = _checked_flag(flag), transform

    def __getitem__(self, idx: Any) -> Any:
        header, data = self._reader.unpacked(int(self._offsets[idx]))
        pixels = pictures.decode(data, self._flag, f"the image in {self._origin(idx)}")
        return _sample(adopt(pixels, CPU), header.label, self._transform)

    def _gatherer(self) -> Gatherer | None:
        def gather(indices: np.ndarray) -> Any:
            found = map(self._reader.unpacked, self._offsets[indices].tolist())
            headers, encoded = zip(*found, strict=True)
            decode = functools.partial(pictures.decode, flag=self._flag)
            return decoded(decode, encoded, len(encoded[0])), np.array([h.label for h in headers])

        return gather if self._transform is None else None


def _listing(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not is_clutter(entry.name)]
    return sorted(visible, key=lambda entry: entry.name)


class ImageFolderDataset(Dataset):
    """Pictures kept as ``root/class/picture.jpg``: in colour if ``flag`` is 1, and grey if it is 0.

    Args:
        root: the folder of the classes' folders.

    Attributes:
        synsets: the names of the classes, sorted. A label is a position in this list.
        items: the path and label of each picture.

    Shape:
        A uint8 image ``(height, width, channels)``, and its label.

    Examples:
        >>> import cv2, pathlib
        >>> pathlib.Path("pets/cat").mkdir(parents=True)
        >>> cv2.imwrite("pets/cat/a.png", np.zeros((4, 6, 3), "uint8").asnumpy())
        True
        >>> data = gluon.data.vision.ImageFolderDataset("pets")
        >>> data.synsets, data[0][0].shape, data[0][1]
        (['cat'], (4, 6, 3), 0)
    """

    def __init__(self, root: PathLike, flag: int = 1, transform: _Transform = None) -> None:
        self._root, self._transform = os.path.expanduser(root), transform
        self._flag = _checked_flag(flag)
        if not os.path.isdir(self._root):
            raise MissingFileError(f"there is no folder {root}.")
        self._list_images(self._root)

    def _list_images(self, root: str) -> None:
        self.synsets: list[str] = []
        self.items: list[tuple[str, int]] = []
        ignored = []
        for folder in _listing(root):
            if not folder.is_dir():
                ignored.append(folder.path)
                continue
            for entry in _listing(folder.path):
                if pictures.is_picture(entry.name) and not entry.is_dir():
                    self.items.append((entry.path, len(self.synsets)))
                else:
                    ignored.append(entry.path)
            self.synsets.append(folder.name)
        if not (self.items or ignored):
            warnings.warn(f"{root} has no pictures", stacklevel=3)
        elif not self.items:
            raise MXNetValueError(
                f"{root} has no pictures in class folders.",
                expected=f"paths such as {os.path.join(root, 'cat', '1.jpg')}",
                got=f"paths such as {ignored[0]}",
            )
        if ignored:
            warnings.warn(
                f"ignoring {len(ignored)} path(s) that are not pictures in class folders, "
                f"such as {ignored[0]}",
                stacklevel=3,
            )

    def __getitem__(self, idx: Any) -> Any:
        path, label = self.items[idx]
        return _sample(adopt(pictures.read(path, self._flag), CPU), label, self._transform)

    def __len__(self) -> int:
        return len(self.items)

    def _origin(self, idx: int) -> str:
        return self.items[idx][0]

    def _gatherer(self) -> Gatherer | None:
        def gather(indices: np.ndarray) -> Any:
            paths, labels = zip(*(self.items[i] for i in indices), strict=True)
            read = functools.partial(pictures.read, flag=self._flag)
            return decoded(read, paths, os.path.getsize(paths[0])), np.array(labels)

        return gather if self._transform is None else None


class ImageListDataset(Dataset):
    """Pictures under ``root`` that a list names, each with a float32 vector of labels.

    Args:
        root: where the list's paths start.
        imglist: a ``.lst`` file, whose path also starts at ``root``, or ``[label(s), path]`` items.

    Shape:
        A uint8 image ``(height, width, channels)``, and its label.

    Examples:
        >>> import cv2, pathlib
        >>> pathlib.Path("pets/cat").mkdir(parents=True)
        >>> cv2.imwrite("pets/cat/a.png", np.zeros((4, 6, 3), "uint8").asnumpy())
        True
        >>> image, label = gluon.data.vision.ImageListDataset("pets", [[7, "cat/a.png"]])[0]
        >>> print(image.shape, label)
        (4, 6, 3) [7.]
    """

    def __init__(
        self, root: PathLike = ".", imglist: PathLike | Sequence[Any] | None = None, flag: int = 1
    ) -> None:
        if imglist is None:
            raise MXNetValueError("ImageListDataset needs imglist=.")
        self._root, self._flag = os.path.expanduser(root), _checked_flag(flag)
        if isinstance(imglist, str | os.PathLike):
            entries = image_list.read(os.path.join(self._root, os.path.expanduser(imglist)))
        else:
            entries = image_list.given(imglist)
        self._entries = list(entries.values())

    def __getitem__(self, idx: Any) -> Any:
        labels = np.array(self._entries[idx].labels, np.float32)
        return adopt(pictures.read(self._origin(idx), self._flag), CPU), adopt(labels, CPU)

    def __len__(self) -> int:
        return len(self._entries)

    def _origin(self, idx: int) -> str:
        return image_list.located(self._root, self._entries[idx].path)
