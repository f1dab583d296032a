"""The pool of threads, the cache of object code, and machines where kernels cannot run."""

import ctypes
import os
import threading

import numpy as np
import pytest

from gluonish._kernels.language.module import writing
from gluonish._kernels.language.target import targeting
from gluonish._kernels.products.matrices import matmul
from gluonish._kernels.runtime import jit, pool, startup
from tests.kernels.conftest import PROCESSORS
from tests.kernels.support import normal
from tests.support import python

PRODUCT = """
import os, time, numpy as np, gluonish as mx
from gluonish._kernels.products.matrices import matmul
from gluonish._kernels.runtime import threads
def multiply():
    ones = np.ones((300, 300), "float32")
    assert (matmul(ones, ones) == 300).all()
"""
NETWORK = """
import gluonish as mx
from gluonish._core.engine.policy import Tier, forced
net = mx.gluon.nn.HybridSequential()
net.add(mx.gluon.nn.Conv2D(4, 3), mx.gluon.nn.MaxPool2D(), mx.gluon.nn.Dense(2))
net.initialize(mx.init.One()), net.hybridize()
with forced(Tier.FUSED):
    assert net(mx.np.ones((1, 1, 6, 6))).tolist() == [[144, 144]]
print(mx.engine.stats()["kernel_compiles"])
"""


def output(code, **environment):
    result = python(code, **environment)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@pytest.mark.parametrize("name", PROCESSORS)
def test_the_pool_compiles_for_each_processor(name):
    with targeting(PROCESSORS[name]):
        assert jit.object_code(startup.source(), PROCESSORS[name]).startswith(b"\x7fELF")
    assert writing.function is None


def test_callers_on_many_threads_get_the_bits_that_one_alone_gets():
    random = np.random.default_rng(0)
    pairs = [(normal(random, 20 + 30 * i, 3000), normal(random, 3000, 40)) for i in range(4)]
    expected, wrong = [matmul(*pair) for pair in pairs], []

    def repeat(pair, wanted):
        wrong.extend(i for i in range(100) if not np.array_equal(matmul(*pair), wanted))

    callers = [threading.Thread(target=repeat, args=xs) for xs in zip(pairs, expected, strict=True)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert not wrong


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux")
def test_idle_threads_sleep_and_a_forked_child_starts_its_own():
    code = """
def tasks():
    return set(os.listdir("/proc/self/task"))
def check():
    before = tasks()
    multiply()
    workers = tasks() - before
    assert len(workers) == threads() - 1
    for _ in range(2000):
        states = {open(f"/proc/self/task/{x}/stat").read().split()[2] for x in workers}
        if states <= {"S"}:
            return multiply()
        time.sleep(0.01)
    raise AssertionError(states)
check()
for cores in (os.sched_getaffinity(0), [min(os.sched_getaffinity(0))]):
    if not (child := os.fork()):
        os.sched_setaffinity(0, cores)
        check()
        os._exit(threads())
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
multiply()
"""
    assert output(PRODUCT + code) == [str(pool.threads()), "1"]


def test_more_threads_than_cores_still_finish():
    code = """
from gluonish._kernels.runtime import pool
pool.threads = lambda: 16
for _ in range(300):
    multiply()
print(threads())
"""
    assert output(PRODUCT + code, OMP_NUM_THREADS="1") == ["1"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "max 100000"}, []),
        ({"cpu.max": "150000 100000"}, [2]),
        ({"job/cpu.max": "400000 100000", "job/step/cpu.max": "max 100000"}, [4]),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, [3]),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_a_container_limits_the_threads(tmp_path, files, expected):
    for name, text in {**files, "membership": "0::/job/step\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert pool.quotas(tmp_path, tmp_path / "membership") == expected


def test_object_code_is_compiled_once_and_again_if_damaged(tmp_path):
    def compilations():
        return int(output(NETWORK, GLUONISH_CACHE=str(tmp_path / "cache"))[0])

    assert compilations() >= 3
    first, second, third, *_ = (tmp_path / "cache" / "kernels").glob("*.gluonish")
    first.write_bytes(first.read_bytes()[:-9])
    second.write_bytes(third.read_bytes())
    assert [compilations(), compilations()] == [2, 0]


def test_the_key_holds_the_source_the_processor_and_llvm(monkeypatch):
    def name(number):
        return jit.declare("test", lambda: f"define i64 @SELF() {{ ret i64 {number} }}", number)

    names = [name(1), name(1), name(2)]
    with targeting(startup.host()._replace(cpu="generic")):
        names.append(name(1))
    monkeypatch.setattr(jit._llvm(), "llvm_version_info", (1, 0, 0))
    assert len({*names, name(1)}) == 4


def test_modules_that_are_compiled_side_by_side_each_get_their_own_code(monkeypatch, counted):
    monkeypatch.setenv("GLUONISH_CACHE", "off")
    monkeypatch.setattr(jit, "threads", lambda: 4)
    texts = [f"define i64 @SELF(i64 %x) {{ %y = mul i64 %x, {i} ret i64 %y }}" for i in range(24)]
    names = [jit.declare("multiple", text.__str__, text) for text in texts]
    jit.link(*names, names[0])
    function = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
    assert [function(jit.address_of(name))(3) for name in names] == list(range(0, 72, 3))
    assert counted("kernel_compiles") == 24


EXPECTING = """
from gluonish._kernels.common.movement import total
from gluonish._kernels.runtime import Replay, jit
jit.threads = lambda: 2
ones = np.ones((300, 300), "float32")
later = [Replay(lambda x, flip=flip: matmul(x, x, transpose_b=flip)) for flip in (False, True)]
for replay in later:
    replay.expecting(ones.shape)
assert (Replay(total)(ones) == 300).all()
print(len(jit._compiling))
def finish():
    assert all((replay(ones) == 300).all() for replay in later)
    return len(jit._compiling)
"""


def test_expected_kernels_compile_beside_the_first_and_survive_a_fork():
    code = """
if not (child := os.fork()):
    os._exit(finish())
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), finish())
"""
    assert output(PRODUCT + EXPECTING + code, GLUONISH_CACHE="off") == ["2", "0", "0"]


@pytest.mark.parametrize(("ending", "rest"), [("", []), ("lambda: print(finish())", ["0"])])
def test_a_process_can_end_while_kernels_compile(ending, rest):
    code = ending and f"import atexit; atexit.register({ending})"
    assert output(PRODUCT + EXPECTING + code, GLUONISH_CACHE="off") == ["2", *rest]


def test_a_later_process_does_not_even_write_a_kernel(tmp_path):
    code = """
from gluonish._kernels.language.module import writing
print(hasattr(writing, "module"), mx.engine.stats()["kernel_compiles"] > 0)
"""
    runs = [output(NETWORK + code, GLUONISH_CACHE=str(tmp_path))[1:] for _ in range(2)]
    assert runs == [["True", "True"], ["False", "False"]]


def test_without_llvmlite_xla_serves_and_the_doctor_says_so():
    code = f"import sys; sys.modules['llvmlite'] = None\n{NETWORK}"
    words = output(f"{code}\nfrom gluonish._cli import main; main(['doctor'])")
    assert words[0] == "0"
    assert "Not used: llvmlite cannot run" in " ".join(words)


def test_the_instruction_set_can_be_restricted():
    code = "from gluonish._kernels.language import target; print(target().lanes, target().features)"
    lanes, features = output(f"{PRODUCT}multiply()\n{code}", GLUONISH_ISA="avx2")
    assert int(lanes) <= 8
    assert "+avx512" not in features
    assert "GLUONISH_ISA" in python("import gluonish", GLUONISH_ISA="sse9").stderr
