"""Execute the tutorials, each in an empty folder: ``python -m scripts.tutorials [--keep] [NUMBER...]``."""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from traitlets.config import Config

TUTORIALS = Path(__file__).parents[1] / "tutorials"
CELL_SECONDS = 900  # enough for a download
# A failing shell command is no error to IPython, unless it is told so. Small plots keep the files small.
KERNEL_OPTIONS = [
    "--InteractiveShell.system_raise_on_error=True",
    "--InlineBackend.rc=figure.dpi=72",
]


def execute(path):
    """The notebook with fresh outputs. Notices and progress bars are printed, and not kept."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(TUTORIALS / "old_project", Path(folder, "old_project"))
        options = {"timeout": CELL_SECONDS, "record_timing": False, "coalesce_streams": True}
        config = Config(KernelManager={"transport": "ipc", "ip": str(Path(folder, "kernel"))})
        client = NotebookClient(notebook, config=config, extra_arguments=KERNEL_OPTIONS, **options)
        client.execute(cwd=folder)
    for cell in notebook.cells:
        for output in list(cell.get("outputs", ())):
            if output.get("name") == "stderr":
                print(output.text, end="", file=sys.stderr)
                cell.outputs.remove(output)
    return notebook


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="by default all")
    parser.add_argument("--keep", action="store_true", help="store the outputs in the notebooks")
    arguments = parser.parse_args()
    paths = {int(path.name[:2]): path for path in sorted(TUTORIALS.glob("[0-9][0-9]-*.ipynb"))}
    if unknown := set(arguments.numbers) - paths.keys():
        parser.error(f"there is no tutorial {min(unknown)}")
    failed = []
    for path in map(paths.get, arguments.numbers or paths):
        start = time.perf_counter()
        try:
            notebook = execute(path)
        except CellExecutionError as error:
            print(error, file=sys.stderr)
            failed.append(path.name)
            continue
        print(f"{path.name}: {time.perf_counter() - start:.0f} s", flush=True)
        if arguments.keep:
            nbformat.write(notebook, path)
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
