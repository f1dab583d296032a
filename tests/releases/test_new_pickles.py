"""What is pickled today names only public paths, and carries a version."""

import copy
import enum
import functools
import inspect
import io
import pickle
import pkgutil

import pytest

import gluonish as mx
from gluonish._core.base import pickling
from scripts import api_snapshot
from tests.releases import pickled_classes as recorded
from tests.releases.class_cases import CASES, needs_workers, public
from tests.releases.test_pickled_classes import compare, in_a_new_process


@functools.cache
def everything():
    """Each public class, function and other value, by path. Finding them imports all modules."""
    return {
        f"{module.__name__}.{name}": value
        for module in api_snapshot.public_modules()
        for name, value in api_snapshot.exported(module).items()
    }


def dumps(value):
    """``pickle.dumps``, checking each thing of ours on the way."""
    known = {id(x) for x in everything().values()}

    class Checking(pickle.Pickler):
        def reducer_override(self, x):
            if inspect.isclass(x) or inspect.isfunction(x):
                if api_snapshot._is_ours(x):
                    assert id(x) in known, f"{x} is private, so needs @tagged"
                    assert x.__module__.startswith("gluonish"), f"{x} would need the alias"
                    assert "._" not in x.__module__, f"{x} needs its public module to publish it"
            elif any(map(api_snapshot._is_ours, type(x).__mro__)):
                assert has_version(x), f"{type(x)} needs @versioned"
            return NotImplemented

    Checking(file := io.BytesIO()).dump(value)
    return file.getvalue()


def has_version(x):
    maker, arguments, *state = x.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    if maker in (dict, type(None)) or isinstance(
        x, enum.Enum | Warning
    ):  # which hold nothing of ours
        return True
    return arguments[0] == pickling.VERSION if maker is mx.base.rebuild else state[0].get("version")


def check(dialect, key):
    """The case goes through today's pickles as it does through the latest release's.

    One that no release has recorded must go on as the instance that was pickled does.
    """
    mx.set_dialect(dialect)
    recording = recorded.recordings()[max(recorded.recordings())[0], dialect]
    with recorded.among(recording["files"]):
        entries, instance = {}, recorded.seeded(CASES[key].make)
        for state in recorded.STATES:
            name = f"{key} {state}"
            entry = entries[name] = dict(recording["instances"].get(name, {"pickle": None}))
            if "pickle" in entry:
                entry["pickle"] = dumps(instance).decode("latin-1")
            is_unreleased = name not in recording["instances"]
            if state == "new" or is_unreleased:
                entry.setdefault("result", recorded.result_of(CASES[key], instance))
        compare(key, entries)


@pytest.mark.parametrize("key", [key for key in CASES if not needs_workers(key)])
def test_an_instance(dialect, key):
    check(dialect, key)


def test_the_instances_of_a_job():
    recorded.launch("tests.releases.test_new_pickles", workers=2)


def test_classes_and_functions():
    ours = [x for x in everything().values() if api_snapshot._is_ours(x)]
    named = [x for x in ours if inspect.isclass(x) or inspect.isfunction(x)]
    assert len(named) > 1000
    assert [x for x in named if "._" in x.__module__] == []


def test_nothing_private_is_published_by_accident():
    known = {id(x) for x in everything().values()}
    for module in api_snapshot.public_modules():
        for x in vars(module).values():
            if inspect.isfunction(x) and x.__module__ == module.__name__ and id(x) not in known:
                assert inspect.unwrap(x).__globals__ is vars(module), x


def test_every_error():
    everything()
    kinds = [mx.MXNetError]
    for kind in kinds:
        ours = filter(api_snapshot._is_ours, kind.__subclasses__())
        # A loader makes classes around users' errors, which earlier tests may have left behind.
        kinds += (x for x in ours if x.__module__ != "gluonish.gluon.data._batches")
        opened = pickle.loads(dumps(kind("it failed", fix="try again")))
        assert (type(opened), str(opened)) == (kind, "it failed\n  fix:      try again")
    assert len(kinds) > 20


def test_each_tag_is_found_by_importing_its_public_module():
    everything()
    tags = sorted(pickling._tagged)
    assert all("._" not in tag and pkgutil.resolve_name(tag.partition(":")[0]) for tag in tags)
    program = """
        import importlib, itertools, os
        from gluonish._core.base import pickling
        for module, tags in itertools.groupby(pickles, lambda tag: tag.partition(":")[0]):
            tags = list(tags)
            if not os.fork():
                importlib.import_module(module)
                print(*(tag for tag in tags if tag in pickling._tagged), sep=os.linesep, flush=True)
                os._exit(0)
            os.wait()
    """
    assert in_a_new_process(program, tags).splitlines() == tags


def test_a_later_version_or_tag_is_refused(monkeypatch):
    scheduler = public("lr_scheduler.FactorScheduler")(2)
    with monkeypatch.context() as later:
        later.setattr(pickling, "VERSION", pickling.VERSION + 1)
        newer = pickle.dumps(scheduler)
    with monkeypatch.context() as later:
        later.setitem(pickling._tags, type(scheduler), "gluonish:a thing to come")
        unknown = pickle.dumps(scheduler)
    for data in (newer, unknown):
        with pytest.raises(pickle.UnpicklingError, match=r"later gluonish.*pip install -U"):
            pickle.loads(data)


class Remade(mx.gluon.nn.Dense):
    def __reduce__(self):
        return Remade, (7,)


class WithArguments(mx.gluon.Block):
    def __new__(cls, *, size):
        made = super().__new__(cls)
        made.seen = [size]
        return made

    def __init__(self, *, size):
        super().__init__()

    def __getnewargs_ex__(self):
        return (), {"size": 3}


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_subclass_may_pickle_in_its_own_way(protocol):
    for again in (lambda x: pickle.loads(pickle.dumps(x, protocol)), copy.copy, copy.deepcopy):
        assert again(Remade(2)).weight.shape[0] == 7
        assert again(WithArguments(size=4)).seen == [4]


if __name__ == "__main__":
    for name in recorded.DIALECTS:
        for case in filter(needs_workers, CASES):
            check(name, case)
