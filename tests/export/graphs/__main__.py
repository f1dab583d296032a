"""Sends graphs both ways between gluonish and the real MXNets: ``python -m tests.export.graphs``.

``record`` loads what they export for each expression, and keeps a sample for the tests. ``save`` and
``export`` run on them what gluonish writes. Any other word picks the cases whose names hold it.
"""

import functools
import gzip
import json
import sys
import tempfile

import gluonish as mx

mx.install_as_mxnet("2.0")

from tests.export.graphs import blocks, expressions, networks  # noqa: E402
from tests.export.graphs.exchange import (  # noqa: E402
    RECORDED,
    WRITTEN_BATCH,
    ask,
    difference,
    portable,
    summary,
)
from tests.parity.record import ROOT  # noqa: E402

VERSIONS = ("1.9", "2.0")
TRACED, RUN = 5, 7  # batch sizes that no other axis has
# Where MXNet's own result is no guide.
UNUSABLE = {
    ("1.9", "np.unravel_index(j, (2, 2))"),  # its graph calls Python code of MXNet's
    ("2.0", "abs(np.linalg.qr(s)[1])"),  # its hybridized r is not that of its imperative qr
}


def _signatures(graph):
    return {
        (n["op"], len(n["inputs"]), *n.get("attrs", ()))
        for n in graph["nodes"]
        if n["op"] != "null"
    }


def _written(version, is_wanted):
    """Load each graph that this MXNet exports. Give those that show something new, and the faults."""
    tables = [(expressions.NUMPY, True), *[(expressions.CLASSIC, False)] * (version == "1.9")]
    cases = [
        (text, is_np)
        for table, is_np in tables
        for text in expressions.listed(table)
        if is_wanted(text) and (version, text) not in UNUSABLE
    ]
    answers = ask(version, [("write", text, WRITTEN_BATCH, is_np) for text, is_np in cases])
    mx.set_dialect(version)
    kept, seen, faults, count = [], set(), [], 0
    for (text, is_np), answer in zip(cases, answers, strict=True):
        if isinstance(answer, str):  # MXNet cannot export it
            continue
        count += 1
        graph, outputs = json.loads(answer[0]), answer[1]
        try:
            problem = difference(
                expressions.outputs_of(answer[0], text, WRITTEN_BATCH, is_np), outputs
            )
        except mx.MXNetError as error:
            problem = " ".join(str(error).split())
        if problem:
            faults.append(f"WRONG from {version}: {text}: {problem}")
        if not _signatures(graph) <= seen:
            seen |= _signatures(graph)
            kept.append([text, is_np, graph, summary(outputs)])
    print(f"MXNet {version} exports {count} expressions; {len(faults)} load wrongly")
    return kept, faults


def record(is_wanted, is_whole):
    found, faults = {"written": {}, "operators": {}}, []
    for version in VERSIONS:
        found["written"][version], more = _written(version, is_wanted)
        (found["operators"][version],) = ask(version, [("operators",)])
        faults += more
    folder = str(ROOT.parent / "shared" / "files")
    jobs = [("residual",), *(("checkpoint_outputs", folder, x) for x in networks.CHECKPOINTS)]
    found["residual"], *outputs = answers = ask("1.9", jobs)
    faults += [f"MXNet 1.9: {answer}" for answer in answers if isinstance(answer, str)]
    if is_whole and not any(isinstance(answer, str) for answer in answers):
        found["checkpoints"] = dict(zip(networks.CHECKPOINTS, map(summary, outputs), strict=True))
        RECORDED.write_bytes(gzip.compress(json.dumps(found).encode(), mtime=0))
    return faults


def _exportable():
    """For each case: its name, its dialect, ``build()``, ``arrays(batch)``, and the dynamic axes."""
    for table, dialect, kind, frontend in (
        (expressions.NUMPY, "2.0", expressions.Modern, mx.np),
        (expressions.CLASSIC, "2.0", expressions.Modern, mx.nd),
        (expressions.CLASSIC, "1.9", expressions.Legacy, mx.nd),
    ):
        for text in expressions.listed(table):
            arrays = functools.partial(expressions.arrays_for, text, frontend=frontend)
            yield (
                text,
                dialect,
                functools.partial(kind, text),
                arrays,
                expressions.dynamic_axes(text),
            )
    for name in blocks.BLOCKS:
        for dialect in VERSIONS:
            build, arrays = (functools.partial(f, name) for f in (blocks.build, blocks.arrays_for))
            yield name, dialect, build, arrays, None


def export(is_wanted, is_whole):
    jobs, wanted, refused = {v: [] for v in VERSIONS}, {v: [] for v in VERSIONS}, 0
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, dialect, build, arrays, axes) in enumerate(_exportable()):
            if not is_wanted(name) or not arrays(1):
                continue
            mx.set_dialect(dialect)
            block, given, example = build(), arrays(RUN), arrays(TRACED)
            outputs = [x.asnumpy() for x in expressions.flat(block(*given))]
            inputs = {f"data{i}": x.asnumpy() for i, x in enumerate(given)}
            options = {"inputs": example, "input_names": list(inputs), "dynamic_axes": axes}
            for version in VERSIONS:
                stem = f"{folder}/{number}-{version}"
                try:
                    block.export(stem, target=version, **options)
                except mx.MXNetError as error:
                    refused += 1
                    print(f"refused for {version}: {name}:", *str(error).split()[:40], flush=True)
                    continue
                jobs[version].append(("run", stem, portable(inputs), version == "2.0"))
                wanted[version].append((f"{name} from {dialect}", outputs))
        faults = [
            f"WRONG on {version}: {name}: {problem[-200:]}"
            for version in VERSIONS
            for (name, outputs), got in zip(
                wanted[version], ask(version, jobs[version]), strict=True
            )
            if (problem := difference(got, outputs))
        ]
    print(f"{sum(map(len, jobs.values()))} exports, {len(faults)} wrong; {refused} refused")
    return faults


def save(is_wanted, is_whole):
    faults = []
    for version in VERSIONS:
        mx.set_dialect(version)
        mx.npx.set_np()
        texts, jobs, wanted = (
            list(filter(is_wanted, expressions.listed(expressions.ON_SYMBOLS))),
            [],
            [],
        )
        with tempfile.TemporaryDirectory() as folder:
            for number, text in enumerate(texts):
                symbol, given = (
                    expressions.on_symbols(text),
                    expressions.arrays_for(text, RUN, mx.np),
                )
                symbol.save(f"{folder}/{number}-symbol.json")
                inputs = dict(
                    zip(sorted(symbol.list_inputs()), (x.asnumpy() for x in given), strict=True)
                )
                jobs.append(("run", f"{folder}/{number}", portable(inputs), True))
                wanted.append([x.asnumpy() for x in expressions.Modern(text)(*given)])
            problems = zip(texts, map(difference, ask(version, jobs), wanted), strict=True)
        faults += [f"WRONG on {version}: saved {text}: {x}" for text, x in problems if x]
        print(f"MXNet {version} was given {len(texts)} saved Symbols")
    return faults


def main(*words):
    known = {stage.__name__: stage for stage in (record, save, export)}
    stages = [known[word] for word in words if word in known] or known.values()
    picks = [word for word in words if word not in known]

    def is_wanted(name):
        return not picks or any(word in name for word in picks)

    faults = [fault for stage in stages for fault in stage(is_wanted, not picks)]
    return "\n".join(faults) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
