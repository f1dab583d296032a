import gluonish as mx
from tests.typed import user_script


def test_the_script_that_mypy_accepts_also_runs():
    user_script.types()
    user_script.symbols()
    first, second = user_script.train(mx.cpu())
    assert second < first
