"""The first tier's routines for the operators that take a program's time. Importing enrols them."""

from gluonish._routines import (  # noqa: F401  (the makers)
    arithmetic,
    attention,
    control_flow,
    ctc,
    drawing,
    elementwise,
    images,
    joining,
    lines,
    lookups,
    losses,
    primitives,
    products,
    ranking,
    recurrent,
    reshaping,
    sparse,
    subscripts,
    totals,
    updates,
)
