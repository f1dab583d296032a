"""Real processes: they train like one device, find each other, and fail without hanging."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.core.distributed.jobs import LAUNCH, WORKER, free_port, launch, results, together
from tests.core.distributed.training import RECIPES, assert_like_one_device
from tests.support import python

long = pytest.mark.distributed


def host_devices(count):
    return {"JAX_NUM_CPU_DEVICES": str(count)}


def test_two_workers_share_a_store_and_train_like_one_device():
    recipe = "on the store"
    found = results(launch("-n", 2, *WORKER, "values_and_training", recipe))
    for rank, worker in enumerate(found):
        assert worker["values"] == {
            "place": [rank, 2],
            "init": [1] * 4,
            "push": [3] * 4,
            "noisy": found[0]["values"]["noisy"],
            "compressed": [1.5, 3],
        }
    assert len(found) == 2
    assert found[0][recipe] == found[1][recipe]
    assert_like_one_device(recipe, [found[0][recipe]])


@long
def test_each_worker_may_have_a_mesh_of_its_own():
    found = results(launch("-n", 2, *WORKER, "on_meshes", "on the store", **host_devices(2)))
    assert_like_one_device("on the store", [worker["weights"] for worker in found])
    for worker in found:
        reasons = ["divided over a mesh", "cannot be pooled", "cannot be pooled"]
        assert all(a in b for a, b in zip(reasons, worker["refusals"], strict=True))


@long
@pytest.mark.parametrize(("workers", "devices"), [(1, 4), (2, 1), (4, 1), (2, 2)])
def test_any_number_of_workers_and_devices_train_like_one_device(workers, devices):
    done = launch("-n", workers, *WORKER, "train", devices, *RECIPES, **host_devices(devices))
    found = results(done)
    assert len(found) == workers
    for recipe in RECIPES:
        assert all(worker[recipe] == found[0][recipe] for worker in found)
        assert_like_one_device(recipe, [worker[recipe] for worker in found])


@long
def test_a_step_on_four_devices_is_one_collective_and_compiles_nothing_new():
    code = """if True:
        import json, gluonish as mx
        from tests.core.distributed.training import Run
        run = Run("on each copy", [mx.cpu(i) for i in range(4)])
        for step in [0] * 40:
            run.step(step)
        before = mx.engine.stats()
        run.step(1)
        print(json.dumps({k: n - before[k] for k, n in mx.engine.stats().items()}))
    """
    moved = json.loads(python(code, **host_devices(4)).stdout)
    assert (moved["collectives"], moved["compiles"], moved["pending"]) == (1, 0, 0)


@long
def test_separate_devices_agree_with_mxnet_and_pass_gradients_on():
    files = ["tests/parity/test_cases.py", "tests/kvstore", "-k", "kvstore"]
    (done,) = together(([sys.executable, "-m", "pytest", "-q", *files], host_devices(3)))
    assert done.returncode == 0, done.stdout


@long
def test_workers_take_shapes_from_worker_0_and_the_mean_of_their_batch_sizes():
    # The gradients are 1 and 3, and so are the sizes.
    assert results(launch("-n", 2, *WORKER, "from_worker_zero")) == [[5 - 4 / 2, 10 - 4 / 2]] * 2


@long
def test_a_killed_worker_is_named_and_a_restart_ends_with_the_same_weights(tmp_path):
    done = launch("-n", 2, "--max-restarts", 1, *WORKER, "resumed", tmp_path)
    assert "worker 1 was killed by SIGKILL" in done.stderr
    found = results(done)
    assert [worker["first"] for worker in found] == [10, 10]
    assert_like_one_device("on the store", [worker["weights"] for worker in found])


def by_hand(rank, port, workers=2):
    return {
        "GLUONISH_COORDINATOR": f"127.0.0.1:{port}",
        "GLUONISH_NUM_WORKERS": str(workers),
        "GLUONISH_RANK": str(rank),
    }


@long
@pytest.mark.parametrize("launcher", [True, False])
def test_a_killed_worker_ends_the_job_within_30_seconds(launcher, tmp_path):
    command, port = [*WORKER, "resumed", tmp_path], free_port()
    if launcher:
        done = [launch("-n", 2, *command)]
        assert done[0].returncode == 128 + 9
    else:
        done = together(*((command, by_hand(rank, port)) for rank in range(2)))
        assert (done[0].returncode, "no answer from worker 1" in done[0].stderr) == (75, True)
    assert time.time() - float(re.search("dying at (.*)", done[-1].stdout)[1]) < 30


FAULTS = {
    "wider": (1, r"worker 1 differs(?s:.*)bias as float32 \(2,\)(?s:.*)\(3,\), on worker 1"),
    "inputs": (1, r"worker 1 differs(?s:.*)weight as float32 \(2, 4\)(?s:.*)\(2, 5\), on worker 1"),
    "freezes": (1, "cannot sum arrays, because worker 1 differs(?s:.*)'bias'"),
    "strays": (1, "out of step(?s:.*)worker 1 is about to wait at a barrier"),
    "never joins": (75, "worker 1 ended without joining"),
    "joins only": (75, "worker 1 ended without a store"),
    "ends": (75, "worker 1 ended while the others were about to take a step"),
    "exits": (3, "worker 1 exited with status 3"),
    "raises": (1, r"\[1\] ZeroDivisionError(?s:.*)worker 1 exited with status 1"),
}


@long
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_one_worker_ends_the_job_with_its_reason(fault):
    done, (status, message) = launch("-n", 2, *WORKER, "faulty", fault), FAULTS[fault]
    assert re.search(message, done.stderr), done.stderr
    assert done.returncode == status, done.stderr


@long
@pytest.mark.parametrize("present", [0, 1])
def test_a_worker_that_never_arrives_is_named(present):
    environment = {**by_hand(present, free_port()), "GLUONISH_JOIN_TIMEOUT": "3"}
    (done,) = together(([*WORKER, "place"], environment))
    assert done.returncode == 75
    assert re.search(f"not all workers have arrived(?s:.*)worker {1 - present}\n", done.stderr)


@long
def test_the_launcher_knows_which_of_its_workers_is_late():
    done = launch("-n", 3, "--timeout", 15, *WORKER, "faulty", "sleeps")
    assert (done.returncode, "no word from worker 1\n" in done.stderr) == (75, True), done.stderr


def dmlc(rank, port):
    return {
        "DMLC_ROLE": "worker",
        "DMLC_PS_ROOT_URI": "127.0.0.1",
        "DMLC_PS_ROOT_PORT": port,
        "DMLC_NUM_WORKER": "3",
        "DMLC_NUM_SERVER": "1",
    }


def srun(rank, job, step=0, tasks=3):
    names = "JOB_ID STEP_ID NTASKS STEP_NUM_TASKS STEP_TASKS_PER_NODE STEP_NODELIST PROCID LOCALID"
    values = job, step, 8, tasks, tasks, "localhost", rank, rank
    return {f"SLURM_{name}": str(x) for name, x in zip(names.split(), values, strict=True)}


def mpirun(rank, **variables):
    sizes = {"SIZE": 3, "RANK": rank, "LOCAL_SIZE": 3, "LOCAL_RANK": rank}
    return {**{f"OMPI_COMM_WORLD_{name}": str(x) for name, x in sizes.items()}, **variables}


STARTERS = {
    "dmlc": dmlc,
    "dmlc with ranks": lambda rank, port: {**dmlc(rank, port), "DMLC_TASK_ID": str(rank)},
    "slurm": srun,
    "open mpi 4": lambda rank, port: mpirun(
        rank, OMPI_MCA_orte_hnp_uri=f"{port}.0;tcp://127.0.0.1:1"
    ),
    "open mpi 5": lambda rank, port: mpirun(rank, PMIX_NAMESPACE=f"prterun-host-{port}@1"),
    "a training operator": lambda rank, port: {
        "WORLD_SIZE": "3",
        "RANK": str(rank),
        "MASTER_ADDR": "localhost",
        "MASTER_PORT": port,
    },
}


@long
@pytest.mark.parametrize("starter", STARTERS)
def test_workers_find_each_other_by_other_launchers_variables(starter):
    port = free_port()
    done = together(*(([*WORKER, "place"], STARTERS[starter](rank, port)) for rank in range(3)))
    assert results(*done) == [[rank, 3, 3] for rank in range(3)]


@long
def test_two_launchers_make_one_job_and_children_stay_out_of_it():
    nodes = ["-n", 1, "--num-nodes", 2, "--coordinator", f"localhost:{free_port()}", "--node-rank"]
    done = together(*(([*LAUNCH, *nodes, node, *WORKER, "with_a_child"], {}) for node in range(2)))
    assert results(*done) == [[1, 0, 2, 2], [1, 1, 2, 2]]


@long
def test_tasks_that_have_computed_before_they_ask_for_a_store_train_like_one_device():
    job = free_port()
    tasks = ({**srun(rank, job, tasks=2), **host_devices(2)} for rank in range(2))
    found = results(*together(*(([*WORKER, "train", 2, *RECIPES], task) for task in tasks)))
    for recipe in RECIPES:
        assert_like_one_device(recipe, [worker[recipe] for worker in found])


@long
def test_a_worker_whose_own_code_has_started_jax_joins_all_the_same():
    port = free_port()
    programs = ("after_own_jax", "values")
    done = together(*(([*WORKER, x], by_hand(rank, port)) for rank, x in enumerate(programs)))
    assert [worker["push"] for worker in results(*done)] == [[3] * 4] * 2


@long
def test_two_steps_of_one_job_run_side_by_side():
    job = free_port()
    tasks = [srun(rank, job, step, tasks=2) for step in range(2) for rank in range(2)]
    done = together(*(([*WORKER, "place"], task) for task in tasks))
    assert results(*done) == [[0, 2, 2], [0, 2, 2], [1, 2, 2], [1, 2, 2]]


@long
def test_a_port_that_is_taken_is_refused():
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        (done,) = together(([*WORKER, "place"], by_hand(0, other.getsockname()[1])))
    assert done.returncode == 1 and "a free port" in done.stderr


@long
def test_independent_tasks_neither_wait_for_each_other_nor_die_together():
    code = "import gluonish as mx; print(mx.np.ones(1).asjax()); 1 / {}"
    job = free_port()
    done = together(*(([sys.executable, "-c", code.format(i)], srun(i, job)) for i in range(2)))
    assert [(x.returncode, x.stdout) for x in done] == [(1, "[1.]\n"), (0, "[1.]\n")]


@long
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("failing", [0, 1])
def test_an_exception_ends_a_job_that_the_user_has_joined(when, failing):
    port, start = free_port(), time.monotonic()
    done = together(
        *(([*WORKER, "joined_by_hand", port, rank, failing, when], {}) for rank in range(2))
    )
    assert "ZeroDivisionError" in done[failing].stderr and all(x.returncode for x in done)
    assert time.monotonic() - start < 60


@long
def test_a_launcher_deals_out_gpus_whatever_it_has_inherited():
    variables = {"JAX_LOCAL_DEVICE_IDS": "0", "CUDA_VISIBLE_DEVICES": "0,1,2,3"}
    assert results(launch("-n", 2, *WORKER, "gpus", **variables)) == ["0,1", "2,3"]


@long
def test_two_hosts_meet_though_the_first_knows_itself_as_loopback(tmp_path):
    isolated = ["unshare", "--map-root-user", "--net", "--mount"]
    if not shutil.which("ip") or subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("needs network namespaces")
    script = Path(__file__).with_name("two_hosts.sh")
    (done,) = together(([*isolated, "sh", script, tmp_path, *WORKER, "place"], {}))
    assert results(done) == [[0, 2, 2], [1, 2, 2]]
