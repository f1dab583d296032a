"""``gluonish launch``, with workers that are plain Python."""

import contextlib
import os
import signal
import socket
import sys

import pytest

from gluonish._cli import main

PRELUDE = "import os, sys, time; rank = int(os.environ['GLUONISH_RANK'])\n"


def launch(code, *options, arguments=()):
    program = [sys.executable, "-S", "-c", PRELUDE + code, *arguments]
    return main(["launch", "-n", "2", *options, *program])


def test_output_is_labelled_and_arguments_stay_text(capfd):
    words = ["$HOME; echo *", "-n", "--", "--max-restarts"]
    code = "print(sys.argv[1:]); print('unfinished', rank, end='', file=sys.stderr)"
    assert launch(code, arguments=words) == 0
    out, err = (sorted(text.splitlines()) for text in capfd.readouterr())
    assert out == [f"[0] {words}", f"[1] {words}"]
    assert err == ["[0] unfinished 0", "[1] unfinished 1"]


def test_ranks_count_on_from_node_to_node(capfd):
    names = ["GLUONISH_NUM_WORKERS", "GLUONISH_LOCAL_RANK", "GLUONISH_COORDINATOR"]
    nodes = ["--num-nodes", "3", "--node-rank", "2", "--coordinator", "127.0.0.1:9", "--"]
    assert launch(f"print(*map(os.environ.get, {names}))", *nodes) == 0
    lines = sorted(capfd.readouterr().out.splitlines())
    assert lines == ["[4] 6 0 127.0.0.1:9", "[5] 6 1 127.0.0.1:9"]


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("sys.exit(3) if rank else time.sleep(999)", 3, "worker 1 exited with status 3"),
        ("os.kill(os.getpid(), 9) if rank else time.sleep(999)", 137, "1 was killed by SIGKILL"),
        ("time.sleep(0.2 * rank); sys.exit(3 if rank else 75)", 3, "worker 1 exited"),
    ],
    ids=["exit", "signal", "the first only followed"],
)
def test_a_failure_stops_all_and_gives_its_status(code, status, message, capfd):
    assert launch(code) == status
    assert message in capfd.readouterr().err


@pytest.mark.parametrize(("restarts", "status"), [("1", 4), ("5", 0)])
def test_a_failed_job_starts_again_only_so_often(restarts, status, capfd):
    code = "sys.exit(4 if rank and int(os.environ['GLUONISH_RESTARTS']) < 2 else 0)"
    assert launch(code, "--max-restarts", restarts) == status
    assert capfd.readouterr().err.count("starting again") == min(int(restarts), 2)


def test_ctrl_c_leaves_no_process_and_starts_none():
    # Worker 1's child is deaf to Ctrl-C, and holds a connection for as long as it lives.
    code = """if True:
        import signal, socket
        if rank and os.fork() == 0:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            line = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
            os.kill(int(sys.argv[2]), signal.SIGINT)
        time.sleep(999)
    """
    with contextlib.ExitStack() as stack:
        usual = signal.signal(signal.SIGINT, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGINT, usual)
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        arguments = map(str, (server.getsockname()[1], os.getpid()))
        assert launch(code, "--max-restarts", "3", arguments=arguments) == 130
        line = stack.enter_context(server.accept()[0])
        line.settimeout(60)
        assert line.recv(1) == b""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "nothing to run"),
        (["absent.py"], "python absent.py"),
        (["--num-nodes", "2", "true"], "need --coordinator and --node-rank"),
        (["--node-rank", "1", "true"], "less than --num-nodes"),
        (["--coordinator", "localhost", "true"], "host:port"),
    ],
)
def test_a_mistake_is_named(words, message, capfd):
    assert main(["launch", "-n", "2", *words]) == 1
    assert message in capfd.readouterr().err
