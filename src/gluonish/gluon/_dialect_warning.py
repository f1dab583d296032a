"""The one warning for 1.x code that runs in a dialect nobody chose."""

from __future__ import annotations

import warnings

from gluonish._core.base.dialect import is_chosen
from gluonish._core.base.errors import users_stack_level

_given = False


def warn_of_dialect(construct: str) -> None:
    """Say, once in a process, that ``construct`` hints at the 1.9 dialect, if none was chosen."""
    global _given
    if _given or is_chosen():
        return
    _given = True
    warnings.warn(
        f"{construct} is Gluon 1.x, but no dialect was chosen, so calls whose meaning changed "
        'follow MXNet 2.0. Call gluonish.set_dialect("1.9") first, or "2.0" if that is meant.',
        stacklevel=users_stack_level(),
    )
