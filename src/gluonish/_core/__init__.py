"""The machinery under every public face; ``docs/architecture.md`` is the tour."""
