"""Parameters by their flat 1.x names, such as ``net0_dense1_weight``."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from gluonish import initializer
from gluonish._arrays import saving
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import versioned
from gluonish._core.ir.array_type import as_dtype, as_sizes
from gluonish._core.runtime.device import Device, either
from gluonish._core.tracing.array import default_kind
from gluonish.gluon._dialect_warning import warn_of_dialect
from gluonish.gluon.parameter import _saved
from gluonish.gluon.parameter._parameter import Constant, Devices, Parameter
from gluonish.gluon.parameter._saved import unprefixed

_UNSET: Any = object()
# These say how to make a parameter, so a layer that shares one has no claim on them.
_AT_CREATION = ("allow_deferred_init", "differentiable", "stype", "grad_stype")


@versioned
class ParameterDict(MutableMapping[str, Parameter]):
    """Parameters by name, as 1.9's ``block.params`` and ``collect_params()`` give them.

    Args:
        prefix: what ``get`` puts in front of each name.
        shared: where ``get`` looks before it makes a parameter.

    Examples:
        >>> params = gluon.ParameterDict("layer_")
        >>> params.get("weight", shape=(2, 3)).shape
        (2, 3)
        >>> list(params.keys())
        ['layer_weight']
    """

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        self._prefix, self._shared = prefix, shared
        self._params: OrderedDict[str, Parameter] = OrderedDict()
        self._paths: dict[str, Parameter] = {}  # the same by path, if a block collected them

    @property
    def prefix(self) -> str:
        """What ``get`` puts in front of each name."""
        return self._prefix

    def __getitem__(self, name: str) -> Parameter:
        return self._params[name] if name in self._params else self._paths[name]

    def __contains__(self, name: object) -> bool:
        return name in self._params

    def __setitem__(self, name: str, parameter: Parameter) -> None:
        self._params[name] = parameter

    def __delitem__(self, name: str) -> None:
        self._discard(self[name])

    def _discard(self, parameter: Parameter) -> None:
        for holder in (self._params, self._paths):
            for name in [name for name, found in holder.items() if found is parameter]:
                del holder[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __or__(self, other: Mapping[str, Parameter]) -> dict[str, Parameter]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, Parameter]) -> dict[str, Parameter]:
        return {**other, **self}

    def __repr__(self) -> str:
        rows = "\n".join(f"  {parameter!r}" for parameter in self.values())
        return f"{self._prefix and self._prefix + ' '}(\n{rows}\n)"

    def keys(self) -> Any:
        """The names."""
        return self._params.keys()

    def values(self) -> Any:
        """The parameters."""
        return self._params.values()

    def items(self) -> Any:
        """Each name with its parameter."""
        return self._params.items()

    def copy(self) -> ParameterDict:
        """Another dictionary of the same parameters."""
        twin = ParameterDict(self._prefix, self._shared)
        twin._params, twin._paths = self._params.copy(), self._paths.copy()
        return twin

    def _get_impl(self, name: str) -> Parameter | None:
        """The parameter of this full name; one that is found in ``shared`` is kept here too."""
        if name not in self._params and self._shared is not None and name in self._shared:
            self._params[name] = self._shared[name]
        return self._params.get(name)

    def get(self, name: str, default: Any = _UNSET, **kwargs: Any) -> Any:
        """The parameter ``prefix + name``, made from ``Parameter``'s arguments if there is none.

        One that exists must agree with the arguments, and learns any sizes that it lacked.
        With ``default``, this is a plain dictionary's ``get``.
        """
        if default is not _UNSET or (name in self._paths and not kwargs):
            return self._params.get(name, self._paths.get(name, default))
        warn_of_dialect("params.get")
        return self._provide(name, self._prefix + name, kwargs)

    def _provide(self, name: str, label: str, options: dict[str, Any]) -> Parameter:
        found = self._get_impl(self._prefix + name)
        if found is None:
            return self._keep(name, Parameter(label, **options))
        for option, value in options.items():
            if value is not None and option not in _AT_CREATION:
                _agree(found, option, value)
        return found

    def _keep(self, name: str, parameter: Parameter) -> Parameter:
        parameter._flat_name, parameter._claims_name = self._prefix + name, True
        self._params[parameter._flat_name] = parameter
        return parameter

    def get_constant(self, name: str, value: Any = None) -> Any:
        """The constant ``prefix + name``, made from ``value`` if there is none."""
        warn_of_dialect("params.get_constant")
        full_name = self._prefix + name
        found = self._get_impl(full_name)
        if found is None:
            if value is None:
                raise KeyError(f"there is no constant {full_name!r}; give a value to make one")
            return self._keep(name, Constant(full_name, value))
        if value is not None:
            if not isinstance(found, Constant):
                raise MXNetAssertionError(f"parameter {full_name!r} exists, and is no constant.")
            given = value.asnumpy() if hasattr(value, "asnumpy") else np.array(value, found.dtype)
            if not np.array_equal(found.value.asnumpy(), given, equal_nan=True):
                raise MXNetAssertionError(f"constant {full_name!r} exists, with another value.")
        return found

    def update(self, other: Any) -> None:  # type: ignore[override]
        """Add the parameters of ``other``. No name may come to stand for another parameter."""
        added = dict(other)
        for name, parameter in added.items():
            if self._params.get(name, parameter) is not parameter:
                raise name_clash(name)
        self._params.update(added)
        for name, parameter in added.items():
            if name == parameter.name and is_legacy():
                parameter._flat_name = name  # 1.x's way to enter one that was made by hand

    def _for_each(self, action: Callable[[Parameter], None]) -> None:
        for parameter in dict.fromkeys(self.values()):
            action(parameter)

    def initialize(
        self,
        init: Any = None,
        ctx: Devices = None,
        verbose: bool = False,
        force_reinit: bool = False,
        *,
        device: Devices = None,
    ) -> None:
        """Initialize every parameter, as ``Block.initialize`` does."""
        init = initializer.Uniform() if init is None else initializer.create(init)
        if verbose:
            init.set_verbosity(True)
        self._for_each(lambda p: p.initialize(None, either(device, ctx), init, force_reinit))

    def zero_grad(self) -> None:
        """Set every gradient to zero."""
        self._for_each(lambda parameter: parameter.zero_grad())

    def reset_ctx(self, ctx: Devices) -> None:
        """Move every parameter to another device, or to several."""
        self._for_each(lambda parameter: parameter.reset_ctx(ctx))

    def list_ctx(self) -> list[Device]:
        """The devices that any of the parameters is on."""
        return list(dict.fromkeys(ctx for found in self.values() for ctx in found.list_ctx()))

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as ``grad_req`` or ``lr_mult``, on every parameter."""
        self._for_each(lambda parameter: setattr(parameter, name, value))

    def save(self, filename: PathLike, strip_prefix: str = "") -> None:
        """Write the parameters under their names, less ``strip_prefix``."""
        self._check_prefix(strip_prefix, "strip_prefix", MXNetValueError)
        named = {name.removeprefix(strip_prefix): found for name, found in self.items()}
        _saved.save(named, filename, False)

    def load(
        self,
        filename: PathLike,
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Like ``Block.load_parameters``, by name; ``restore_prefix`` goes before each saved one."""
        saved = saving.load(filename, default_kind())
        options = (restore_prefix, filename, cast_dtype, dtype_source)
        self.load_dict(saved, ctx, allow_missing, ignore_extra, *options)

    def load_dict(
        self,
        param_dict: Any,
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: PathLike | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Like ``load``, from a dict of arrays. ``filename`` names their source in errors."""
        self._check_prefix(restore_prefix, "restore_prefix", MXNetAssertionError)
        if isinstance(param_dict, Mapping):
            param_dict = {restore_prefix + unprefixed(name): x for name, x in param_dict.items()}
        options = (ctx, allow_missing, ignore_extra, cast_dtype, dtype_source)
        holder = ByName(self)
        try:
            _saved.load(holder, param_dict, str(filename or "the dict"), *options)
        except MXNetValueError as error:  # here, unlike in a block, 1.9 asserts that none is extra
            raise MXNetAssertionError(str(error)) from None

    def _check_prefix(self, prefix: str, argument: str, error: type[Any]) -> None:
        for name in self:
            if not name.startswith(prefix):
                raise error(
                    f"parameter {name!r} does not start with {argument} {prefix!r}.",
                    fix="make child blocks inside `with self.name_scope():`, or use "
                    "save_parameters and load_parameters, which need no names",
                )


class ByName:
    """Parameters as a ``Loadable``, their names serving as paths."""

    def __init__(self, parameters: Mapping[str, Parameter], parts: Iterable[Any] = ()) -> None:
        self._parameters, self._parts = dict(parameters), list(parts)

    def _walk(self) -> Iterator[tuple[str, ByName]]:
        yield "", self

    def _convert_saved(self, prefix: str, arrays: dict[str, Any]) -> None:
        for part in self._parts:
            part._convert_saved(part._named_params.prefix, arrays)

    def _collect_params_with_prefix(self) -> dict[str, Parameter]:
        return self._parameters


def name_clash(name: str) -> MXNetAssertionError:
    """The error for two parameters of one name."""
    return MXNetAssertionError(
        f"two different parameters are named {name!r}.",
        fix="give their blocks different prefixes, or share the parameter with params=",
    )


def _agree(parameter: Parameter, option: str, value: Any) -> None:
    """Give a shared parameter what it lacks, and refuse what contradicts it."""
    own = getattr(parameter, option, None)
    if option == "shape":
        value = tuple(size if size > 0 else -1 for size in as_sizes(value))
        fits = parameter._admits(value)
    elif option == "dtype":
        fits = as_dtype(own, np.float32) == as_dtype(value)
    elif option == "init":
        value = initializer.create(value) if isinstance(value, str) else value
        fits = own is None or own is value or _settings(own) == _settings(value)
    else:
        fits = own is None or own == value
    if not fits:
        raise MXNetAssertionError(
            f"parameter {parameter._flat_name!r} exists with another {option}.",
            expected=own,
            got=value,
        )
    if own is None or option == "shape":
        setattr(parameter, option, value)


def _settings(init: Any) -> Any:
    return type(init), repr(getattr(init, "_kwargs", id(init)))


class OwnParameters(dict[str, Parameter]):
    """2.0's ``block.params``: a dict by attribute, whose ``get`` also makes parameters as in 1.x."""

    def __init__(self, by_attribute: Mapping[str, Parameter], by_name: ParameterDict) -> None:
        super().__init__(by_attribute)
        self._by_name = by_name

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    @property
    def prefix(self) -> str:
        """What ``get`` puts in front of each name."""
        return self._by_name.prefix

    def get(self, name: str, default: Any = None, **kwargs: Any) -> Any:
        """``ParameterDict.get`` if it has arguments or knows ``name``, else a dict's ``get``."""
        if not kwargs and (name in self or self._by_name._get_impl(self.prefix + name) is None):
            return super().get(name, default)
        return self._by_name.get(name, **kwargs)

    def get_constant(self, name: str, value: Any = None) -> Any:
        """As ``ParameterDict.get_constant``."""
        return self._by_name.get_constant(name, value)
