"""Putting an emitted module together: its docstring, the model, and the helpers that those use."""

from __future__ import annotations

from collections.abc import Mapping

from hazardlang.check.model import CheckedModel
from hazardlang.emit.library import Import, complete
from hazardlang.emit.methods import Methods
from hazardlang.emit.preparation import Preparation
from hazardlang.emit.source import indented, verbatim


def assemble(
    preparation: Preparation,
    methods: Methods,
    about: tuple[str, str],
    functions: str,
    imports: Mapping[str, Import],
) -> str:
    """`about` is the docstring's first line, and what follows the model in it. `functions` define `run`."""
    quiet = '@np.errstate(all="ignore")  # what is not finite is refused, with its rows'
    constructor = [quiet, "def __init__(self, data, drop_missing=False):", *indented(preparation.lines)]
    summary = '"""The model, joined to a CSV file, a pandas frame or a dict of arrays."""'
    model = _spaced(["class Model:", *indented([summary, "", *constructor, *methods.lines])])
    code, last = f"{model}\n\n\n{functions.strip()}", 'if __name__ == "__main__":\n    main(run)'
    import_lines, helpers = complete(f"{code}\n{last}", imports)
    if preparation.target == "pymc":  # it does not differentiate the helpers, so NumPy will do for them
        import_lines = [line for line in import_lines if "as anp" not in line]
        helpers = helpers.replace("anp.", "np.")
    opening = [
        f'"""{about[0]}',
        "",
        *_source(preparation.model),
        "",
        about[1].strip(),
        '"""',
        "",
        *import_lines,
    ]
    divider = "# The rest is general: nothing below is particular to this model."
    return "\n\n\n".join(["\n".join(opening), code, divider, helpers, last]) + "\n"


def observe_option(model: CheckedModel) -> str | None:
    """The text of `--observe`, if that was given."""
    sources = (given.span.source for given in model.observe.values())
    return next((source.text for source in sources if source.name == "--observe"), None)


def _source(model: CheckedModel) -> list[str]:
    lines, option = verbatim(model.source.text), observe_option(model)
    return indented([*lines, "", "# The roles were overridden by:", *verbatim(option)] if option else lines)


def _spaced(lines: list[str]) -> str:
    """Without doubled blank lines, or any at the start of a block."""
    kept: list[str] = []
    for line in lines:
        if line or (kept[-1] and not kept[-1].endswith(":")):
            kept.append(line)
    return "\n".join(kept).rstrip()
