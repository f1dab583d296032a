"""What the ``np`` and ``nd`` faces share: the base class, subscripts, saving, control flow."""
