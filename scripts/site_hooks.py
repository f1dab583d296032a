"""MkDocs hooks that let one set of links work both in the repository and on the site.

Pages link to files by their place in the repository. A linked file outside ``docs/`` joins the
site, with the README as its home. A notebook becomes a page, and a link to a public module leads to
that module's reference.
"""

import functools
import importlib
import inspect
import itertools
import json
import posixpath
import re
import sys
from pathlib import Path

import griffe
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))  # MkDocs loads this file by its path

from scripts.api_snapshot import exported  # noqa: E402

LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=(#[^)\s]*)?\))")
REFERENCE, TUTORIALS = "docs/api.md", "tutorials/README.md"
# It claims MXNet's module as its own, which loads it only on demand.
DEFINED_IN = {"SymbolBlock": "gluonish.gluon.block._symbol_block"}


def linked(source, text):
    """The paths in the repository that the page ``source`` links to."""
    return [_resolved(source, match[0]) for match in LINK.finditer(text)]


def _resolved(source, link):
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), link))


def _module(path):
    """``gluonish.gluon.nn`` for ``src/gluonish/gluon/nn/__init__.py``; None for any other file."""
    match = re.fullmatch(r"src/(gluonish.*?)(/__init__)?\.py", path)
    return match and match[1].replace("/", ".")


def _place_on_site(path):
    if module := _module(path):
        return f"api/{module}.md"
    return (
        "index.md" if path == "README.md" else path.removeprefix("docs/").replace(".ipynb", ".md")
    )


def _text(path):
    text = (ROOT / path).read_text(encoding="utf-8")
    return "\n\n".join(_notebook(json.loads(text))) if path.endswith(".ipynb") else text


def _notebook(notebook):
    """A notebook's cells and their stored outputs, as Markdown."""
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        yield source if cell["cell_type"] == "markdown" else f"```python\n{source}\n```"
        for output in cell.get("outputs", ()):
            shown = output.get("data", {"text/plain": output.get("text")})
            if "image/png" in shown:
                yield f"![A plot](data:image/png;base64,{shown['image/png'].strip()})"
            else:
                yield f'```text title="Output"\n{"".join(shown["text/plain"]).strip()}\n```'


def _reference(name):
    """A page of the classes and functions that a module exports, and then their other names."""
    module = importlib.import_module(name)
    members = {
        member: value
        for member, value in sorted(exported(module).items(), key=lambda item: item[0].lower())
        if inspect.isclass(value) or inspect.isfunction(value)
        if value.__module__.startswith("gluonish")
    }
    parts, aliases = [f"# {name}", inspect.getdoc(module).replace("\n\n::", "")], []
    for member, value in members.items():
        if member != value.__name__ and members.get(value.__name__) is value:
            aliases.append(f"| `{member}` | [`{value.__name__}`](#{name}.{value.__name__}) |")
        else:
            parts += [f"## {member} {{ #{name}.{member} }}", _entry(value)]
    if aliases:
        parts += ["## Other names", "\n".join(["| name | is |", "|---|---|", *aliases])]
    return "\n\n".join(parts) + "\n"


def _entry(value):
    directive = f"::: {DEFINED_IN.get(value.__name__, value.__module__)}.{value.__qualname__}"
    if inspect.isclass(value):
        # What it inherits from a public class is described there.
        own = (value, *itertools.takewhile(_is_internal, value.__mro__[1:]))
        names = sorted({name for kind in own for name in vars(kind) if not name.startswith("_")})
        options = f"{{members: {names}, inherited_members: true}}"
        return f"{_signature(value)}{directive}\n    options: {options}"
    return _signature(value) + directive


class AsInHelp(griffe.Extension):
    """mkdocstrings reads the source, which lacks shared arguments and the functions that factories make."""

    def on_module(self, *, mod, loader, **_):
        _public_classes()  # importing the public modules completes the docstrings
        for name, value in vars(sys.modules.get(mod.path, object)).items():
            member = mod.members.get(name)
            if not (inspect.isclass(value) or inspect.isfunction(value)) or not value.__doc__:
                continue
            if member is None or member.is_alias:
                continue
            if member.is_attribute:
                mod.set_member(name, member := griffe.Function(name))
            member.docstring = griffe.Docstring(
                value.__doc__,
                parent=member,
                parser=loader.docstring_parser,
                parser_options=loader.docstring_options,
            )


def _signature(value):
    try:
        found = inspect.signature(value).parameters.values()
    except ValueError:  # an exception, whose constructor is Python's
        return ""
    bare = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in found])
    text = re.sub(r"<(?:class '|function )([\w.]+)[^>]*>", r"\1", str(bare))
    return f"```python\n{value.__name__}{text}\n```\n\n"


def _is_internal(kind):
    return kind.__module__.startswith("gluonish") and kind not in _public_classes()


@functools.cache
def _public_classes():
    modules = map(importlib.import_module, map(_module, _reference_sources()))
    return {x for module in modules for x in exported(module).values() if inspect.isclass(x)}


def _reference_sources():
    return [path for path in linked(REFERENCE, _text(REFERENCE)) if _module(path)]


def on_config(config):
    tutorials = [_place_on_site(path) for path in linked(TUTORIALS, _text(TUTORIALS))]
    config.nav.insert(1, {"Tutorials": [{"Index": TUTORIALS}, *tutorials]})
    paths = _reference_sources()
    pages = [{_module(path).removeprefix("gluonish."): _place_on_site(path)} for path in paths]
    config.nav.append({"API reference": [{"Modules": _place_on_site(REFERENCE)}, *pages]})


def on_files(files, config):
    waiting = ["README.md", *(f"docs/{file.src_uri}" for file in files.documentation_pages())]
    seen = set()
    while waiting:
        path = waiting.pop()
        if path in seen or not (ROOT / path).is_file():  # MkDocs reports a link to nothing
            continue
        seen.add(path)
        if is_page := path.endswith((".md", ".ipynb")):
            waiting += linked(path, _text(path))
        place, module = _place_on_site(path), _module(path)
        if files.get_file_from_path(place) is None:
            content = _text(path) if is_page else (ROOT / path).read_bytes()
            content = _reference(module) if module else content
            files.append(File.generated(config, place, content=content))
        files.get_file_from_path(place).repository_path = path


def on_page_markdown(markdown, page, **_):
    def moved(match):
        target = _place_on_site(_resolved(page.file.repository_path, match[0]))
        return posixpath.relpath(target, posixpath.dirname(page.file.src_uri) or ".")

    return LINK.sub(moved, markdown)


def on_page_content(html, **_):
    return html.replace("::</p>", ":</p>")  # how docstrings announce an example
