"""BLAS has one thread for small work, and the user's own number of threads otherwise."""

import pytest
import threadpoolctl

from gluonish._core.engine.host.blas import _libraries, threads_for


def threads():
    return {x["num_threads"] for x in threadpoolctl.threadpool_info() if x["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_threads():
    _libraries.cache_clear()  # an earlier test may have loaded another library's BLAS since
    with threadpoolctl.threadpool_limits(2, "blas"):
        if threads() != {2}:
            pytest.skip("this BLAS has no threads to set")
        yield


@pytest.mark.parametrize(("side", "expected"), [(100, 1), (2000, 2)])
def test_only_large_work_is_shared(side, expected):
    with threads_for(side**3):
        assert threads() == {expected}
    assert threads() == {2}


def test_the_threads_come_back_after_calls_that_overlap():
    first, second = threads_for(100**3), threads_for(100**3)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert threads() == {2}
