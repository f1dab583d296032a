"""gluoncv2 0.0.64.

A family is a source file of models. MXNet gives the smallest member of each family random weights, fits
its BatchNorm statistics to an input, and saves it. gluonish builds the model, loads that file, and runs
it hybridized on another input, of the model's own size. Each output must agree within 0.001 of its
largest value. To count, MXNet's outputs must be finite, and differ between the two inputs by ten times
that. A model that MXNet cannot hybridize runs plain on both sides. CenterNet's boxes and
SuperPointNet's points are matched by place, since some of their scores tie up to rounding.
"""

import numpy as np

from tests.ecosystem.frame import ORACLES, PROGRAMS, Row, agreement, difference

REQUIRED_SHARE = 0.98
TOLERANCE = 1e-3
BATCH = 7  # models to a process, which bounds the memory and the weights on disk
_, *LINES = (PROGRAMS / "gluoncv2" / "families.txt").read_text(encoding="utf-8").splitlines()
MODELS = dict(map(str.split, LINES))
NAMES = tuple(MODELS)


def check(bench):
    sources = ORACLES.glob("ecosystem-mxnet/lib/*/site-packages/gluoncv2/models/*.py")
    for family in {path.stem for path in sources} - {*MODELS, "__init__", "common", "model_store"}:
        yield Row(family, False, "families.txt names no model for it")
    for start in range(0, len(NAMES), BATCH):
        if families := list(filter(bench.wants, NAMES[start : start + BATCH])):
            yield from check_batch(bench, families)


def check_batch(bench, families):
    models = [MODELS[family] for family in families]
    theirs = bench.mxnet("save.py", *models)
    plain = [model for model in models if f"{model} hybridized" in theirs.errors]
    runnable = [model for model in models if not theirs.failure(model)]
    ours = bench.gluonish("load.py", *(f"{m}:plain" if m in plain else m for m in runnable))
    bench.forget("save.py", *models)
    for model in models:
        (bench.folder / f"{model}.params").unlink(missing_ok=True)
    for family, model in zip(families, models, strict=True):
        if len(families) > 1 and any(lost(model, run) for run in (theirs, ours)):
            yield from check_batch(bench, [family])
            continue
        if by_place := RANKED.get(family):
            for run in (theirs, ours):
                run.values = {k: by_place(v) if model in k else v for k, v in run.values.items()}
        row = agreement(model, theirs, ours, TOLERANCE)
        if row.passed and not is_telling(theirs.values, model):
            row = Row(model, False, "MXNet's outputs are not finite, or hardly depend on the input")
        manner = ", not hybridized" if model in plain else ""
        yield Row(family, row.passed, f"{model}{manner}: {row.detail}")


def lost(model, run):
    """Whether the process ended early, perhaps on another model."""
    return run.crash and model not in run.values and model not in run.errors


def boxes_by_place(table):
    (rows,) = table
    placed = rows[np.argsort(rows[:, 0])]
    return [rows[:, 5], placed[:, :4], placed[:, 4], placed[:, 5]]


def points_by_place(outputs):
    (points,), (scores,), descriptors = outputs
    order = np.lexsort(points.T)
    return [scores, points[order], scores[order], descriptors]


# Rounding decides the order of near ties. So scores are compared by rank, and all else by place.
RANKED = {"centernet": boxes_by_place, "superpointnet": points_by_place}


def is_telling(values, model):
    def finite(value):
        return all(map(finite, value)) if isinstance(value, list) else np.isfinite(value).all()

    change = difference(values[model], values[f"{model} on another input"])
    return finite(values[model]) and change >= 10 * TOLERANCE
