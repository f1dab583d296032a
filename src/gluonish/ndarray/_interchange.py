"""Arrays to and from other libraries."""

__all__: list[str] = []
