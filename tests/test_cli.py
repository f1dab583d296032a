import re

import pytest

from gluonish._cli import main


def test_the_demo_learns_the_digits_and_reloads_them(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert float(re.search(r"test accuracy: ([\d.]+)%", printed)[1]) > 95
    assert "the predictions are the same" in printed


@pytest.mark.parametrize("arguments", [[], ["demo", "--epochs", "0"], ["demo", "--data", "cats"]])
def test_bad_arguments_print_the_usage(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "usage: gluonish" in capsys.readouterr().err
