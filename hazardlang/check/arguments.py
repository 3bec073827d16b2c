"""Matching the arguments of a call to the names that the function gives them."""

from __future__ import annotations

from collections.abc import Sequence

from hazardlang.check.scope import Scope, suggest
from hazardlang.diagnostics import counted, listing
from hazardlang.syntax import tree


def match_arguments(
    scope: Scope, call: tree.Call, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, tree.Expr] | None:
    """The arguments by name, in the function's order, or None once a mistake is reported."""
    function, names = call.name.text, [*required, *optional]
    usage = f"write `{function}({', '.join([*required, *(f'{name} = ...' for name in optional)])})`"
    given: dict[str, tree.Expr] = {}
    after_named = False
    for position, argument in enumerate(call.arguments):
        span, mend = argument.span, usage
        if argument.name:
            name, after_named = argument.name.text, True
            if name not in names:
                cause, mend = f"`{function}` has no argument `{name}`", suggest(name, names, usage)
            elif name in given:
                cause = f"the argument `{name}` is given twice"
            else:
                given[name] = argument.value
                continue
        elif after_named:
            cause, mend = "an argument without a name cannot follow a named one", "name this one too"
        elif position >= len(names):
            cause = f"`{function}` takes {counted(len(names), 'argument')}, not {len(call.arguments)}"
        else:
            given[names[position]] = argument.value
            continue
        scope.error(span, cause, mend)
        return None
    if missing := [f"`{name}`" for name in required if name not in given]:
        scope.error(call.span, f"`{function}` is missing {listing(missing)}", usage)
        return None
    return {name: given[name] for name in names if name in given}
