"""The machinery under every public frontend; ``docs/architecture.md`` is the tour."""
