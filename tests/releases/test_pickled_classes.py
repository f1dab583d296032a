"""A release's pickle of any public class opens whole, and goes on as it did in that release.

If a name in it is not found, or an attribute was renamed, add a row to ``gluonish/_moved.py``.
If an attribute is new, give the class a default for it.
"""

import inspect
import pickle
import re
import subprocess
import sys
import textwrap

import pytest

import gluonish as mx
from scripts.api_snapshot import _is_ours
from tests.releases import pickled_classes as recorded
from tests.releases.class_cases import CASES, builtin_bases, needs_workers, public
from tests.releases.pickled_classes import pickle_of, recordings

# Each release's classes of which it could pickle no instance.
REFUSED = {
    "0.1.0": {"io.NDArrayIter", "ndarray.sparse.BaseSparseNDArray"},
    "0.2.0": {"gluon.probability.cached_property", "ndarray.sparse.BaseSparseNDArray"},
}
# These hold a notebook's display or a writing thread, so no case has one.
LIVE = {
    *(f"notebook.callback.Live{name}" for name in ("BokehChart", "LearningCurve", "TimeSeries")),
    "contrib.tensorboard.LogMetricsCallback",
}
# In 0.1.0 these were nd's own functions, so its pickles of them name those.
SEPARATED = {
    f"ndarray.sparse.{name}": f"ndarray.{name}"
    for name in ("add", "subtract", "multiply", "divide")
}

each_recording = pytest.mark.parametrize("name", recordings(), ids="-".join)


def cases(workers):
    return [
        (*name, key)
        for name, recording in recordings().items()
        for key in dict.fromkeys(entry.split()[0] for entry in recorded.pickles(recording))
        if needs_workers(key) == workers
    ]


def lacks(opened, fresh, path, seen):
    """What ``fresh`` and the objects in it have that ``opened`` and those in it do not."""
    if id(fresh) in seen:
        return
    seen[id(fresh)] = fresh
    if isinstance(fresh, dict) and isinstance(opened, dict):
        for key in fresh.keys() & opened.keys():
            yield from lacks(opened[key], fresh[key], f"{path}[{key!r}]", seen)
    elif isinstance(fresh, list | tuple) and isinstance(opened, list | tuple):
        for index, pair in enumerate(zip(opened, fresh, strict=False)):
            yield from lacks(*pair, f"{path}[{index}]", seen)
    if not any(map(_is_ours, type(fresh).__mro__)):
        return
    if opened is None or (type(opened) is dict and isinstance(fresh, dict)):
        return  # pickling drops caches, and makes some of our dicts plain
    if type(opened) is not type(fresh):
        yield f"{path} is of {type(opened)}, not {type(fresh)}"
        return
    for name, value in recorded.attributes(fresh).items():
        if not hasattr(opened, name):
            yield f"{path}.{name} is missing from {type(opened).__name__}"
        elif not hasattr(fresh, "asnumpy"):  # an array's parts depend on whether it is computed yet
            yield from lacks(getattr(opened, name), value, f"{path}.{name}", seen)


def check(release, dialect, key):
    mx.set_dialect(dialect)
    with recorded.among(recordings()[release, dialect]["files"]):
        compare(key, recordings()[release, dialect]["instances"])


def compare(key, entries):
    case = CASES[key]
    fresh = recorded.seeded(case.make)
    for state in recorded.STATES:
        if state == "used":
            recorded.result_of(case, fresh)
        if "refused" in (entry := entries[f"{key} {state}"]):
            continue
        opened = pickle.loads(pickle_of(entry))
        if inspect.isclass(kind := public(key.partition("/")[0])):
            assert isinstance(opened[0] if type(opened) is tuple else opened, kind)
        # On a copy, since looking for an attribute may compute it.
        missing = list(lacks(pickle.loads(pickle_of(entry)), fresh, state, {}))
        assert not missing, "\n".join(missing)
        wanted = [pytest.approx(x, 1e-4, 1e-6) if type(x) is float else x for x in entry["result"]]
        assert recorded.result_of(case, opened) == wanted, (key, state)


@pytest.mark.parametrize(("release", "dialect", "key"), cases(workers=False))
def test_an_instance_opens_whole(release, dialect, key):
    check(release, dialect, key)


def test_what_workers_pickled_opens_whole_in_a_new_job():
    assert cases(workers=True)
    recorded.launch("tests.releases.test_pickled_classes", workers=2)


def test_a_missing_attribute_is_noticed_at_any_depth():
    fresh = CASES["gluon.Trainer"].make()
    opened = pickle.loads(pickle.dumps(fresh))
    assert list(lacks(opened, fresh, "x", {})) == []
    fresh[0].optimizer.added = 1
    (line,) = lacks(opened, fresh, "x", {})
    assert line.endswith(".added is missing from Adam")


@each_recording
def test_classes_and_functions_are_found_by_the_names_in_pickles(name):
    mx.set_dialect(name[1])
    references = recordings()[name]["references"]
    assert {"gluon.nn.Dense", "ndarray.relu", "numpy.sum", "numpy.ndarray.sum"} <= references.keys()
    wrong = {}
    for path, reference in references.items():
        try:
            found = pickle.loads(recorded.pickle_naming(reference))
        except (AttributeError, ImportError) as error:
            wrong[reference] = repr(error)
        else:
            if found != public(SEPARATED.get(path, path) if name[0] == "0.1.0" else path):
                wrong[reference] = f"is not {path}"
    assert not wrong, "\n".join(f"{reference}: {why}" for reference, why in wrong.items())


@each_recording
def test_errors_are_found_and_caught_as_before(name):
    for reference, bases in recordings()[name]["errors"].items():
        kind = pickle.loads(recorded.pickle_naming(reference))
        assert issubclass(kind, mx.MXNetError)
        assert set(bases) <= set(builtin_bases(kind)), reference


@each_recording
def test_every_released_class_is_recorded(name):
    recording = recordings()[name]
    paths = [entry.split()[0].partition("/")[0] for entry in recording["instances"]]
    pickled = {public(entry.split()[0].partition("/")[0]) for entry in recorded.pickles(recording)}
    assert {path for path in paths if public(path) not in pickled} == REFUSED[name[0]]
    # The newest recording answers for today's snapshot, and an older one for the names it had.
    is_newest = name[0] == max((release for release, _ in recordings()), key=version)
    released = recorded.released_names() if is_newest else recording["references"]
    classes = {path: x for path in released if inspect.isclass(x := public(path)) and _is_ours(x)}
    tried = set(map(public, paths))
    assert {path for path, kind in classes.items() if kind not in tried} <= LIVE


def version(release):
    return tuple(map(int, re.findall(r"\d+", release)))


@each_recording
def test_a_process_that_has_imported_nothing_opens_them(name):
    """It has neither the alias nor the dialect that they were made in."""
    recording = recordings()[name]
    # Under the alias, the class Device itself is pickled by MXNet's path, which needs the alias.
    references = [x for x in recorded.names(recording) if not x.startswith("mxnet.")]
    pickles = [*map(pickle_of, recorded.pickles(recording).values())]
    pickles += map(recorded.pickle_naming, references)
    program = """
        opened = [pickle.loads(data) for data in pickles]
        print(len(opened), "mxnet" in sys.modules)
    """
    with recorded.among(recording["files"]):
        assert in_a_new_process(program, pickles) == f"{len(pickles)} False\n"


def test_a_private_module_can_be_the_first_that_a_pickle_asks_for():
    """It is then imported before the public one that uses it, which a cycle would not survive."""
    references = {x for recording in recordings().values() for x in recorded.names(recording)}
    by_module = {x.partition(":")[0]: x for x in sorted(references) if x.startswith("gluonish._")}
    program = """
        import os, gluonish
        for data in pickles:
            if not os.fork():
                print(pickle.loads(data).__name__, flush=True)
                os._exit(0)
            assert os.wait()[1] == 0
    """
    printed = in_a_new_process(program, list(map(recorded.pickle_naming, by_module.values())))
    assert len(printed.split()) == len(by_module) > 0


def in_a_new_process(program, pickles):
    start = f"""
        import pickle, sys
        sys.path[:0] = {recorded.SEARCH_PATH}
        pickles = pickle.load(sys.stdin.buffer)
        assert "gluonish" not in sys.modules
    """
    command = [sys.executable, "-c", textwrap.dedent(start + program)]
    done = subprocess.run(command, input=pickle.dumps(pickles), capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@each_recording
def test_a_recording_names_no_folder_of_a_machine(name):
    for key, entry in recorded.pickles(recordings()[name]).items():
        assert not [x for x in recorded.texts(pickle_of(entry)) if re.search(r"(^|\s)/\w+/", x)], (
            key
        )


if __name__ == "__main__":
    for case in cases(workers=True):
        check(*case)
