"""Export: a model traced with dynamic dimensions, and its translations into other tools' formats."""
