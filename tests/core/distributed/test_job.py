"""Reading a job from the environment. Nothing here opens a connection."""

import os

import pytest

from gluonish import MXNetError
from gluonish._core.distributed import job
from gluonish._core.distributed.job import Job

HERE = "127.0.0.1:9"
OURS = {job.COORDINATOR: HERE, job.WORKERS: "4", job.RANK: "3"}
DMLC = {
    "DMLC_ROLE": "worker",
    "DMLC_PS_ROOT_URI": "127.0.0.1",
    "DMLC_PS_ROOT_PORT": "9",
    "DMLC_NUM_WORKER": "2",
}
BATCH = {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "8", "SLURM_PROCID": "5"}
SRUN = {**BATCH, "SLURM_STEP_NODELIST": "localhost"}
OMPI = {"OMPI_COMM_WORLD_SIZE": "3", "OMPI_COMM_WORLD_RANK": "1"}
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
    "srun": (SRUN, Job(8, 5, None, "slurm")),
    "srun with PMI": ({**SRUN, "PMI_SIZE": "8", "PMI_RANK": "5"}, Job(8, 5, None, "slurm")),
    "open mpi 4": ({**SRUN, **OMPI, "OMPI_MCA_orte_hnp_uri": "0"}, Job(3, 1, None, "ompi")),
    "open mpi 5": ({**OMPI, job.COORDINATOR: HERE}, Job(3, 1, HERE)),
    "mpich": ({"PMI_SIZE": "2", "PMI_RANK": "0"}, Job(2, 0, None)),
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
    assert job.find({**os.environ, job.RANK: "2"}) == Job(4, 2, HERE)


@pytest.mark.parametrize("role", ["server", "scheduler"])
def test_servers_and_schedulers_exit(role, monkeypatch):
    monkeypatch.setattr(os, "environ", {**DMLC, "DMLC_ROLE": role})
    with pytest.raises(SystemExit, match=r"^0$"):
        job.claim()
