"""The engine's switches, which the environment sets."""

from __future__ import annotations

import os

from gluonish._core.errors import check_choice

_MEANINGS = {"1": True, "on": True, "true": True, "0": False, "off": False, "false": False}


def switch(variable: str) -> bool:
    """Whether an environment variable leaves a feature on, as it is by default."""
    given = os.environ.get(variable, "").strip().lower() or "on"
    return _MEANINGS[check_choice(variable, given, _MEANINGS)]


tuned = switch("GLUONISH_TUNED")  # whether operators run in the forms of ``_passes``
