"""Rewrites of forward graphs. Importing this package enrols them, in order, with the lowering."""
