"""The one adapter from a rule to an optax transformation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax

from gluonish._ops.updates.rules import Numbers, Rule


def transformation(rule: Rule, initial: Any, **flags: Any) -> Any:
    """``rule`` as an ``optax.GradientTransformationExtraArgs``.

    Its state has one tuple of arrays, ``initial(weight)`` at first, in place of each parameter.
    Its ``update`` takes ``numbers=``, which has one ``Numbers`` for each parameter. The caller
    keeps the new weights ``bounded``, since adding a change back would not hit a bound exactly.
    """
    import optax

    def update(
        grads: Any, state: Any, params: Any, *, numbers: Sequence[Numbers], **_: Any
    ) -> tuple[Any, Any]:
        tree: Any
        weights, tree = jax.tree.flatten(params)
        rows = zip(
            weights, tree.flatten_up_to(grads), tree.flatten_up_to(state), numbers, strict=True
        )
        changes, states = [], []
        for weight, grad, before, h in rows:
            change, after = rule(weight, grad, before, h, **flags)
            changes.append(change)
            states.append(after)
        return tree.unflatten(changes), tree.unflatten(states)

    return optax.GradientTransformationExtraArgs(
        lambda params: jax.tree.map(initial, params),
        update,  # type: ignore[arg-type]
    )
