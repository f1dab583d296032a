"""Image datasets: the classic downloads, and folders, lists and record files of one's own."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from gluonish._core.array import adopt
from gluonish._core.device import CPU
from gluonish._core.files import PathLike, data_dir
from gluonish._formats import idx
from gluonish.gluon._download import DownloadError, download, repo_file_url
from gluonish.gluon.data._whole import Gatherer, gatherer
from gluonish.gluon.data.dataset import Dataset, _row

__all__ = ["MNIST", "FashionMNIST"]

_Transform = Callable[[Any, Any], Any] | None


class _DownloadedDataset(Dataset):
    """Images and labels in memory, from files that are fetched if they are not in ``root``."""

    _namespace: str

    def __init__(self, root: PathLike | None, transform: _Transform) -> None:
        folder = data_dir() / "datasets" / self._namespace if root is None else Path(root)
        self._root, self._transform = str(folder.expanduser()), transform
        self._data: Any = None
        self._label: Any = None
        self._get_data()

    def _get_data(self) -> None:
        raise NotImplementedError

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

    def __getitem__(self, idx: Any) -> Any:
        sample = _row(self._data, idx), self._label[idx]
        return sample if self._transform is None else self._transform(*sample)

    def __len__(self) -> int:
        return len(self._label)

    def _gatherer(self) -> Gatherer | None:
        data, label = gatherer(self._data), gatherer(self._label)
        if self._transform is not None or data is None or label is None:
            return None
        return lambda indices: (data(indices), label(indices))


class MNIST(_DownloadedDataset):
    """The handwritten digits of LeCun, Cortes and Burges: uint8 images of (28, 28, 1), int32 labels.

    Args:
        root: the folder of the idx files, gzipped or not; by default ``datasets/mnist`` under
            ``MXNET_HOME``. Files that are not there are downloaded.
        train: the 60,000 training images, or else the 10,000 test images.
        transform: a function of ``(image, label)`` to apply to each sample.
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
    """Zalando's pictures of clothes (Xiao, Rasul and Vollgraf), in the form of ``MNIST``.

    The default ``root`` is ``datasets/fashion-mnist`` under ``MXNET_HOME``.
    """

    _namespace = "fashion-mnist"
    _digests: ClassVar = {
        "train-images-idx3-ubyte": "0cf37b0d40ed5169c6b3aba31069a9770ac9043d",
        "train-labels-idx1-ubyte": "236021d52f1e40852b06a4c3008d8de8aef1e40b",
        "t10k-images-idx3-ubyte": "626ed6a7c06dd17c0eec72fa3be1740f146a2863",
        "t10k-labels-idx1-ubyte": "17f9ab60e7257a1620f4ad76bbbaf857c3920701",
    }
