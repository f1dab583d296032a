"""Optimizers' arithmetic: a rule for one parameter, and the operator that applies it to many."""
