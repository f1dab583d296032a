"""What the ``np`` and ``nd`` frontends share: the base class, subscripts, saving, control flow."""
