"""The parts of ``docs/compatibility.md`` that are written from results and tables."""

import inspect
import re

from gluonish._compat import unsupported
from tests.ecosystem.frame import ROOT

PAGE = ROOT / "docs" / "compatibility.md"


def without_paths(text):
    """A message without this machine's folders, and cut short."""
    return re.sub(r"(?<![\w.])(/[\w.+-]+)+/", "", text)[:200]


def tally(rows):
    """How many checks pass, and how many the real MXNet can run."""
    verdicts = [passed for passed, _ in rows.values() if passed is not None]
    return sum(verdicts), len(verdicts)


def table(heading, rows):
    def line(cells):
        return (
            "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
        )

    return "\n".join([line(heading), "|---" * len(heading) + "|", *map(line, rows)])


def library_section(checks, rows):
    title, _, method = inspect.cleandoc(checks.__doc__).partition("\n\n")
    sentences = ["**{} of {}** pass.".format(*tally(rows))]
    for verdict, words in (False, "These fail"), (None, "MXNet itself cannot run these"):
        if names := [name for name, (passed, _) in rows.items() if passed is verdict]:
            sentences.append(f"{words}: {', '.join(names)}.")
    if waiting := set(getattr(checks, "NAMES", ())).difference(rows):
        sentences.append(f"{len(waiting)} more have not been run.")
    return "\n\n".join([f"### {title.rstrip('.')}", method, " ".join(sentences)])


def unsupported_table():
    def listed(names):
        for module, patterns in names.items():
            spelt = ", ".join(f"`{pattern}`" for pattern in patterns.split())
            yield f"**{module or 'mxnet'}**: {spelt}"

    rows = [("<br>".join(listed(names)), why) for why, names in unsupported.REASONS.items()]
    return table(("names, by module", "reason"), rows)


def filled(text, marker, content):
    """``text`` with ``content`` between ``<!-- marker -->`` and the ``<!-- end -->`` after it."""
    before, opening, rest = text.partition(f"<!-- {marker} -->")
    return f"{before}{opening}\n\n{content}\n\n{rest[rest.index('<!-- end -->') :]}"


def write(libraries):
    sections = "\n\n".join(library_section(*library) for library in libraries)
    text = filled(PAGE.read_text(encoding="utf-8"), "libraries", sections)
    PAGE.write_text(filled(text, "unsupported", unsupported_table()), encoding="utf-8")
