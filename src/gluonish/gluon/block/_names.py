"""Gluon 1.x's names for blocks and parameters, and the scopes that make them."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from gluonish import name as names
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetTypeError
from gluonish.gluon._derived import Derived
from gluonish.gluon._dialect_warning import warn_of_dialect
from gluonish.gluon.parameter import Parameter
from gluonish.gluon.parameter._dict import OwnParameters, ParameterDict


class _Open(threading.local):
    block: Any = None  # whose scope is open
    is_ours = False  # a built-in block is making its parts, so their prefixes are not the user's


_open = _Open()


class Named:
    """The side of ``Block`` that has a name.

    Every field has a fallback, for a block from a pickle that has none and one that has not run
    ``Block.__init__`` yet. None is a property, since blocks of users have their own ``name`` too.
    """

    _hint = ""  # what generated names start with, if not the name of the class
    _empty_prefix = False
    _named_by_user = False  # if so, its parameters show their flat names in the 2.0 dialect too
    _reg_params: dict[str, Parameter]

    def __setstate__(self, state: Any) -> None:
        fields, slots = state if isinstance(state, tuple) else (state, {})
        vars(self).update(fields)
        for slot, value in slots.items():
            object.__setattr__(self, slot, value)
        for attribute, parameter in fields.get("_reg_params", {}).items():
            self._update_names(attribute, None, parameter)  # older pickles have no flat names

    def _alias(self) -> str:
        return self._hint or type(self).__name__.lower()

    def _take_name(self, prefix: str | None, params: Any) -> None:
        if not isinstance(prefix, str | None):
            raise MXNetTypeError("bad prefix.", expected="a string", got=repr(prefix))
        outer, is_given = _open.block, prefix is not None or params is not None
        if is_given and not _open.is_ours:
            warn_of_dialect("params=" if prefix is None else "prefix=")
        by_user = not _open.is_ours and (is_given or outer is not None)
        fields: dict[str, Any] = {
            "_empty_prefix": prefix == "",
            "_named_by_user": by_user or (outer is not None and outer._named_by_user),
        }
        if prefix is None:
            hint = self._alias()
            prefix = f"{outer._next_name(hint) if outer is not None else _new_name(hint)}_"
        inherited = ParameterDict() if outer is None else outer._named_params
        own = ParameterDict(inherited.prefix + prefix, inherited._shared)
        fields["_prefix"] = prefix = prefix if outer is None else outer._prefix + prefix
        fields["_params"] = own if params is None else _sharing(params, prefix)
        fields["_name"] = prefix.removesuffix("_")
        # To 2.0 code these are ordinary attributes, which it may have set already.
        vars(self).update(fields if is_legacy() else fields | vars(self))

    def _next_name(self, hint: str) -> str:
        self._name_counts[hint] += 1
        return f"{hint}{self._name_counts[hint] - 1}"

    def _name_after(self, other: Named) -> None:
        """Take the name of ``other``, but none of its parameters."""
        vars(self).update(_prefix=other._prefix, _name=other._name)
        vars(self).update(_empty_prefix=other._empty_prefix, _params=ParameterDict(other._prefix))

    @functools.cached_property
    def _name_counts(self) -> collections.Counter[str]:
        return collections.Counter()

    @functools.cached_property
    def _prefix(self) -> str:
        return f"{_new_name(self._alias())}_"

    @functools.cached_property
    def _name(self) -> str:
        return self._prefix.removesuffix("_")

    @functools.cached_property
    def _params(self) -> ParameterDict:
        return ParameterDict(self._prefix)

    @property
    def _named_params(self) -> ParameterDict:
        """``_params``, unless 2.0 code keeps something of its own there."""
        return self._params if isinstance(self._params, ParameterDict) else ParameterDict()

    prefix = Derived(lambda self: self._prefix, "What the names of its parameters start with.")
    name = Derived(lambda self: self._name, "Its prefix without the last underscore.")

    def name_scope(self) -> contextlib.AbstractContextManager[Any]:
        """Within this, new blocks and symbols are numbered afresh and named after this block."""
        warn_of_dialect("name_scope")
        return self._own_scope()

    @contextlib.contextmanager
    def _own_scope(self, *, is_ours: bool = False) -> Iterator[None]:
        """``name_scope`` without its warning; ``is_ours`` while a built-in block makes its parts."""
        before = _open.block, _open.is_ours
        _open.is_ours = is_ours or _open.is_ours
        try:
            if self._empty_prefix:
                yield
            else:
                _open.block = self
                with names.Prefix(self._prefix):
                    yield
        finally:
            _open.block, _open.is_ours = before

    def _new_parameter(self, name: str, **options: Any) -> Parameter:
        """A built-in layer's parameter: the one that ``params=`` shares, or else a new one."""
        own = self._named_params
        is_flat = is_legacy() or self._named_by_user
        return own._provide(name, own.prefix + name if is_flat else name, options)

    def _name_last(self, *parameters: Parameter | None) -> None:
        """Move parameters to the end of the flat names, where 1.9 lists them."""
        own = self._named_params._params
        for name in [name for name, parameter in own.items() if parameter in parameters]:
            own.move_to_end(name)

    def _own_params(self) -> Any:
        """What ``params`` is in the dialect in force."""
        own, by_attribute = self._named_params, vars(self).get("_reg_params", {})
        if not is_legacy():
            if not isinstance(by_attribute, OwnParameters):
                by_attribute = vars(self)["_reg_params"] = OwnParameters(by_attribute, own)
            return by_attribute
        own._paths = dict(by_attribute)
        return own

    def _update_names(self, attribute: str, old: Any, new: Parameter | None) -> None:
        """Keep the names in step with an attribute that goes from ``old`` to ``new``."""
        if new is not None and not new._flat_name:
            new._flat_name = f"{self._prefix}{attribute}"
        if isinstance(old, Parameter) and old not in self._reg_params.values():
            self._named_params._discard(old)


def _new_name(hint: str) -> str:
    return names.current().get(None, hint)


@contextlib.contextmanager
def ours() -> Iterator[None]:
    """Within this, a ``prefix=`` is a built-in block's doing, and no sign of 1.x code."""
    before, _open.is_ours = _open.is_ours, True
    try:
        yield
    finally:
        _open.is_ours = before


def _sharing(params: Any, prefix: str) -> ParameterDict:
    """The parameters of a block that was given ``params=``."""
    if isinstance(params, OwnParameters):
        params = params._by_name
    if isinstance(params, ParameterDict):
        return ParameterDict(params.prefix, params)
    if not isinstance(params, Mapping) or not all(
        isinstance(x, Parameter) for x in params.values()
    ):
        expected = "another block's params or collect_params()"
        raise MXNetTypeError("bad params.", expected=expected, got=type(params).__name__)
    # 2.0's plain dict does not say whose it is, but that block's prefix starts all its names.
    shared = ParameterDict()
    common = os.path.commonprefix([x._flat_name for x in params.values()])  # noqa: RUF071
    for end in reversed([0, *(found.end() for found in re.finditer("_", common))]):
        shared._params.update({prefix + x._flat_name[end:]: x for x in params.values()})
    return ParameterDict(prefix, shared)
