"""The table of moved names: that the standard unpickler follows it, and that each row is needed."""

import functools
import importlib
import io
import pickle
import pkgutil
import sys

import pytest

import gluonish as mx
from gluonish import _moved
from gluonish._compat.import_hooks import spec_then
from tests.releases import pickled_classes as recorded

FILES = {
    "__init__.py": "",
    "home.py": "class Box:\n    def open(self): ...\nclass Crate: ...",
    "stays.py": "kept = 1",
    "lazy.py": "def __getattr__(name):\n    if name == 'own': return 2\n    raise AttributeError(name)",
    "grown/__init__.py": "",
    "shrunk.py": "",
    "emptied/__pycache__/old.pyc": "",
}
MOVES = {
    "the module is gone": ("toy.gone:Box", "toy.home:Box"),
    "its packages are gone too": ("toy.far.away.gone:Box", "toy.home:Box"),
    "its package is now a module": ("toy.shrunk.gone:Box", "toy.home:Box"),
    "only its package's folder is left": ("toy.emptied:Box", "toy.home:Box"),
    "the module is now a package": ("toy.grown:Box", "toy.home:Box"),
    "the name left its module": ("toy.stays:Box", "toy.home:Box"),
    "it left a module that has __getattr__": ("toy.lazy:Box", "toy.home:Box"),
    "the class was renamed": ("toy.home:Chest", "toy.home:Crate"),
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes the package ``toy``, and gives the function that installs its moves."""
    for name, text in FILES.items():
        path = tmp_path / "toy" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield lambda: _moved.install(spec_then, dict(MOVES.values()))
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]


def load(reference):
    return pickle.loads(recorded.pickle_naming(reference))


@pytest.mark.parametrize(("old", "new"), MOVES.values(), ids=list(MOVES))
def test_a_move_is_followed(install, old, new):
    install()
    assert "toy" not in sys.modules
    assert load(old) is pkgutil.resolve_name(new)


@pytest.mark.parametrize(("old", "new"), MOVES.values(), ids=list(MOVES))
def test_a_move_is_followed_from_a_module_that_was_imported_before(install, old, new):
    with pytest.raises((AttributeError, ModuleNotFoundError)):
        load(old)
    install()
    assert load(old) is pkgutil.resolve_name(new)


def test_a_method_follows_its_class(install):
    install()
    assert load("toy.gone:Box.open") is load("toy.home:Box").open


def test_nothing_else_changes(install):
    install()
    assert (load("toy.stays:kept"), load("toy.lazy:own")) == (1, 2)
    for module in ("toy.gone", "toy.stays", "toy.lazy"):
        assert not hasattr(importlib.import_module(module), "Crate")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("toy.far.never")


class Counter:
    def __setstate__(self, state):
        vars(self).update(_moved.current_state(self, state))


class Timer(Counter):
    pass


def test_attributes_are_renamed_for_a_class_and_its_subclasses(monkeypatch):
    rows = {f"{__name__}:Counter": {"_n": "_count"}, f"{__name__}:Timer": {"_t": "_time"}}
    monkeypatch.setattr(_moved, "ATTRIBUTES", rows)
    for kind, wanted in ((Counter, "_t"), (Timer, "_time")):
        old = kind()
        vars(old).update(_n=1, _t=2, name=3)
        assert vars(pickle.loads(pickle.dumps(old))) == {"_count": 1, wanted: 2, "name": 3}


@functools.cache
def in_recordings():
    """The "module:name" in the recorded pickles, and the strings beside each class."""
    names, texts = set(), {}

    def note(module, name):
        names.add(f"{module}:{name.partition('.')[0]}")  # a method is found through its class

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            note(module, name)
            found = super().find_class(module, name)
            for kind in getattr(found, "__mro__", ()):
                texts.setdefault(kind, set()).update(strings)
            return found

    for (_, dialect), recording in recorded.recordings().items():
        mx.set_dialect(dialect)
        for reference in recorded.names(recording):
            note(*reference.split(":"))
        with recorded.among(recording["files"]):
            for data in map(recorded.pickle_of, recorded.pickles(recording).values()):
                strings = set(recorded.texts(data))
                Noting(io.BytesIO(data)).load()
    return names, texts


@pytest.mark.parametrize(("old", "new"), _moved.NAMES.items(), ids=list(_moved.NAMES))
def test_a_moved_name_is_in_a_release_and_leads_straight_to_its_place(old, new):
    assert old in in_recordings()[0]
    assert new not in _moved.NAMES
    assert load(old) is pkgutil.resolve_name(new)
    module, _, name = old.partition(":")
    assert name not in vars(sys.modules[module]), "it is still found without its row"


@pytest.mark.parametrize("owner", _moved.ATTRIBUTES)
def test_a_renamed_attribute_is_in_a_release_and_its_class_takes_it(owner):
    kind = pkgutil.resolve_name(owner)
    assert f"{kind.__module__}:{kind.__qualname__}" == owner
    assert _moved.ATTRIBUTES[owner].keys() <= in_recordings()[1][kind]
    assert hasattr(kind, "__setstate__")
