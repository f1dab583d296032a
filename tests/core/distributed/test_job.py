"""Reading a job from the environment. Nothing here opens a connection."""

import os

import pytest

from gluonish import MXNetError
from gluonish._core.distributed import dealing, job
from gluonish._core.distributed.job import Job
from tests.support import python

HERE = "127.0.0.1:9"
OURS = {job.COORDINATOR: HERE, job.WORKERS: "4", job.RANK: "3"}
DMLC = {
    "DMLC_ROLE": "worker",
    "DMLC_PS_ROOT_URI": "127.0.0.1",
    "DMLC_PS_ROOT_PORT": "9",
    "DMLC_NUM_WORKER": "2",
}
BATCH = {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "8", "SLURM_PROCID": "5"}
STEP = {**BATCH, "SLURM_STEP_NODELIST": "gpu[03-05,09],cpu1", "SLURM_STEP_NUM_TASKS": "6"}
PORT = {"JAX_COORDINATOR_PORT": "9"}
SRUN = {**STEP, **PORT}
OMPI = {"OMPI_COMM_WORLD_SIZE": "3", "OMPI_COMM_WORLD_RANK": "1"}
OMPI_HERE = {**OMPI, "OMPI_COMM_WORLD_LOCAL_SIZE": "3", "OMPI_COMM_WORLD_LOCAL_RANK": "1"}
TORCH = {"WORLD_SIZE": "4", "RANK": "3", "MASTER_ADDR": "master", "MASTER_PORT": "9"}
TASK = Job(6, 5, "gpu03:9", is_optional=True)
JOBS = {
    "nothing": ({}, None),
    "launcher": (OURS, Job(4, 3, HERE)),
    "launcher under srun": ({**SRUN, **OURS}, Job(4, 3, HERE)),
    "one worker": ({**OURS, job.WORKERS: "1", job.RANK: "0"}, None),
    "switched off": ({**SRUN, "GLUONISH_CLUSTER": "off"}, None),
    "dmlc": (DMLC, Job(2, None, HERE)),
    "dmlc with a rank": ({**DMLC, "DMLC_WORKER_ID": "1"}, Job(2, 1, HERE)),
    "dmlc under mpirun": ({**DMLC, **OMPI}, Job(2, 1, HERE)),
    "dmlc on IPv6": ({**DMLC, "DMLC_PS_ROOT_URI": "::1"}, Job(2, None, "[::1]:9")),
    "batch script": (BATCH, None),
    "salloc's shell": ({**SRUN, "SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0"}, None),
    "srun": (SRUN, TASK),
    "srun with PMI": ({**SRUN, "PMI_SIZE": "6", "PMI_RANK": "5"}, TASK),
    "srun with a size for PyTorch": ({**SRUN, "WORLD_SIZE": "6"}, TASK),
    "srun on racks": ({**SRUN, "SLURM_STEP_NODELIST": "r[1-2]n[07,9]"}, Job(6, 5, "r1n07:9", True)),
    "open mpi 4": (
        {**SRUN, **OMPI, "OMPI_MCA_orte_hnp_uri": "1.0;tcp://10.0.0.1,10.0.1.1:7"},
        Job(3, 1, "10.0.0.1:9", True),
    ),
    "open mpi 5": ({**OMPI, job.COORDINATOR: HERE}, Job(3, 1, HERE, True)),
    "open mpi 5 on one host": ({**OMPI_HERE, **PORT}, Job(3, 1, HERE, True)),
    "mpich": ({"PMI_SIZE": "2", "PMI_RANK": "0"}, Job(2, 0, None, True)),
    "a training operator": (TORCH, Job(4, 3, "master:9", True)),
    "torchrun under srun": ({**SRUN, **TORCH}, Job(4, 3, "master:9", True)),
}


@pytest.mark.parametrize(("environment", "expected"), JOBS.values(), ids=list(JOBS))
def test_a_job_is_found(environment, expected):
    assert job.find(environment) == expected


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({**OURS, job.RANK: "4"}, "rank below"),
        ({**OURS, job.RANK: "-1"}, "bad GLUONISH_RANK"),
        ({**OURS, job.COORDINATOR: "localhost:0"}, "host:port"),
        ({"DMLC_ROLE": "worker"}, "DMLC_PS_ROOT_URI is not set"),
        ({**DMLC, "DMLC_ROLE": "boss"}, "unknown DMLC_ROLE"),
    ],
)
def test_a_mistake_is_named(environment, message):
    with pytest.raises(MXNetError, match=message):
        job.find(environment)


def test_a_workers_children_are_no_workers_unless_given_a_place(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(OURS))
    assert job.claim()
    assert job.find(os.environ) == Job(4, 3, HERE)
    monkeypatch.setattr(os, "getpid", lambda: -1)
    job.claim()
    assert job.find(os.environ) is None
    assert job.find({**os.environ, **TORCH}) is None
    assert job.find({**os.environ, job.RANK: "2"}) == Job(4, 2, HERE)


@pytest.mark.parametrize("role", ["server", "scheduler"])
def test_servers_and_schedulers_exit(role, monkeypatch):
    monkeypatch.setattr(os, "environ", {**DMLC, "DMLC_ROLE": role})
    with pytest.raises(SystemExit, match=r"^0$"):
        job.claim()


def test_steps_of_one_job_and_neighbouring_torchruns_take_ports_of_their_own():
    steps = [{**STEP, "SLURM_STEP_ID": str(step)} for step in range(200)]
    assert len({job.find(x).coordinator for x in steps}) == 200
    runs = [{**TORCH, "TORCHELASTIC_RUN_ID": "x", "MASTER_PORT": f"2950{i}"} for i in range(10)]
    ports = {job.find(x).coordinator.rpartition(":")[2] for x in runs}
    assert len(ports) == 10 and ports.isdisjoint(x["MASTER_PORT"] for x in runs)


ON_NODE = {
    **SRUN,
    "SLURM_STEP_TASKS_PER_NODE": "1(x2),4",
    "SLURM_NODEID": "2",
    "SLURM_LOCALID": "3",
}
SHARES = {
    "srun, a GPU each": (ON_NODE, 4, [3], False),
    "srun, two each": (ON_NODE, 8, [6, 7], False),
    "--gpus-per-task=1": ({**ON_NODE, "SLURM_GPUS_PER_TASK": "1"}, 1, [0], False),
    "--gpus-per-task=a100:4": (
        {**ON_NODE, "SLURM_GPUS_PER_TASK": "a100:4"},
        4,
        [0, 1, 2, 3],
        False,
    ),
    "--tres-per-task": ({**ON_NODE, "SLURM_TRES_PER_TASK": "cpu=8,gres/gpu=2"}, 2, [0, 1], False),
    "--gpu-bind=none": ({**ON_NODE, "SLURM_GPUS_PER_TASK": "1"}, 4, [3], False),
    "--gpu-bind=closest": ({**ON_NODE, "SLURM_GPUS_ON_NODE": "8"}, 2, [0, 1], False),
    "one task on its node": (
        {**ON_NODE, "SLURM_NODEID": "1", "SLURM_LOCALID": "0"},
        4,
        [0, 1, 2, 3],
        False,
    ),
    "more tasks than GPUs": (ON_NODE, 2, [1], True),
    "open mpi": ({**OMPI_HERE, **PORT}, 7, [2, 3], False),
    "mpirun in an allocation": (
        {**ON_NODE, "SLURM_GPUS_PER_TASK": "3", **OMPI_HERE},
        3,
        [1],
        False,
    ),
    "mpich": (
        {"PMI_SIZE": "4", "PMI_RANK": "3", "MPI_LOCALNRANKS": "2", "MPI_LOCALRANKID": "1"},
        2,
        [1],
        False,
    ),
    "torchrun": (
        {**ON_NODE, **TORCH, "LOCAL_WORLD_SIZE": "2", "LOCAL_RANK": "1"},
        4,
        [2, 3],
        False,
    ),
    "a pod each": (TORCH, 2, [0, 1], False),
    "by hand on one host": (OURS, 4, [3], False),
    "dmlc under mpirun": ({**DMLC, "DMLC_NUM_WORKER": "3", **OMPI_HERE}, 3, [1], False),
}


@pytest.mark.parametrize(
    ("environment", "visible", "own", "shared"), SHARES.values(), ids=list(SHARES)
)
def test_a_hosts_gpus_are_dealt_out(environment, visible, own, shared):
    devices, is_shared = dealing.share(job.find(environment), environment, visible)
    assert (list(devices), is_shared) == (own, shared)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"CUDA_VISIBLE_DEVICES": "4,5,6,7,0,1,2,3"}, "6,7 None"),
        ({"CUDA_VISIBLE_DEVICES": "GPU-1f,GPU-2e,-1,3"}, "1 false"),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3", "JAX_LOCAL_DEVICE_IDS": "2"}, "2 None"),
    ],
)
def test_xla_starts_with_a_tasks_share_and_joins_nobody(variables, expected, monkeypatch):
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    code = """if True:
        import os, jax, gluonish as mx
        mx.np.ones(1).asjax()
        assert not jax.distributed.is_initialized()
        print(jax.config.read("jax_cuda_visible_devices"), os.getenv("XLA_PYTHON_CLIENT_PREALLOCATE"))
    """
    assert python(code, **ON_NODE, **variables).stdout.strip() == expected
