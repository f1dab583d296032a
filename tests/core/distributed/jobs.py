"""Starting jobs, all on loopback."""

import contextlib
import json
import os
import re
import subprocess
import sys

from gluonish._cli.launch import _free_address

WORKER = [sys.executable, "-m", "tests.core.distributed.worker"]
LAUNCH = [sys.executable, "-m", "gluonish", "launch"]
PATIENCE = 300  # seconds, after which a job counts as hung


@contextlib.contextmanager
def started(*command, **environment):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), env=env, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def together(*jobs):
    """Run pairs of a command and an environment at the same time, to their ends."""
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(started(*command, **env)) for command, env in jobs]
        outputs = [process.communicate(timeout=PATIENCE) for process in processes]
    return [
        subprocess.CompletedProcess(process.args, process.returncode, *output)
        for process, output in zip(processes, outputs, strict=True)
    ]


def launch(*arguments, **environment):
    return together(([*LAUNCH, *arguments], environment))[0]


def results(*done):
    """What the workers of successful commands have printed, by label."""
    for each in done:
        assert each.returncode == 0, each.stderr
    found = re.findall(r"^(.*)result (.*)$", "".join(each.stdout for each in done), re.MULTILINE)
    return [json.loads(text) for _, text in sorted(found)]


def free_port():
    return _free_address().rpartition(":")[2]
