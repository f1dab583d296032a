"""Exchanges files with the real MXNets: ``python -m scripts.mxnet_files``.

Each MXNet runs the programs of ``tests/formats/mxnet_programs.py``. Its files, and what it makes of
them, are recorded for the tests. It then loads the files that gluonish writes from the same programs,
and must find in them what it found in its own.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
RECORDED = ROOT / "tests" / "fixtures" / "mxnet_files"


def write(programs, folder):
    for name, (is_np, save, _) in programs.writers().items():
        programs.set_semantics(is_np)
        save(str(folder / name))


def read(programs, folder):
    found = {}
    for name, (is_np, _, load) in programs.writers().items():
        programs.set_semantics(is_np)
        found[name] = programs.described(load(str(folder / name)))
    return found


def train(programs, folder):
    programs.set_semantics(programs.dialect() == "2.0")
    found = {}
    for name, (optimizer, settings, options) in programs.runs().items():
        run, path = programs.Run(optimizer, settings, **options), str(folder / f"{name}.states")
        saved = run.train()
        run.trainer.save_states(path)
        found[name] = {"saved": saved, "resumed": run.train()}
    states = programs.updated()[1].get_states()
    (folder / "updater.states").write_bytes(states)
    return {**found, "updater": programs.updated(states)[0]}


def in_mxnet(theirs, ours):
    from tests.formats import mxnet_programs as programs

    write(programs, theirs)
    expected = {"loaded": read(programs, theirs), "trained": train(programs, theirs)}
    if programs.dialect() == "1.9":
        programs.network().collect_params().save(str(theirs / "flat"))
    programs.graph().save(str(theirs / "symbol.json"))
    (theirs / "expected.json").write_text(json.dumps(expected, sort_keys=True))
    found = read(programs, ours)
    wrong = [name for name in found if found[name] != expected["loaded"][name]]
    print(
        f"MXNet {programs.dialect()} reads {len(found) - len(wrong)} of our {len(found)} files alike"
    )
    sys.exit(f"it differs on: {', '.join(wrong)}" if wrong else 0)


def main():
    import gluonish
    from tests.parity.record import VERSIONS, oracle_python

    gluonish.install_as_mxnet("2.0", numpy_aliases=False)
    from tests.formats import mxnet_programs as programs

    environment = {"PATH": os.environ["PATH"], "PYTHONWARNINGS": "ignore"}
    for dialect in VERSIONS:
        gluonish.set_dialect(dialect)
        with tempfile.TemporaryDirectory() as theirs, tempfile.TemporaryDirectory() as ours:
            write(programs, Path(ours))
            command = [oracle_python(dialect), "-m", "scripts.mxnet_files", theirs, ours]
            subprocess.run(command, cwd=ROOT, env=environment, check=True)
            with zipfile.ZipFile(RECORDED / f"{dialect}.zip", "w") as archive:
                for path in sorted(Path(theirs).iterdir()):
                    archive.writestr(
                        zipfile.ZipInfo(path.name), path.read_bytes(), zipfile.ZIP_DEFLATED
                    )


if __name__ == "__main__":
    in_mxnet(*map(Path, sys.argv[1:])) if sys.argv[1:] else main()
