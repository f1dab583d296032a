"""The ``hybrid_forward`` of each built-in block: 1.9's operators, under 1.9's node names.

They run on Symbols, and for subclasses that call ``super().hybrid_forward``. Unnamed operators are
numbered as they are called, and old code finds them by those names, so the order here matters.
"""
