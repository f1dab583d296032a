"""Export: a model traced with free sizes, and its translations into other tools' formats."""
