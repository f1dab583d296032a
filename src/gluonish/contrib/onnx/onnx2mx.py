"""The parent of MXNet's modules ``import_model`` and ``import_to_gluon``.

It cannot be ``contrib.onnx`` itself, where importing those would replace the functions of their names.
"""
