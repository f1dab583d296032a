"""Counting tokens, vocabularies and embeddings."""

import collections
import functools
import warnings

from mxnet import nd
from mxnet.contrib import text

from tests.parity.cases.data import in_folder, written
from tests.parity.kit import Cases

cases = Cases(hybrid=False, frontend="nd", dialects=("1.9",))
count, Vocabulary, embedding = (
    text.utils.count_tokens_from_str,
    text.vocab.Vocabulary,
    text.embedding,
)
COUNTER = collections.Counter([*"ddabbccc", "<unk>", "<pad>", "<pad>"])
VECTORS = "a 1 2\nB 3 4\nb 5 6\n"


def case(name):
    return lambda script: cases.script(name, in_folder(script))


def read(folder, content=VECTORS, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*skipped")
        return embedding.CustomEmbedding(written(folder / "vectors", content), **options)


def described(x):
    names = x.idx_to_token, x.token_to_idx, x.unknown_token, x.reserved_tokens, len(x)
    return (str(names), x.vec_len, x.idx_to_vec) if hasattr(x, "vec_len") else str(names)


@case("counting")
def _(folder):
    counters = (
        count(" Life is\tgreat ! \n life  is . \r\n"),
        count("a,b;c  D,d", "[,;]", r"\s+", True),
        count("a b", counter_to_update=collections.Counter("ac")),
    )
    return str([list(counter.items()) for counter in counters])


@case("vocabulary")
def _(folder):
    options = (
        {},
        {"most_freq_count": 2, "reserved_tokens": ["<pad>", "z"]},
        {"most_freq_count": 0},
        {"min_freq": 2, "unknown_token": "c", "reserved_tokens": ()},
    )
    words, pairs = Vocabulary(COUNTER), Vocabulary(collections.Counter([(1, 2), (0, 1)]))
    found = words.to_indices("a"), words.to_indices(["d", "?"]), pairs.to_indices((1, 2))
    found += words.to_tokens(-1), words.to_tokens([0, 2]), described(Vocabulary())
    return [described(Vocabulary(COUNTER, **given)) for given in options], str(found)


@case("files")
def _(folder):
    chosen = Vocabulary(COUNTER, 3, unknown_token="a", reserved_tokens=["B"])
    embeddings = (
        read(folder, "2 2\na 1 2\na 3 4\n<unk> 7 8\nb 1\n<unk> 9 9\n"),
        read(folder, "a 1 2 \r\n 2 3\n# 4 5\n\xa0 6 7e-1\n, 8 9"),
        read(folder, "a b\t1\t2\n", elem_delim="\t", init_unknown_vec=nd.ones),
        read(folder, "é 1 2\n".encode("latin-1"), encoding="latin-1"),
        read(folder, unknown_token="B"),
        read(folder, vocabulary=chosen, init_unknown_vec=nd.ones),
    )
    joined = embedding.CompositeEmbedding(chosen, [embeddings[0], embeddings[4]])
    return [described(x) for x in (*embeddings, joined)]


@case("vectors")
def _(folder):
    table = read(folder)
    found = table.get_vecs_by_tokens("a"), table.get_vecs_by_tokens(["A", "B", "?"], True)
    table.update_token_vectors("a", nd.array([9, 8]))
    table.update_token_vectors(["<unk>", "b"], nd.array([[7, 6], [5, 4]]))
    return found, table.get_vecs_by_tokens(["A"]), described(table)


@case("published")
def _(folder):
    names = embedding.get_pretrained_file_names
    return str(names("glove")), str(sorted(names()["fasttext"]))


cases.error("min_freq", lambda: Vocabulary(COUNTER, min_freq=0))
cases.error("reserved_unknown", lambda: Vocabulary(reserved_tokens=["<unk>"]))
cases.error("reserved_twice", lambda: Vocabulary(reserved_tokens=["a", "a"]))
cases.error("no_counter", lambda: Vocabulary({"a": 1}))
cases.error("no_such_index", lambda: Vocabulary().to_tokens([1]))
cases.error("no_such_file", lambda: embedding.CustomEmbedding("no such file"))
cases.error("no_such_embedding", lambda: embedding.create("nope"))
cases.error("no_such_names", lambda: embedding.get_pretrained_file_names("nope"))
for name, mistake in {
    "uneven": lambda folder: read(folder, "a 1 2\nb 1 2 3\n"),
    "no_vector": lambda folder: read(folder, "a 1 2\nb\n"),
    "no_number": lambda folder: read(folder, "a 1 2\nb c 2\n"),
    "update_unknown": lambda folder: read(folder).update_token_vectors("?", nd.ones(2)),
    "update_shape": lambda folder: read(folder).update_token_vectors(["a", "b"], nd.ones(2)),
    "no_vocabulary": lambda folder: embedding.CompositeEmbedding(COUNTER, read(folder)),
}.items():
    cases.error(name, functools.partial(in_folder(mistake), False))
