"""What the ``np`` and ``nd`` faces share: the arrays' base class and subscripting."""
