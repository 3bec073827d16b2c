"""Where each statement begins and ends, so that a mistake in one does not hide those in the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hazardlang.diagnostics import Source, Span

_QUOTED = r""""[^"\n]*"|'[^'\n]*'|`[^`\n]*`"""
_QUOTED_OR_COMMENT = re.compile(rf"{_QUOTED}|#[^\n]*|[\u200b\ufeff]")
_ENDS_IN_OPERATOR = re.compile(r"[-+*/^=<>~:,]$|(?<![\w.])not$")
_ENDS_IN_WORD = re.compile(r"""([\w.]+|[])"'`])\s+(and|or)$|^(and|or)$""")
_BEFORE_A_NAME = frozenset(["param", "random", "and", "or", "not"])
_DECLARATION = re.compile(
    r"(observe|param|random|linear|report)\s+(?!(and|or)\b)\w|[\w.]+(\[[^]]*\])?\([^()]*\)\s*=(?!=)"
)
_EQUATION = re.compile(r"[\w.]+\s*=(?!=)")


def blanked(text: str) -> str:
    """The text with comments turned to spaces and whatever is quoted to `_`, at the same positions."""

    def blank(match: re.Match[str]) -> str:
        mark, size = match[0][0], len(match[0])
        return mark + "_" * (size - 2) + mark if mark in "\"'`" else " " * size

    return _QUOTED_OR_COMMENT.sub(blank, text)


def as_written(span: Span) -> str:
    """The text of a span on one line, without its comments."""
    text = _QUOTED_OR_COMMENT.sub(lambda match: match[0] if match[0][0] in "\"'`" else "", span.text)
    return " ".join(filter(None, map(str.strip, text.split("\n"))))


def statement_spans(source: Source) -> Iterator[Span]:
    start = end = depth = 0
    previous = ""  # the last line of a statement that is still open
    for line in re.finditer(r"\S(?:[^\n]*\S)?", blanked(source.text)):
        code = line[0]
        if previous and _starts_afresh(code, previous):
            yield Span(source, start, end)
            previous = ""
        if not previous:
            start, depth = line.start(), 0
        end, previous = line.end(), code
        depth += code.count("(") + code.count("[") - code.count(")") - code.count("]")
        if depth <= 0 and not _ends_in_operator(code[-80:]):
            yield Span(source, start, end)
            previous = ""
    if previous:
        yield Span(source, start, end)


def _ends_in_operator(code: str) -> bool:
    word = _ENDS_IN_WORD.search(code)  # `or` is also a name, as in `param or`
    return bool(_ENDS_IN_OPERATOR.search(code) or (word and word[1] not in _BEFORE_A_NAME))


def _starts_afresh(code: str, previous: str) -> bool:
    """Whether a line cannot be the rest of the one before, which was then left unfinished."""
    return bool(_DECLARATION.match(code) or (_EQUATION.match(code) and previous[-1] not in ",("))
