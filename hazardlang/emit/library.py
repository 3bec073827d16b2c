"""Copies into an emitted module the definitions that it uses, and the imports that those need."""

from __future__ import annotations

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_RUNTIME = "hazardlang.emit.runtime"
# The order in which they are copied, which puts whatever a definition needs at once before it.
_ORDER = [
    *("table", "levels", "roles", "predictor", "quadrature", "parameters", "starts", "checks"),
    *("likelihood", "maximise", "fitting", "priors", "sampling", "command"),
]


@dataclass(frozen=True)
class Import:
    """`from module import name as alias`, or with no `name`, `import module as alias`."""

    module: str
    name: str | None = None
    alias: str | None = None


@dataclass(frozen=True)
class _Definition:
    module: str
    line: int
    text: str
    uses: frozenset[str]


def _names_in(tree: ast.AST) -> frozenset[str]:
    """Those that it takes from the module around it."""
    found: set[str] = set()
    for child in ast.iter_child_nodes(tree):
        found |= {child.id} if isinstance(child, ast.Name) else _names_in(child)
    if isinstance(tree, ast.FunctionDef | ast.Lambda):
        found -= {argument.arg for argument in ast.walk(tree.args) if isinstance(argument, ast.arg)}
        stores = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
        found -= {node.id for node in stores if isinstance(node.ctx, ast.Store)}
    return frozenset(found)


@cache
def _contents(module: str) -> dict[str, Import | _Definition]:
    spec = find_spec(module)
    assert spec is not None and spec.origin is not None
    source = Path(spec.origin).read_text(encoding="utf-8")
    lines, found = source.split("\n"), dict[str, Import | _Definition]()
    for statement in ast.parse(source).body:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        match statement:
            case ast.Import(names=aliases):
                found |= {a.asname or a.name: Import(a.name, None, a.asname) for a in aliases}
                continue
            case ast.ImportFrom(module=str(origin), names=aliases):
                found |= {a.asname or a.name: Import(origin, a.name, a.asname) for a in aliases}
                continue
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                uses = _names_in(statement)
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                uses = _names_in(statement)
            case ast.Expr(value=ast.Call(args=[ast.Name(id=name), *_])):  # such as defvjp(name, ...)
                known = found[name]
                assert isinstance(known, _Definition)
                first, uses = known.line, known.uses | _names_in(statement)
            case _:
                continue
        found[name] = _Definition(module, first, "\n".join(lines[first - 1 : statement.end_lineno]), uses)
    return found


@cache
def helpers() -> dict[str, Import | _Definition]:
    """Every name that emitted code may use without defining it."""
    return {name: entry for own in _ORDER for name, entry in _contents(f"{_RUNTIME}.{own}").items()}


def _closure(entries: list[tuple[str, Import | _Definition]]) -> dict[str, Import | _Definition]:
    needed: dict[str, Import | _Definition] = {}
    while entries:
        name, entry = entries.pop()
        while isinstance(entry, Import) and entry.name and entry.module.startswith("hazardlang."):
            entry = _contents(entry.module)[entry.name]
        if name not in needed and isinstance(entry, _Definition):
            own = _contents(entry.module)
            entries += [(used, own[used]) for used in entry.uses if used in own]
        assert needed.setdefault(name, entry) == entry, f"two helpers are called {name}"
    return needed


def complete(code: str, own_imports: Mapping[str, Import]) -> tuple[list[str], str]:
    """The import lines and the definitions that `code` needs. `own_imports` are imported, not copied."""
    used = _names_in(ast.parse(code))
    needed = _closure([(name, helpers()[name]) for name in used if name in helpers()])
    imports = [entry for entry in needed.values() if isinstance(entry, Import)]
    imports += [entry for name, entry in own_imports.items() if name in used]

    def rank(definition: _Definition) -> tuple[int, str, int]:
        own = definition.module.removeprefix(f"{_RUNTIME}.")
        return _ORDER.index(own) if own in _ORDER else -1, own, definition.line

    definitions = sorted((entry for entry in needed.values() if isinstance(entry, _Definition)), key=rank)
    text, was_short = "", False
    for definition in definitions:
        is_short = "\n" not in definition.text
        text += ("\n" if is_short and was_short else "\n\n\n") + definition.text
        was_short = is_short
    return [*_import_lines(imports)], text.lstrip("\n")


def _import_lines(imports: list[Import]) -> Iterator[str]:
    """In the sections and the order that isort gives them."""

    def section(module: str) -> int:
        top = module.partition(".")[0]
        return int(top not in sys.stdlib_module_names)

    def member_order(name: str) -> tuple[bool, bool, str]:
        return not name.isupper(), name[0].islower(), name.lower()

    yield "from __future__ import annotations"
    for wanted in sorted({section(entry.module) for entry in imports}):
        yield ""
        members = defaultdict(list)
        for entry in sorted({*imports}, key=lambda entry: entry.module):
            alias = f" as {entry.alias}" if entry.alias else ""
            if section(entry.module) == wanted and entry.name:
                members[entry.module].append(entry.name + alias)
            elif section(entry.module) == wanted:
                yield f"import {entry.module}{alias}"
        for module, names in members.items():
            yield f"from {module} import {', '.join(sorted(names, key=member_order))}"
