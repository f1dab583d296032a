"""One mesh over several workers: it trains like one device, and its checkpoints fit any job."""

import shutil
import sys

import numpy
import pytest

import gluonish as mx
from gluonish import checkpoint
from tests.core.distributed import spanning
from tests.core.distributed.jobs import free_port, launch, results, together

pytestmark = pytest.mark.distributed
WORKER = [sys.executable, "-m", "tests.core.distributed.spanning"]
TWO_DEVICES = {"JAX_NUM_CPU_DEVICES": "2"}
PROGRAMS = "plain", "imperative", "by_hand", "own_loss"


def assert_close(found, expected, tolerance=2e-5):
    found, expected = map(numpy.hstack, (found, expected))
    numpy.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def assert_like(workers, alone):
    tolerance = alone.get("tolerance", 2e-5)
    assert_close(numpy.sum([x["sums"] for x in workers], axis=0), alone["sums"], tolerance)
    assert all(x["same"] == workers[0]["same"] for x in workers)
    assert_close(workers[0]["same"], alone["same"], tolerance)


def by_variables(*arguments):
    """Two workers as torchrun starts them, with no launcher of ours to watch over them."""
    job = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), **TWO_DEVICES}
    return together(*(([*WORKER, *arguments], {**job, "RANK": str(rank)}) for rank in range(2)))


@pytest.fixture(scope="module")
def alone():
    return results(*together(([*WORKER, "everything", *PROGRAMS], {})))[0]


def test_two_workers_of_two_devices_train_like_one_device(alone):
    found = results(launch("-n", 2, *WORKER, "everything", *PROGRAMS, **TWO_DEVICES))
    assert len(found) == 2
    for name in PROGRAMS:
        assert_like([worker[name] for worker in found], alone[name])
    assert [(x["plain"]["held"], x["plain"]["compiles"]) for x in found] == [(0.5, 0)] * 2


def test_workers_may_join_after_they_have_computed(alone):
    assert_like([x["plain"] for x in results(*by_variables("after_computing"))], alone["plain"])


def test_a_killed_worker_ends_the_job_with_its_name():
    survivor, _ = by_variables("dying")
    assert survivor.returncode == 75
    assert "WorkerLostError" in survivor.stderr
    assert "no answer from worker 1" in survivor.stderr


def test_a_job_resumes_from_its_shards_on_any_number_of_workers(alone, tmp_path):
    path = tmp_path / "run.ckpt"
    done = launch("-n", 2, "--max-restarts", 1, *WORKER, "resuming", path, 3, 2, **TWO_DEVICES)
    assert [(x["start"], x["held"]) for x in results(done)] == [(2, 0.5)] * 2
    (folder,) = (x for x in tmp_path.iterdir() if x != path)
    assert path.stat().st_size < sum(x.stat().st_size for x in folder.rglob("*")) / 5

    found = results(launch("-n", 4, *WORKER, "resuming", path, 5))
    assert [(x["start"], x["held"]) for x in found] == [(3, 0.25)] * 4
    (folder,) = (x for x in tmp_path.iterdir() if x != path)
    assert_damage_is_refused(path, folder)

    last = spanning.resuming(path, 7)
    assert last["start"] == 5
    assert_close(last["same"], alone["plain"]["same"])


def assert_damage_is_refused(path, folder):
    run = spanning.Run()
    chunk = max((x for x in folder.rglob("*") if x.is_file()), key=lambda x: x.stat().st_size)
    whole = chunk.read_bytes()
    for damage, words in [
        (lambda: chunk.write_bytes(bytes([whole[0] ^ 1]) + whole[1:]), "cannot be read"),
        (chunk.unlink, "missing or cut short"),
    ]:
        damage()
        with pytest.raises(mx.MXNetError, match=words):
            checkpoint.load(path, run.net, run.trainer)
    chunk.write_bytes(whole)
    (apart := path.parent / "apart").mkdir()
    with pytest.raises(mx.MXNetError, match="must lie beside it"):
        checkpoint.load(shutil.copy(path, apart), run.net, run.trainer)


def test_workers_that_differ_get_errors_and_can_go_on(tmp_path):
    expected = [
        "pad all workers' batches",
        "out of step",
        "the same learning rate",
        "and others are not",
        "no higher derivatives",
        "equally many devices",
        "only dense",
        "a folder that all workers share",
    ]
    for found in results(launch("-n", 2, *WORKER, "mistakes", tmp_path, **TWO_DEVICES)):
        assert all(a in b for a, b in zip(expected, found, strict=True)), found
