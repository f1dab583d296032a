"""CSV, LibSVM, .lst and .idx files as people save them."""

import numpy as np
import pytest

from gluonish import MXNetError
from gluonish._formats import image_list, libsvm, records, table

READERS = {  # name: the reader, clean text, its contents
    "csv": (
        lambda path: table.read(path, 2, np.dtype("float32")).tolist(),
        "1.5\t-2\n3\t4e2\n",
        [[1.5, -2], [3, 400]],
    ),
    "libsvm": (
        lambda path: [part.tolist() for part in libsvm.read(path, 3)],
        "1\t2:1\t0:0.5\n-2\n",
        [[1, -2], [0.5, 1], [0, 2], [0, 2, 2]],
    ),
    "lst": (
        image_list.read,
        "4\t1.5\tcats/é 1.jpg\n2\t0\tb.JPG\n",
        {4: ((1.5,), "cats/é 1.jpg"), 2: ((0,), "b.JPG")},
    ),
    "idx": (lambda path: list(records.read_index(path, int)), "7\t0\n3\t104\n", [(7, 0), (3, 104)]),
}
HABITS = {
    "clean": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n,,\n")).encode(),
    "comments": lambda text: text.replace("\n", "\n# 1, 2\n").encode(),
    "title and header": lambda text: (
        "Données of March 2024\n\nid\tx1\n".encode("cp1252") + text.encode()
    ),
    "commas": lambda text: text.replace("\t", ", ").encode(),
    "semicolons": lambda text: text.replace("\t", ";").replace("\n", ";\n").encode(),
    "spaces": lambda text: text.replace("\t", "  ").encode(),
    "quotes": lambda text: "".join(
        '"' + line.replace("\t", '","') + '"\n' for line in text.splitlines()
    ).encode(),
}


@pytest.mark.parametrize("kind", READERS)
def test_habits_change_nothing(tmp_path, kind):
    read, text, expected = READERS[kind]
    for habit, save in HABITS.items():
        (tmp_path / "file").write_bytes(save(text))
        assert read(tmp_path / "file") == expected, habit


def test_listed_paths_from_other_systems(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/\xe9.png").touch()
    assert (tmp_path / "a/\xe9.png").samefile(image_list.located(tmp_path, "a\\e\u0301.png"))


def test_decimal_commas_large_integers_and_folders(tmp_path):
    (tmp_path / "1.csv").write_text("a;b\n1,500;2\n0,25;4\n")
    (tmp_path / "2.csv").write_text("a,b\n5,6\n")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    assert READERS["csv"][0](tmp_path) == [[1.5, 2], [0.25, 4], [5, 6]]
    (tmp_path / "2.csv").write_text(f"{2**60 + 1},3.0\n")
    assert table.read(tmp_path / "2.csv", 2, np.dtype("int64")).tolist() == [[2**60 + 1, 3]]


@pytest.mark.parametrize("cell", ['""', "$1.50", "about 1.5"])
@pytest.mark.parametrize("before", ["", "Table 2\nlabel\n", "1\n"])
def test_a_single_column_loses_no_row(tmp_path, before, cell):
    (path := tmp_path / "labels.csv").write_text(f"{before}{cell}\n2\n")
    with pytest.raises(MXNetError, match=f"line {len(before.splitlines()) + 1}: column 1"):
        table.read(path, 1, np.dtype("float32"))


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("csv", "1,2\n\n3\n", "line 3: wrong number"),
        ("csv", "1,2\n,4\n", "(?s)line 2: column 1.*empty"),
        ("csv", "1,2\n3,\n", "(?s)line 2: column 2.*empty"),
        ("csv", "x,2\n3,4\n", "line 1: column 1"),
        ("csv", "x 2\n3 4\n", "line 1: column 1"),
        ("csv", "NA,NA\n3,4\n", "line 1: column 1"),
        ("csv", "1,2\n#DIV/0!,4\n", "line 2: column 1"),
        ("csv", "1,2\na,b\n", "line 2: column 1"),
        ("csv", "1,2\n1e60,2\n", "line 2: column 1"),
        ("csv", "1,234;2\n", "line 1.*decimals or thousands"),
        ("csv", "1,5;2\n1.234;2\n", "line 1.*decimals or thousands"),
        ("csv", "PK\3\4\0\0", "not text"),
        ("csv", "a,b\n", "no rows"),
        ("libsvm", "1 0:1\n1 3:1\n", "(?s)line 2.*count from 0"),
        ("libsvm", "1 0:1 0:2\n", "line 1.*repeated"),
        ("libsvm", "1 0:1,5\n", "line 1: bad feature"),
        ("libsvm", "cat 0:1\n1 0:1\n", "line 1: the label"),
        ("lst", "0\t1\ta.jpg\n0\t1\tb.jpg\n", "line 2.*not unique"),
        ("lst", "a.jpg\t1\n", "line 1: bad entry"),
        ("lst", "0\tcat\ta.jpg\n", "line 1: the label 'cat'"),
        ("lst", "0 1 a.jpg\n1 1 12 monkeys.jpg\n", "line 2: spaces"),
        ("idx", "0\t0\n1\n", "line 2: bad entry"),
        ("idx", "0\t3\n", "line 1: bad entry"),
        ("idx", "cat\t0\n", "(?s)line 1.*key_type"),
        ("idx", "", "no records"),
    ],
)
def test_faults_are_named(tmp_path, kind, text, message):
    (tmp_path / "file").write_text(text)
    with pytest.raises(MXNetError, match=message):
        READERS[kind][0](tmp_path / "file")
