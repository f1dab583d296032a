"""Pretrained vectors for tokens."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from gluonish import ndarray as nd, registry
from gluonish._core.base.errors import MXNetAssertionError, MXNetKeyError, MXNetValueError
from gluonish._core.base.files import PathLike, data_dir
from gluonish._core.tracing.array import Array, adopt
from gluonish._formats import text, word_vectors
from gluonish.contrib.text import _published
from gluonish.gluon import _corpora
from gluonish.gluon._vocabulary import UNKNOWN_INDEX, Vocabulary

__all__ = [
    "CompositeEmbedding",
    "CustomEmbedding",
    "FastText",
    "GloVe",
    "create",
    "get_pretrained_file_names",
    "register",
]

_MakeVector = Callable[..., Any]


def _check_vocabulary(vocabulary: Any) -> None:
    if not isinstance(vocabulary, Vocabulary):
        raise MXNetAssertionError(
            "bad vocabulary.", expected="a text.vocab.Vocabulary", got=type(vocabulary).__name__
        )


class _TokenEmbedding(Vocabulary):
    """A vocabulary with a vector for each token. Users' subclasses call the private methods."""

    # The files that a name may stand for. Their digests are not checked.
    pretrained_file_name_sha1: ClassVar[dict[str, str | None]] = {}

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._vec_len: Any = None
        self._idx_to_vec: Any = None

    @property
    def vec_len(self) -> int:
        """The length of a vector."""
        return self._vec_len  # type: ignore[no-any-return]

    @property
    def idx_to_vec(self) -> Any:
        """The vectors, as a matrix with a row for each token's number."""
        return self._idx_to_vec

    def get_vecs_by_tokens(self, tokens: Any, lower_case_backup: bool = False) -> Any:
        """Look up vectors. A token that is unknown has that of ``unknown_token``.

        Args:
            tokens: one token, or a list of them.
            lower_case_backup: try the lower case of an unknown token too.

        Returns:
            A vector, or for a list a matrix with a row for each token.
        """
        listed = tokens if isinstance(tokens, list) else [tokens]
        if lower_case_backup:
            listed = [token if token in self.token_to_idx else token.lower() for token in listed]
        table, indices = self._idx_to_vec, self.to_indices(listed)
        rows = table._host()[indices if isinstance(tokens, list) else indices[0]]
        return adopt(rows.copy(), table.device, type(table))

    def update_token_vectors(self, tokens: Any, new_vectors: Any) -> None:
        """Give known tokens new vectors.

        Args:
            tokens: one token, or a list of them.
            new_vectors: an array with a row for each; for one token it may be a vector.
        """
        listed = tokens if isinstance(tokens, list) else [tokens]
        shape = len(listed), self.vec_len
        shapes = [shape, shape[1:]] if len(listed) == 1 else [shape]
        if not isinstance(new_vectors, Array) or new_vectors._type.shape not in shapes:
            raise MXNetAssertionError(
                "bad new_vectors.",
                expected=f"an nd or np array of shape {shape}",
                got=f"{type(new_vectors).__name__} {getattr(new_vectors, 'shape', '')}",
            )
        if unknown := [token for token in listed if token not in self.token_to_idx]:
            raise MXNetValueError(
                f"the token {unknown[0]!r} is unknown.",
                fix=f"to set the vector of all unknown tokens, name {self.unknown_token!r}",
            )
        self._idx_to_vec[self.to_indices(listed)] = new_vectors.asnumpy().reshape(shape)  # type: ignore[attr-defined]

    @classmethod
    def _check_pretrained_file_names(cls, pretrained_file_name: str) -> None:
        if pretrained_file_name not in cls.pretrained_file_name_sha1:
            raise MXNetKeyError(
                f"{cls.__name__} has no file {pretrained_file_name!r}.",
                fix=f"take one of get_pretrained_file_names({cls.__name__.lower()!r}), or read "
                "any other with CustomEmbedding",
            )

    def _load_embedding(
        self,
        pretrained_file_path: PathLike,
        elem_delim: str,
        init_unknown_vec: _MakeVector,
        encoding: str = "utf8",
    ) -> None:
        with text.open_binary(pretrained_file_path) as file:
            self._read(file, pretrained_file_path, elem_delim, init_unknown_vec, encoding)

    def _read(
        self, file: Any, path: PathLike, separator: str, unknown: _MakeVector, encoding: str
    ) -> None:
        """Number a file's tokens after those that are here already."""
        tokens, vectors = word_vectors.read(text.prose(file, path, encoding), path, separator)
        numbers, known = self._token_to_idx, len(self)
        self._idx_to_token += (token for token in tokens if token not in numbers)
        numbers.update(zip(self._idx_to_token[known:], range(known, len(self)), strict=True))
        rows = np.array(self.to_indices(tokens))
        table = np.empty((len(self), vectors.shape[1]), np.float32)
        if UNKNOWN_INDEX in rows:
            table[:known] = vectors[rows == UNKNOWN_INDEX]
        else:
            made = unknown(shape=vectors.shape[1])
            table[:known] = made.asnumpy() if hasattr(made, "asnumpy") else made
        table[rows] = vectors
        self._vec_len, self._idx_to_vec = table.shape[1], adopt(table)

    def _build_embedding_for_vocabulary(self, vocabulary: Vocabulary | None) -> None:
        if vocabulary is not None:
            self._take(vocabulary, [self])

    def _take(self, vocabulary: Vocabulary, embeddings: Sequence[_TokenEmbedding]) -> None:
        """Become that vocabulary, with the embeddings' vectors side by side."""
        _check_vocabulary(vocabulary)
        tokens, columns = list(vocabulary.idx_to_token), []
        for embedding in embeddings:
            indices = [UNKNOWN_INDEX, *embedding.to_indices(tokens[1:])]
            columns.append(embedding.idx_to_vec._host()[indices])
        self._idx_to_vec = adopt(np.concatenate(columns, axis=1))
        self._vec_len = self._idx_to_vec.shape[1]
        self._idx_to_token, self._token_to_idx = tokens, dict(vocabulary.token_to_idx)
        self._unknown_token, reserved = vocabulary.unknown_token, vocabulary.reserved_tokens
        self._reserved_tokens = None if reserved is None else reserved[:]


def register(embedding_cls: type) -> type:
    """A class decorator: ``create`` then makes this embedding by its name, in either case."""
    return registry.get_register_func(_TokenEmbedding, "token embedding")(embedding_cls)  # type: ignore[no-any-return]


def create(embedding_name: str, **kwargs: Any) -> Any:
    """The embedding ``"glove"``, ``"fasttext"`` or a registered one, made with these arguments."""
    return registry.get_create_func(_TokenEmbedding, "token embedding")(embedding_name, **kwargs)


def get_pretrained_file_names(embedding_name: str | None = None) -> Any:
    """The names of one embedding's files, or without a name a dict of those lists for them all."""
    kinds: dict[str, Any] = registry.get_registry(_TokenEmbedding)
    names = {name: list(kind.pretrained_file_name_sha1) for name, kind in kinds.items()}
    if embedding_name is not None and embedding_name not in names:
        raise MXNetKeyError("unknown embedding.", expected=list(names), got=repr(embedding_name))
    return names if embedding_name is None else names[embedding_name]


class _Published(_TokenEmbedding):
    _folder: ClassVar[str]
    _archives: ClassVar[dict[str, str]]

    def _load(self, name: str, root: Any, unknown: _MakeVector, vocabulary: Any) -> None:
        self._check_pretrained_file_names(name)
        root = data_dir() / "embeddings" if root is None else os.path.expanduser(root)
        folder, archive = (
            Path(root, self._folder),
            self._archives.get(name, f"{Path(name).stem}.zip"),
        )
        with _corpora.opened(folder, name, archive, f"gluon/embeddings/{self._folder}") as file:
            self._read(file, folder / name, " ", unknown, "utf8")
        self._build_embedding_for_vocabulary(vocabulary)


@register
class GloVe(_Published):
    """The vectors of Pennington, Socher and Manning.

    Args:
        pretrained_file_name: one of ``get_pretrained_file_names("glove")``.
        embedding_root: its folder ``glove`` has that file or its zip archive; by default
            ``embeddings`` under ``MXNET_HOME``.

    The other arguments are those of ``CustomEmbedding``.
    """

    _folder, _archives = "glove", _published.GLOVE
    pretrained_file_name_sha1 = dict.fromkeys(_archives)
    pretrained_archive_name_sha1 = dict.fromkeys(_archives.values())

    def __init__(
        self,
        pretrained_file_name: str = "glove.840B.300d.txt",
        embedding_root: PathLike | None = None,
        init_unknown_vec: _MakeVector = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._load(pretrained_file_name, embedding_root, init_unknown_vec, vocabulary)


@register
class FastText(_Published):
    """The vectors of Bojanowski, Grave, Joulin and Mikolov: like ``GloVe``, in the folder ``fasttext``."""

    _folder, _archives = "fasttext", _published.FAST_TEXT
    pretrained_file_name_sha1 = dict.fromkeys(_archives)
    pretrained_archive_name_sha1 = dict.fromkeys(_archives.values())

    def __init__(
        self,
        pretrained_file_name: str = "wiki.simple.vec",
        embedding_root: PathLike | None = None,
        init_unknown_vec: _MakeVector = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._load(pretrained_file_name, embedding_root, init_unknown_vec, vocabulary)


class CustomEmbedding(_TokenEmbedding):
    """The vectors in a text file, each line of which has a token and its numbers.

    Args:
        elem_delim: what stands between those.
        init_unknown_vec: called with ``shape=`` for the unknown token's vector, if the file has none.
        vocabulary: keep only its tokens, under its numbers.
        kwargs: the arguments of ``Vocabulary``, whose tokens come before the file's.
    """

    def __init__(
        self,
        pretrained_file_path: PathLike,
        elem_delim: str = " ",
        encoding: str = "utf8",
        init_unknown_vec: _MakeVector = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._load_embedding(pretrained_file_path, elem_delim, init_unknown_vec, encoding)
        self._build_embedding_for_vocabulary(vocabulary)


class CompositeEmbedding(_TokenEmbedding):
    """The tokens of ``vocabulary``, each with its vectors from one or more embeddings joined."""

    def __init__(self, vocabulary: Vocabulary, token_embeddings: Any) -> None:
        parts = token_embeddings if isinstance(token_embeddings, list) else [token_embeddings]
        if not parts or not all(isinstance(part, _TokenEmbedding) for part in parts):
            raise MXNetAssertionError(
                "bad token_embeddings.",
                expected="an embedding, or a list of them",
                got=[type(part).__name__ for part in parts],
            )
        self._take(vocabulary, parts)
