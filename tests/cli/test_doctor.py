"""``gluonish doctor``. No GPU is used: the machines are descriptions, and nvidia-smi is a script."""

import dataclasses
import os
from unittest import mock

import jax
import pytest

import gluonish
from gluonish._cli import doctor, main

JAXLIB = {"jaxlib": "0.10.2"}
CUDA_12, CUDA_13 = ({f"jax-cuda{cuda}-plugin": "0.10.2"} for cuda in (12, 13))
HEALTHY = doctor.Machine("Linux", {}, JAXLIB | CUDA_13, 580, None)
CAUSES = {
    "healthy": ({}, []),
    "chosen": ({"environment": {"CUDA_VISIBLE_DEVICES": "1", "JAX_PLATFORMS": "cuda,cpu"}}, []),
    "macOS": ({"system": "Darwin"}, ["only for Linux"]),
    "Windows": ({"system": "Windows"}, ["WSL"]),
    "no driver": ({"driver": None}, ["no nvidia-smi"]),
    "no plugin": ({"versions": JAXLIB}, ["jax[cuda13]"]),
    "no plugin, older driver": ({"versions": JAXLIB, "driver": 550}, ["jax[cuda12]"]),
    "plugin newer than the driver": ({"driver": 550}, ["needs driver 580"]),
    "ancient driver": ({"driver": 470}, ["too old"]),
    "two plugins": ({"versions": JAXLIB | CUDA_12 | CUDA_13}, ["both installed"]),
    "stale plugin": ({"versions": {"jaxlib": "0.11.0"} | CUDA_12}, ["not jaxlib's"]),
    "hidden": ({"environment": {"CUDA_VISIBLE_DEVICES": ""}}, ["hides every GPU"]),
    "hidden twice": (
        {"environment": {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"}},
        ["leaves out cuda", "hides every GPU"],
    ),
}


@pytest.mark.parametrize(("changes", "wanted"), CAUSES.values(), ids=list(CAUSES))
def test_why_there_is_no_gpu(changes, wanted):
    causes = list(doctor.why_no_gpu(dataclasses.replace(HEALTHY, **changes)))
    assert len(causes) == len(wanted)
    assert all(words in cause for words, cause in zip(wanted, causes, strict=True))


@pytest.fixture
def examine(tmp_path, capsys, monkeypatch):
    """Runs the command on a Linux machine with only a CPU, and the given script as nvidia-smi."""
    (cpu, *_), smi = gluonish._core.runtime.backend.local_devices("cpu"), tmp_path / "nvidia-smi"
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr(doctor, "_PLUGINS", ())

    def run(script=None, kinds=("cpu",)):
        def local_devices(backend):
            if backend not in kinds:
                raise RuntimeError(f"Unknown backend {backend}")
            return [cpu]

        if script:
            smi.write_text(f"#!/bin/sh\n{script}\n")
            smi.chmod(0o755)
        with (
            mock.patch.dict(os.environ, PATH=str(tmp_path), MXNET_HOME="somewhere"),
            mock.patch.object(jax, "local_devices", local_devices),
        ):
            return main(["doctor"]), capsys.readouterr().out

    return run


@pytest.mark.skipif(os.name != "posix", reason="nvidia-smi is a shell script here")
@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        (None, "no nvidia-smi"),
        ("echo 550.54.15; echo 550.54.15", 'pip install -U "jax[cuda12]"'),
        ("echo version mismatch; exit 18", "nvidia-smi fails: version mismatch"),
    ],
)
def test_the_report(examine, script, wanted):
    status, printed = examine(script)
    assert status == 0
    for words in (f"jax {jax.__version__}", "MXNET_HOME=somewhere", "cpu(0): cpu, works", wanted):
        assert words in printed


def test_a_jax_that_cannot_start_is_a_failure(examine):
    status, printed = examine(kinds=())
    assert status == 1 and "JAX says: Unknown backend cpu" in printed


def test_a_device_that_cannot_compute_is_a_failure(examine):
    with mock.patch.object(jax, "device_put", side_effect=RuntimeError("out of memory\nat ...")):
        status, printed = examine(kinds=("cpu", "gpu"))
    assert status == 1 and "gpu(0): cpu, FAILS: out of memory\n" in printed
    assert "No GPU" not in printed


def test_it_shows_the_cache_and_fails_with_a_kernel(capsys, monkeypatch):
    monkeypatch.setattr(doctor, "matmul", lambda a, b: a)
    assert main(["doctor"]) == 1
    report = capsys.readouterr().out
    assert "threads, FAILS: a matrix product is wrong" in report
    assert "programs: not used: GLUONISH_CACHE_MB leaves it no room" in report
