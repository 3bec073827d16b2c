"""What the names of a model mean, and the mistakes found in it so far."""

from __future__ import annotations

import graphlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from hazardlang import limits
from hazardlang.check.model import Expression
from hazardlang.diagnostics import Diagnostic, ModelError, Span, listing, nearest
from hazardlang.ir.node import Node, walk
from hazardlang.syntax import tree

Key = TypeVar("Key", bound=Hashable)
Named = tree.Param | tree.Linear | tree.Definition | tree.Report

# Stands for whatever has a mistake that is already reported, so that no others follow from it.
INVALID = Node("invalid")


class Template(NamedTuple):
    """A function, whose body has an `argument` node in the place of each argument."""

    arguments: tuple[str, ...]
    body: Expression
    opaque: bool = False  # messages point at its use, and not into its body


@dataclass
class Scope:
    statements: dict[str, Named] = field(default_factory=dict)
    values: dict[str, Expression] = field(default_factory=dict)  # of definitions, linears and reports
    indexes: dict[str, Expression] = field(default_factory=dict)
    functions: dict[str, Template] = field(default_factory=dict)
    unreadable: set[str] = field(default_factory=set)  # names whose statements have a mistake
    is_prelude: bool = False
    expanded: int = 0
    mistakes: dict[Diagnostic, None] = field(default_factory=dict)

    def error(self, span: Span, cause: str, mend: str) -> Node:
        self.add(Diagnostic(cause, mend, span))
        return INVALID

    def add(self, diagnostic: Diagnostic) -> None:
        if len(self.mistakes) == limits.MISTAKES and diagnostic not in self.mistakes:
            last = Diagnostic(f"checking stopped after {limits.MISTAKES} mistakes", "mend these first")
            raise ModelError(*self._in_order(), last)
        self.mistakes[diagnostic] = None

    def raise_mistakes(self) -> None:
        if self.mistakes:
            raise ModelError(*self._in_order())

    def _in_order(self) -> list[Diagnostic]:
        return sorted(self.mistakes, key=lambda d: (d.span.source.name, d.span.start) if d.span else ("", 0))


def is_valid(node: Node) -> bool:
    return INVALID not in walk(node)


def suggest(name: str, candidates: Iterable[str], otherwise: str) -> str:
    """A mend for an unknown name: the likely spelling, or else the choices, put into `otherwise`."""
    choices = list(candidates)
    meant = nearest(name, choices)
    return f"did you mean `{meant}`?" if meant else otherwise.format(listing(choices, limit=16))


def in_dependency_order(
    needs: Mapping[Key, Iterable[Key]], on_cycle: Callable[[list[Key]], None]
) -> list[Key]:
    """The keys, each after those it needs. Each cycle is reported from its earliest key, and left out."""
    graph = {key: [need for need in wanted if need in needs] for key, wanted in needs.items()}
    position = {key: number for number, key in enumerate(graph)}
    while True:
        try:
            return [key for key in graphlib.TopologicalSorter(graph).static_order() if key in graph]
        except graphlib.CycleError as error:
            cycle: list[Key] = error.args[1][:0:-1]
            first = cycle.index(min(cycle, key=position.__getitem__))
            on_cycle(cycle[first:] + cycle[:first])
            for key in cycle:
                del graph[key]


def describe_cycle(names: list[str]) -> str:
    through = listing([f"`{name}`" for name in names[1:]])
    return f"`{names[0]}` depends on itself" + (f", through {through}" if through else "")
