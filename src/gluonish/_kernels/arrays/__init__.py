"""Operators on any array: updates, look-ups, sorting, scattering, random bits and small factorings."""
