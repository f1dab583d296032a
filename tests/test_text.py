"""Text files of vectors and corpora. The parity topic ``text`` has MXNet's results."""

import collections
import pickle
import zipfile

import pytest

import gluonish as mx
from gluonish.contrib.text import embedding, vocab
from gluonish.gluon.contrib.data import text

VECTORS = "the 1 2\né 3 4\n"
ARTICLE = " \n = A b = \n\n c <unk> c \n b\n"


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    monkeypatch.delenv("MXNET_GLUON_REPO", raising=False)


def read(folder, content, **options):
    (folder / "a.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    return embedding.CustomEmbedding(folder / "a.txt", **options)


@pytest.mark.parametrize(
    "content",
    [
        VECTORS.encode("utf-8-sig"),
        VECTORS.encode("utf-16"),
        VECTORS.replace("\n", " \r\n\r\n"),
        f"2 2\n{VECTORS}".strip(),
    ],
)
def test_vectors_as_people_save_them(tmp_path, content):
    found = pickle.loads(pickle.dumps(read(tmp_path, content)))
    assert found.idx_to_token == ["<unk>", "the", "é"]
    assert found.idx_to_vec.tolist() == [[0, 0], [1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VECTORS.encode("latin-1"), "line 2: this is not utf8 text"),
        (f"{VECTORS}x 1,5 2\n", "line 3: '1,5' is not a number"),
        (f"{VECTORS}x 1 2 3\n", "line 3: the vector has 3"),
        (VECTORS.replace(" ", "\t"), "with ' ' between them"),
        ("", "has no vector"),
    ],
)
def test_bad_vectors_are_refused_with_their_line(tmp_path, content, message):
    with pytest.raises(mx.MXNetError, match=message):
        read(tmp_path, content)


def test_skipped_lines_are_mentioned(tmp_path):
    with pytest.warns(UserWarning, match="skipped 2 line.* came before, from line 3"):
        assert len(read(tmp_path, VECTORS * 2)) == 3


def test_reserved_tokens_keep_the_rows_in_step(tmp_path, dialect):
    found = read(tmp_path, VECTORS, reserved_tokens=["<pad>", "é"], init_unknown_vec=mx.np.ones)
    assert found.idx_to_token == ["<unk>", "<pad>", "é", "the"]
    assert found.idx_to_vec.tolist() == [[1, 1], [1, 1], [3, 4], [1, 2]]
    assert type(found.idx_to_vec) is (mx.np.ndarray if dialect == "2.0" else mx.nd.NDArray)


def test_published_vectors_are_read_where_they_lie(tmp_path):
    def glove():
        words = vocab.Vocabulary(collections.Counter("éé?"))
        return embedding.create("GloVe", pretrained_file_name="glove.6B.50d.txt", vocabulary=words)

    folder = tmp_path / "embeddings/glove"
    with pytest.raises(
        FileNotFoundError, match=f"put glove.6B.50d.txt or glove.6B.zip in {folder}"
    ):
        glove()
    folder.mkdir(parents=True)
    (folder / "glove.6B.zip").write_text("junk")
    with pytest.raises(mx.MXNetError, match=r"glove\.6B\.zip is damaged"):
        glove()
    with zipfile.ZipFile(folder / "glove.6B.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("glove.6B.50d.txt", VECTORS)
    assert glove().idx_to_vec.tolist() == [[0, 0], [3, 4], [0, 0]]
    (folder / "glove.6B.50d.txt").write_text("? 5 6\n")
    assert glove().idx_to_vec.tolist() == [[0, 0], [0, 0], [5, 6]]
    with pytest.raises(KeyError, match="CustomEmbedding"):
        embedding.GloVe("mine.txt")


def test_an_embedding_of_ones_own(tmp_path):
    @embedding.register
    class Mine(embedding._TokenEmbedding):
        def __init__(self, path):
            super().__init__()
            self._load_embedding(path, " ", mx.nd.zeros)

    read(tmp_path, VECTORS)
    assert embedding.create("mine", path=tmp_path / "a.txt").to_indices("é") == 2


def test_wikitext(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"put wiki\.test\.tokens or wikitext-103-v1\.zip"):
        text.WikiText103(segment="test")
    (tmp_path / "wiki.train.tokens").write_text(ARTICLE)
    with zipfile.ZipFile(tmp_path / "wikitext-2-v1.zip", "w") as archive:
        archive.writestr("wikitext-2/wiki.valid.tokens", "c d b\r\n")
    train = text.WikiText2(tmp_path, seq_len=3)
    assert train.vocabulary.idx_to_token == ["<unk>", "<eos>", "=", "b", "c", "A"]
    assert train.frequencies == {"=": 2, "A": 1, "b": 2, "c": 2, "<unk>": 1}
    ((words, following),) = mx.gluon.data.DataLoader(train, 9)
    assert words.tolist() == [[2, 5, 3], [2, 1, 4], [0, 4, 1]] and words.dtype == "int32"
    assert following.tolist() == [[5, 3, 2], [1, 4, 0], [4, 1, 3]]
    (sample,) = text.WikiText2(tmp_path, "validation", train.vocabulary, 3)
    assert [x.tolist() for x in sample] == [[4, 0, 3], [0, 3, 1]]
