"""Transforms of functions. Each traces a function, and then calls other operators for its nodes.

Those calls are ordinary ones, so they are recorded, traced or transformed in their turn.
"""
