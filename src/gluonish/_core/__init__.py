"""The machinery under every public frontend; ``docs/architecture.md`` is the tour."""

import time

IMPORTED_AT = time.time_ns()  # a file that is newer may not be the one that was imported
