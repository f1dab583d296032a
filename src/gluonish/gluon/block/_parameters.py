"""What a block does to all its parameters at once: its own, and those of the blocks below it."""

from __future__ import annotations

import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from gluonish import initializer
from gluonish._arrays import saving
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetError, MXNetValueError, users_stack_level
from gluonish._core.base.files import PathLike
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.runtime.device import either
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import default_kind
from gluonish.gluon.block import _by_name
from gluonish.gluon.block._names import Named
from gluonish.gluon.parameter import Devices, Parameter, _saved

if TYPE_CHECKING:
    from gluonish.gluon.block._block import Block

_REGISTERS = {"_children", "_reg_params"}


class ParameterTree(Named):
    """The side of ``Block`` that collects, initializes, saves, loads and shares parameters."""

    _children: OrderedDict[str, Block]

    def _walk(self: Any, path: str = "") -> Iterator[tuple[str, Block]]:
        """This block and all below it, parents first, each with its path from here."""
        yield path, self
        for name, child in self._children.items():
            yield from child._walk(f"{path}.{name}" if path else name)

    @property
    def params(self) -> Any:
        """This block's own parameters, without its children's; in 1.9 a ``ParameterDict``."""
        return self._own_params()

    def collect_params(self, select: str | None = None) -> Any:
        """All parameters here and below, by path, or those whose path begins with a regex match.

        In 1.9 the result is a ``ParameterDict``, and flat names replace the paths.
        """
        self._warn_of_hidden_blocks()
        if is_legacy():
            return _by_name.collect_by_name(self, select)
        parameters = self._collect_params_with_prefix()
        parameters |= _by_name.collect_pathless(self, parameters)
        if select is None:
            return parameters
        return {path: found for path, found in parameters.items() if re.match(select, path)}

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        prefix = prefix and f"{prefix}."
        parameters = {prefix + name: found for name, found in self._reg_params.items()}
        for name, child in self._children.items():
            parameters.update(child._collect_params_with_prefix(prefix + name))
        return parameters

    def _for_each_param(self, action: Callable[[Parameter], None]) -> None:
        """Act once on each parameter here and below. An error names the parameter's path."""
        for parameter, key in {p: key for key, p in self.collect_params().items()}.items():
            try:
                action(parameter)
            except MXNetError as error:
                paths = {p: path for path, p in self._collect_params_with_prefix().items()}
                error._where = f"{type(self).__name__}.{paths.get(parameter, key)}"
                raise

    def _warn_of_hidden_blocks(self) -> None:
        blocks = [block for _, block in self._walk()]
        known = set(map(id, blocks))
        for block in blocks:
            for name, value in vars(block).items():
                is_plain = isinstance(value, list | tuple | dict) and name not in _REGISTERS
                if is_plain and value and _holds_other_blocks(value, known):
                    warnings.warn(
                        f"{type(block).__name__}.{name} holds blocks in a plain "
                        f"{type(value).__name__}, so they are not initialized, trained or saved. "
                        "Keep them in nn.Sequential or nn.HybridSequential, or call register_child.",
                        stacklevel=users_stack_level(),
                    )

    def initialize(
        self,
        init: Any = None,
        device: Devices = None,
        verbose: bool = False,
        force_reinit: bool = False,
        *,
        ctx: Devices = None,
    ) -> None:
        """Initialize every parameter here and below; those with deferred shapes, at the first batch.

        Args:
            init: the initializer of parameters that have none of their own; ``Uniform()`` if None.
            device: a device or a list of them; the current one if None.
            verbose: log how each parameter is initialized.
            force_reinit: also initialize parameters that have values already.
        """
        init = initializer.Uniform() if init is None else initializer.create(init)
        if verbose:
            init.set_verbosity(True)
        device = either(device, ctx)
        self._for_each_param(lambda p: p.initialize(None, device, init, force_reinit))

    def save_parameters(self, filename: PathLike, deduplicate: bool = False) -> None:
        """Write every parameter here and below, by path, in a file that both MXNets also read.

        Args:
            deduplicate: write a shared parameter only under the last of its paths.
        """
        _saved.save(self._collect_params_with_prefix(), filename, deduplicate)

    def load_parameters(
        self,
        filename: PathLike,
        device: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        ctx: Devices = None,
    ) -> None:
        """Take the parameters in a file, initializing the network if need be.

        If anything in the file does not fit, the error lists all of it and nothing is changed.

        Args:
            device: where the parameters go; by default where they are, or the current device.
            allow_missing: leave alone the parameters that the file lacks.
            ignore_extra: pass over the arrays that the network has no parameter for.
            cast_dtype: accept arrays of another dtype, and convert to that of ``dtype_source``:
                the ``"current"`` parameter or the ``"saved"`` array.
        """
        target, saved = _by_name.as_saved(self, saving.load(filename, default_kind()))
        options = (either(device, ctx), allow_missing, ignore_extra, cast_dtype, dtype_source)
        _saved.load(target, saved, str(filename), *options)

    def load_dict(
        self,
        param_dict: Mapping[str, Any],
        device: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        ctx: Devices = None,
    ) -> None:
        """Like ``load_parameters``, from a dict of our arrays or NumPy's, by path."""
        options = (either(device, ctx), allow_missing, ignore_extra, cast_dtype, dtype_source)
        target, saved = _by_name.as_saved(self, param_dict)
        _saved.load(target, saved, "the dict", *options)

    def save_params(self, filename: PathLike) -> None:
        """Write the parameters by name, less this block's prefix. Prefer ``save_parameters``."""
        warnings.warn("save_params is deprecated; use save_parameters", stacklevel=2)
        _by_name.collect_by_name(self).save(filename, strip_prefix=self._prefix)

    def load_params(
        self,
        filename: PathLike,
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> None:
        """The old name of ``load_parameters``."""
        warnings.warn("load_params is deprecated; use load_parameters", stacklevel=2)
        self.load_parameters(filename, ctx, allow_missing, ignore_extra)

    def _convert_saved(self, prefix: str, arrays: dict[str, Any]) -> None:
        """Rewrite saved arrays under ``prefix`` that another version of this block laid out."""

    def cast(self, dtype: DTypeLike) -> None:
        """Convert every parameter here and below to ``dtype``."""
        for child in self._children.values():
            child.cast(dtype)
        for parameter in (*self._reg_params.values(), *self._named_params.values()):
            parameter.cast(dtype)

    def zero_grad(self) -> None:
        """Set every gradient here and below to zero."""
        self._for_each_param(lambda parameter: parameter.zero_grad())

    def reset_device(self, device: Devices) -> None:
        """Move every parameter here and below to another device, or to several."""
        self._for_each_param(lambda parameter: parameter.reset_device(device))

    def reset_ctx(self, ctx: Devices) -> None:
        """The 1.x name of ``reset_device``."""
        self.reset_device(ctx)

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as ``grad_req`` or ``lr_mult``, on every parameter here and below."""
        self._for_each_param(lambda parameter: setattr(parameter, name, value))

    def share_parameters(self, shared: Mapping[str, Parameter] | None) -> Self:
        """Use the given parameters, as from ``collect_params()``, in place of those at their paths."""
        if shared is None:
            return self
        if not isinstance(shared, Mapping):
            raise MXNetValueError("bad parameters.", expected="a dict", got=type(shared).__name__)
        own = self._collect_params_with_prefix()
        replacements = {own[path]: shared[path] for path in shared if path in own}
        for _, block in self._walk():
            for name, parameter in list(block._reg_params.items()):
                if parameter in replacements:
                    setattr(block, name, replacements[parameter])
        for path in shared.keys() - own.keys():
            warnings.warn(f"{type(self).__name__} has no parameter {path!r} to share", stacklevel=2)
        return self


def _holds_other_blocks(value: Any, known: set[int]) -> bool:
    return any(isinstance(x, ParameterTree) and id(x) not in known for x in nests.leaves(value))
