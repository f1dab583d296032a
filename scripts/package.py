"""Builds the sdist and the wheel into ``dist/``, checks their contents, and uses the wheel.

The wheel goes into a new environment with no extras, and runs in a folder outside the checkout.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
DIST = ROOT / "dist"
DATA = {
    "gluonish/py.typed",
    "gluonish/_compat/leaked_names.csv",
    "gluonish/_cli/data/digits.csv.gz",
    "gluonish/_cli/data/README.md",
}
WHEEL_METADATA = {
    "METADATA",
    "WHEEL",
    "RECORD",
    "entry_points.txt",
    "licenses/LICENSE",
    "licenses/NOTICE",
}
SDIST_ROOT = {".gitignore", "LICENSE", "NOTICE", "PKG-INFO", "README.md", "pyproject.toml"}

# The child shows that the alias travels, which it does through a file of the wheel.
MXNET_PROGRAM = """\
import subprocess, sys
import mxnet as mx

net = mx.gluon.nn.Dense(2, weight_initializer="ones")
net.initialize()
net.hybridize()
print(net(mx.nd.ones((1, 3))).asnumpy().tolist(), flush=True)
subprocess.run([sys.executable, "-c", "import mxnet; print(mxnet.__version__)"], check=True)
"""


def files(folder, *patterns):
    found = (path for pattern in patterns for path in folder.rglob(pattern))
    return {path.relative_to(folder).as_posix() for path in found}


def compare(archive, found, wanted):
    if found != wanted:
        sys.exit(
            f"{archive.name} lacks {sorted(wanted - found)}, and has {sorted(found - wanted)} too"
        )
    print(f"{archive.name}: {len(found)} files, {archive.stat().st_size // 1024} KiB")


def check_contents(sdist, wheel, version):
    package = files(ROOT / "src", "*.py", "*.pyi") | DATA
    with zipfile.ZipFile(wheel) as archive:
        metadata = {f"gluonish-{version}.dist-info/{name}" for name in WHEEL_METADATA}
        compare(wheel, set(archive.namelist()), package | metadata)
    with tarfile.open(sdist) as archive:
        manual = {f"docs/{name}" for name in files(ROOT / "docs", "*.*")}
        found = {member.name.partition("/")[2] for member in archive if member.isfile()}
        compare(sdist, found, {f"src/{name}" for name in package} | manual | SDIST_ROOT)


def use(wheel, version, folder):
    venv.create(folder / "env", with_pip=True, symlinks=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def expect(wanted, program, *arguments):
        command = [folder / "env" / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode or wanted not in done.stdout:
            sys.exit(f"{program} {arguments} should print {wanted!r}:\n{done.stdout}{done.stderr}")
        print("ok:", program, *arguments)

    expect("Successfully installed", "pip", "install", "--no-compile", wheel)
    expect(f"gluonish {version}\n", "gluonish", "--version")
    expect(f"gluonish {version} in {folder}", "gluonish", "doctor")
    expect("the predictions are the same", "gluonish", "demo")
    (folder / "program.py").write_text(MXNET_PROGRAM)
    expect("[[3.0, 3.0]]\n1.9.1+gluonish\n", "gluonish", "run", "program.py")


if __name__ == "__main__":
    shutil.rmtree(DIST, ignore_errors=True)
    # Given neither --sdist nor --wheel, this builds the wheel from the sdist, which tests that too.
    subprocess.run([sys.executable, "-m", "build", "--quiet", "--outdir", DIST, ROOT], check=True)
    (sdist,), (wheel,) = DIST.glob("*.tar.gz"), DIST.glob("*.whl")
    version = wheel.name.split("-")[1]
    check_contents(sdist, wheel, version)
    with tempfile.TemporaryDirectory() as temporary:
        use(wheel, version, Path(temporary).resolve())
