"""Write ``docs/coverage.md``: how much of the real MXNets' array API gluonish has.

Run as ``python -m scripts.coverage``. It also lists each missing name, and each function that
does not take MXNet's arguments, for which no reason is given here; the status is 1 if there are any.
"""

import collections
import fnmatch
import json
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import gluonish
from gluonish._compat import unsupported
from scripts import public_names
from tests.parity.record import ROOT, oracle_python

# Names that are no part of the API: what a module imported for itself, and the C interface.
LEAKED_FROM = """
    _ctypes _functools _thread array builtins ctypes numbers mxnet.base mxnet.symbol.symbol
""".split()  # noqa: SIM905
NOT_API = {
    "*": """
        handle *_types mx_real_t wrap_*_func cv2 gs_retain backward_* *quantiz* intgemm_*
        *calibrate_entropy get_indexing_dispatch_code get_oshape_of_gather_nd_op
        indexing_key_expand_implicit_axes
    """,
    "nd.*": "Context Device NDArray current_context current_device",
    "nd.contrib": "uniform",
    "npx.image": "is_np_array",
    "autograd": "NDArray is_np_array",
}
API_ALL_THE_SAME = {"np": "promote_types *_dtypes"}

# Missing names count against the total. `_compat/unsupported.py` has their reasons.
MODULES = {"np": "numpy", "npx": "numpy_extension", "nd": "ndarray"}
# Why a function's arguments differ. It counts against the total too.
DIFFERENCES = {
    "It takes the running mean, without which MXNet cannot call it on arrays.": "IdentityAttach*",
    "It takes 1.9's arguments; 2.0 also lists those of `Pooling`.": "AdaptiveAvgPooling2D",
    "It takes the two running statistics, without which 1.9 cannot call it on arrays.": "BatchNorm_v1",
    "2.0 lists `xrange` and `yrange`, but refuses them.": "random_resized_crop",
    "`name` labels a symbol, and this is not an operator here.": "copyMakeBorder",
}

# Functions that tell the two orders of their arguments apart when they are called.
REORDERED_AT_THE_CALL = {"sometrue"}

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def matches(name, patterns):
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns.split())


def listed(table, namespace, name):
    return any(
        matches(namespace.replace(" ", "_"), where) and matches(name, names)
        for where, names in table.items()
    )


def is_api(namespace, name, entry):
    if listed(API_ALL_THE_SAME, namespace, name):
        return True
    return entry["module"] not in LEAKED_FROM and not listed(NOT_API, namespace, name)


def explanation(table, name):
    return next((text for text, patterns in table.items() if matches(name, patterns)), None)


def why_missing(label, name):
    head, dot, rest = label.partition(".")
    return unsupported.reason(MODULES.get(head, head) + dot + rest, name)


def ask(dialect):
    """The real MXNet's names and signatures."""
    with tempfile.TemporaryDirectory() as folder:
        command = [oracle_python(dialect), "-P", public_names.__file__]
        return json.loads(
            subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
        )


def positional(parameters):
    names = [name for name, kind in parameters or () if kind in POSITIONAL]
    return ["device" if name == "ctx" else name for name in names]


def order(parameters):
    """The positions that MXNet code relies on."""
    names = positional(parameters)
    # Classic operators end in these two, after attributes that nobody lists in full to reach them.
    return names[:-2] if names[-2:] == ["out", "name"] else names


def mismatches(theirs, ours, check_order):
    """How a function with the parameters ``ours`` fails to take the arguments of ``theirs``."""
    if theirs is None or ours is None:
        return []
    kinds = {kind for _, kind in ours}
    keywords = {name for name, kind in ours if kind in ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")}
    wanted = [name for name, kind in theirs if kind in ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")]
    refused = [name for name in wanted if name not in keywords and name != "self"]
    problems = [f"no {name}=" for name in refused] if "VAR_KEYWORD" not in kinds else []
    if check_order and "VAR_POSITIONAL" not in kinds:
        mine = positional(ours)
        for i, name in enumerate(order(theirs)):
            if i >= len(mine) or (mine[i] != name and (name in mine or name in keywords)):
                problems.append(f"{name} is not argument {i + 1}")
                break
    return problems


class Namespace:
    """One namespace of both MXNets, compared with ours."""

    def __init__(self, label, modern, legacy, ours):
        self.label = label
        names = sorted(n for n, entry in (legacy | modern).items() if is_api(label, n, entry))
        self.present = [name for name in names if name in ours]
        self.missing = collections.defaultdict(list)
        for name in names:
            if name not in ours:
                self.missing[why_missing(label, name)].append(name)
        self.mismatched = {}
        for name in self.present:
            new, old = (api.get(name, {}).get("parameters") for api in (modern, legacy))
            # Where the two orders conflict, ours follows the dialect, which no signature shows.
            agree = all(a == b for a, b in zip(order(new), order(old), strict=False))
            is_fixed = name not in REORDERED_AT_THE_CALL
            problems = mismatches(new, ours[name]["parameters"], is_fixed)
            problems += mismatches(old, ours[name]["parameters"], is_fixed and agree)
            if problems:
                self.mismatched[name] = list(dict.fromkeys(problems))

    def row(self):
        counted = len(self.present) + sum(map(len, self.missing.values()))
        working = len(self.present) - len(self.mismatched)
        cells = (
            counted,
            len(self.present),
            working,
            f"{working / counted:.1%}",
        )
        return f"| {code(self.label)} | " + " | ".join(map(str, cells)) + " |"


def code(label):
    head, _, rest = label.partition(" ")
    return f"`{head}` {rest}".strip()


def table(heading, rows):
    return "\n".join([heading, "|---" * (heading.count("|") - 1) + "|", *rows]) if rows else "None."


def page(namespaces):
    missing = [
        f"| {code(n.label)} | {', '.join(map(code, names))} | {reason} |"
        for n in namespaces
        for reason, names in n.missing.items()
    ]
    mismatched = [
        f"| {code(n.label)} | `{name}` | {'; '.join(problems)} "
        f"| {explanation(DIFFERENCES, name) or ''} |"
        for n in namespaces
        for name, problems in n.mismatched.items()
    ]
    introduction = (
        "How much of the public array API of MXNet 1.9.1 and 2.0.0b1, taken together, gluonish has. "
        "`python -m scripts.coverage` writes this page by introspecting both. Leaked imports, the C "
        "interface, int8 quantization and the classic methods that `np` arrays only refuse are not "
        "counted. A name *matches* if its signature takes MXNet's arguments by keyword and by "
        "position; what a `*args` or `**kwargs` takes is left to the tests, as are the results."
    )
    sections = [
        "# API coverage",
        textwrap.fill(introduction, 100),
        table(
            "| namespace | counted | present | matching | share |",
            [n.row() for n in namespaces],
        ),
        "## Missing",
        table("| namespace | names | reason |", missing),
        "## Present with other arguments",
        table("| namespace | name | difference | reason |", mismatched),
    ]
    return "\n\n".join(sections) + "\n"


def main():
    modern, legacy, ours = ask("2.0"), ask("1.9"), public_names.describe(gluonish)
    namespaces = [Namespace(label, modern[label], legacy[label], ours[label]) for label in modern]
    Path(ROOT, "docs", "coverage.md").write_text(page(namespaces))
    faults = 0
    for namespace in namespaces:
        print(namespace.row())
        if unexplained := namespace.missing.get(None):
            print("  missing:", *unexplained)
        faults += len(unexplained or ())
        for name, problems in namespace.mismatched.items():
            if not explanation(DIFFERENCES, name):
                print(f"  {name}:", "; ".join(problems))
                faults += 1
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
