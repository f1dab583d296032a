"""Run other people's libraries under MXNet and under gluonish: ``python -m tests.ecosystem``."""

import argparse
import compileall
import importlib
import json
import pkgutil
import sys

from tests.ecosystem import page
from tests.ecosystem.frame import HERE, ROOT, Bench

LIBRARIES = sorted(module.name for module in pkgutil.iter_modules([str(HERE / "checks")]))
VERDICTS = {True: "ok", False: "FAILED", None: "skipped"}


def checks(library):
    return importlib.import_module(f"tests.ecosystem.checks.{library}")


def results_file(library):
    return HERE / "results" / f"{library}.json"


def results(library):
    path = results_file(library)
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def store(library, rows):
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in rows.items())
    results_file(library).parent.mkdir(exist_ok=True)
    results_file(library).write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def rerun(library, patterns, reuse, resume):
    """Run a library's checks, store the outcomes, and return whether enough of them pass."""
    rows = results(library) if patterns or resume else {}
    done = {name for name, (passed, _) in rows.items() if passed and resume}
    bench = Bench(library, patterns, reuse, done, getattr(checks(library), "PACKAGES", ()))
    for row in checks(library).check(bench):
        print(f"{library}, {row.name}: {VERDICTS[row.passed]}; {row.detail}", flush=True)
        passed = None if row.passed is None else bool(row.passed)
        rows[row.name] = [passed, page.without_paths(row.detail)]
        store(library, rows)
    passed, counted = page.tally(rows)
    return counted > 0 and passed >= getattr(checks(library), "REQUIRED_SHARE", 1) * counted


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.ecosystem", description=__doc__)
    parser.add_argument("libraries", nargs="*", help=f"of {', '.join(LIBRARIES)}; by default all")
    parser.add_argument(
        "-k", action="append", default=[], help="only the checks that match this glob"
    )
    parser.add_argument(
        "--reuse", action="store_true", help="reuse MXNet's runs of unchanged programs"
    )
    parser.add_argument("--resume", action="store_true", help="skip the checks that have passed")
    parser.add_argument(
        "--page", action="store_true", help="only write the stored results to the page"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.libraries).difference(LIBRARIES):
        parser.error(f"no checks for {', '.join(sorted(unknown))}")
    chosen = [] if arguments.page else arguments.libraries or LIBRARIES
    compileall.compile_dir(ROOT / "src", quiet=1)  # as installing does, for fair start-up times
    options = arguments.k, arguments.reuse, arguments.resume
    failing = [name for name in chosen if not rerun(name, *options)]
    page.write([(checks(name), results(name)) for name in LIBRARIES if results(name)])
    return f"too few checks pass for {', '.join(failing)}" if failing else 0


if __name__ == "__main__":
    sys.exit(main())
