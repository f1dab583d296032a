"""The parts of ``gluon.Trainer``.

``Trainer._run`` takes the parameters' ``arrays`` and checks that their gradients are fresh. On one
device it goes straight to ``updates``. Otherwise ``reduction`` sums the gradients first, with the
other ``workers`` or through a ``plugin_store`` if there is one.
"""
