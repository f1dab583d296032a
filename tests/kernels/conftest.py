import llvmlite.binding as llvm
import numpy as np
import pytest

from gluonish._kernels.language.target import Target, host, targeting
from gluonish._kernels.runtime import jit, launch
from tests.kernels.support import guarded

# LLVM runs vectors of any width on this machine, so each processor's code is run, and also compiled.
PROCESSORS = {
    "avx2": Target("x86_64-unknown-linux-gnu", "haswell", "", 8, 16),
    "avx512": Target("x86_64-unknown-linux-gnu", "skylake-avx512", "", 16, 32),
    "neon": Target("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon", 4, 32),
}
_compiled = set()
llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()


@pytest.fixture
def guards(monkeypatch):
    """Runs each direct call twice: with a guard page after each buffer, and with one before it.

    The two runs must give the same bits. Gives the set of kernels that have run.
    """
    run, used = launch.run_directly, set()

    def run_guarded(*inputs, **given):
        used.add(given["code"])
        runs = []
        for at_end in (True, False):
            monkeypatch.setattr(launch, "allocate", lambda *xs, end=at_end: guarded(*xs, end))
            copies = [launch.allocate(x.shape, x.dtype) for x in inputs]
            for copy, x in zip(copies, inputs, strict=True):
                copy[...] = x
            runs.append(run(*copies, **given))
            for copy, x in zip(copies, inputs, strict=True):
                assert copy.tobytes() == x.tobytes()
        for first, second in zip(*runs, strict=True):
            np.testing.assert_array_equal(first, second)
        return runs[0]

    monkeypatch.setattr(launch, "run_directly", run_guarded)
    return used


@pytest.fixture(params=PROCESSORS)
def processor(request, guards):
    """Runs a test under `guards` with each processor's vectors, and compiles its kernels for that."""
    other = PROCESSORS[request.param]
    with targeting(host()._replace(lanes=other.lanes, registers=other.registers)):
        yield other
    assert guards, "no kernel ran"
    for code in guards:
        if (request.param, code.label) not in _compiled:  # one variant of each is enough
            _compiled.add((request.param, code.label))
            assert jit.object_code(code.source(other), other).startswith(b"\x7fELF")
