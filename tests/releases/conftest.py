import pytest

from gluonish._core.tracing import widening


@pytest.fixture(autouse=True)
def rounding_as_recorded():
    """The recorded results of a block in bfloat16 were rounded at each step."""
    with widening.rounding():
        yield
