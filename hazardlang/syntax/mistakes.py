"""Syntax errors in plain words, with the habits that people bring from R, Python and Stan."""

from __future__ import annotations

import re
import unicodedata

from lark import UnexpectedInput, UnexpectedToken

from hazardlang.diagnostics import Diagnostic, Span, nearest
from hazardlang.syntax.lines import as_written, blanked

_KEYWORDS = ("observe", "param", "random", "linear", "report")
_FORMS = {
    "observe": "observe time = days, event = status == 2",
    "param": "param rho > 0 ~ Gamma(2, 1) start 1.5",
    "random": "random u[site] ~ Normal(0, sigma)",
    "linear": "linear eta: 1 + age + arm",
    "report": "report five_year = S(5)",
}
_USUAL = "give the expression a name, as in `H(t) = rate * t`"
_LOOKALIKES = {
    "\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb": '"',
    "\u2212\u2013\u2014\u2010\u2011": "-",
    "\u00d7\u00b7\u22c5\u2217": "*",
    "\u00f7\u2215": "/",
    "\u2264": "<=",
    "\u2265": ">=",
    "\u2260": "!=",
    "\u223c\u02dc": "~",
    "\u221e": "inf",
    "\u221a": "sqrt(x)",
}

# Each habit is a pattern for the start of the statement, one for the text from the mistake on,
# the cause and the mend. The first that fits is used.
_HABITS = [
    ("", r"<-", "`<-` does not define a name", "write `=`"),
    ("", r":=", "`:=` does not define a name", "write `=`"),
    ("", r"&&?", "`{}` is not an operator", "write `and`"),
    (
        r"linear\b",
        r"\|",
        "a linear predictor has no `|` terms",
        "declare `random u[site] ~ Normal(0, sigma)`, and add `u[site]` in the hazard",
    ),
    ("", r"\|\|?", "`{}` is not an operator", "write `or`"),
    ("", r"!(?!=)", "`!` is not an operator", "write `not`"),
    ("", r"%in%|in\b(?=\s*(c?\(|\[))", "`{}` is not an operator", 'write `x == "a" or x == "b"`'),
    ("", r"if\b|\?", "`{}` does not choose between values", "write `ifelse(test, yes, no)`"),
    ("", r";", "`;` does not end a statement", "put each statement on a line of its own"),
    ("", r"\\", "`\\` does not continue a line", "break the line after an operator or a comma"),
    ("", r"\$", "`$` does not pick a column", "write the column's name alone"),
    ("", r"[{}]", "curly brackets have no meaning here", "group with round brackets"),
    (r"(//|/\*|%|--)", r"//|/\*|%|--", "`{}` does not start a comment", "write `#`"),
    ("", r"\"(?![^\n]*\")|'(?![^\n]*')", "this quote is never closed", "close it on the same line"),
    ("", r"`(?![^`\n]+`)", "this backtick has no partner", "put one on each side of the column's name"),
    (
        r"[-+*/^~]",
        r"\A[-+*/^~]",
        "a statement cannot start with `{}`",
        "to continue a statement, put the operator at the end of the line before",
    ),
    (r"linear\s+[\w.]+\s*[=~]", r"[=~]", "a linear predictor's name is followed by `:`", "{form}"),
    (
        r"linear\b",
        r"-\s*1(?![\w.])",
        "`- 1` does not remove the intercept",
        "start the terms with `0` for no intercept, or `1` for one",
    ),
    (
        r"linear\b",
        r"\*\*|[-/^]|[<>]=?|[=!]=",
        "`{}` cannot join terms",
        "put arithmetic and comparisons in brackets, as in `(age / 10)` or `(age ^ 2)`",
    ),
    (r"linear\b", r"\.(?!\w)", "`.` does not stand for the other columns", "list the terms"),
    (
        r"param\s+[-\d.]|param\s.*\band\b|param\s+[\w.]+\s*[<>][^~]*,\s*[\w.]+\s*[<>]",
        r"\S+",
        "bounds are not written this way",
        "put the name first and the range after it, as in `param p in (0, 1)`",
    ),
    (r"param\s+[\w.]+\s*,", r"[\w.]+", "`param` declares one name", "give each its own `param` line"),
    (
        r"param\s+[^=~]*=(?!=)",
        r"=(?![=<>])",
        "a parameter is estimated, so it has no `=`",
        "write `start 1.5` for a starting value, or leave out `param` to fix the value",
    ),
    (r"observe\s*[(:]", r"", "`observe` is followed directly by its roles", "{form}"),
]


def explain(error: UnexpectedInput, statement: Span, start: str) -> Diagnostic:
    """The diagnostic for text that the grammar's rule `start` does not match."""
    code = blanked(statement.text)
    token = error.token if isinstance(error, UnexpectedToken) else None
    ended = token is not None and token.type == "$END"
    at = len(code.rstrip()) if ended else (error.pos_in_stream or 0) - statement.start
    first = re.match(r"\w*", code.lstrip())
    keyword = "observe" if start == "roles" else first[0] if first else ""
    form = f"the form is `{_FORMS[keyword]}`" if keyword in _FORMS else ""

    def mistake(cause: str, mend: str, begin: int = at, size: int = len(token or " ")) -> Diagnostic:
        begin += statement.start
        return Diagnostic(cause, mend, Span(statement.source, begin, begin + size))

    if token is None and not (code[at].isascii() and code[at].isprintable()):
        return mistake(*_stray(code[at]))
    if start == "statement" and re.match(r"[\w.]+\s*(\([^~=]*\)\s*)?~", code):
        return misplaced_tilde(statement)
    for opening, here, cause, mend in _HABITS:
        if (found := re.compile(here).match(code, at)) and re.match(opening, code):
            cause, mend = cause.replace("{}", found[0]), mend.replace("{form}", form)
            return mistake(cause, mend, size=len(found[0]))
    if token is None:
        return mistake(*_stray(code[at]))

    before, unclosed = code[:at].rstrip(), _unclosed(code[:at])
    if ended and unclosed:
        return mistake(f"this `{code[unclosed[-1]]}` is never closed", "close it", unclosed[-1], 1)
    if ended:
        last = max(at - 1, 0)
        if re.search(r"([-+*/^=<>~:,]|\b(and|or|not))$", before[-4:]):
            return mistake("the line ends where more was expected", "finish it, or remove the end", last, 1)
        mend = form or (_USUAL if start == "statement" else "write an expression, such as `S(5)`")
        return mistake(f"this {'statement' if start == 'statement' else 'text'} is incomplete", mend, 0, at)
    if token in (")", "]"):
        if not unclosed:
            return mistake(f"this `{token}` closes nothing", "remove it, or add the opening bracket")
        if code[unclosed[-1]] + token in ("(]", "[)") and not re.search(r"\bin\b", before):
            return mistake(f"`{token}` does not close `{code[unclosed[-1]]}`", "make the brackets match")
    if token == "=" and (start != "statement" or "=" in before or unclosed):
        return mistake("`=` does not compare", "write `==`; the other comparisons are `!= < <= > >=`")
    if token == ":" and keyword != "linear" and before == keyword:
        return mistake("a statement cannot start this way", f"write `linear {before}: 1 + ...` for terms")
    if token == "not" and keyword not in _FORMS:
        return mistake("`not` cannot come here", "put it in brackets with its test: `(not x)`")
    is_operand = token.type in ("NAME", "NUMBER", "COLUMN", "TEXT", "LPAR") or token in (*_KEYWORDS, "start")
    if is_operand and re.match(r"[\w.)\]\"'`]", before[-1:]):
        if start == "statement" and before == keyword and not form:
            meant = nearest(keyword, _KEYWORDS)
            mend = f"did you mean `{meant}`?" if meant else f"the keywords are {', '.join(_KEYWORDS)}"
            return mistake(f"`{keyword}` does not start a statement", mend, 0, len(keyword))
        if before != keyword or not form:
            return mistake(f"something is missing before `{token}`", _missing(keyword, code[at:], before))
    if start == "statement" and not form and not re.search("[=~]", code):
        return mistake("this statement defines nothing", _USUAL, 0, len(code))
    return mistake(f"`{token}` was not expected here", form or "check for a missing value or bracket")


def misplaced_tilde(statement: Span) -> Diagnostic:
    """For `eta ~ age`, as in R, and `shape ~ Gamma(2, 1)`, as in Stan."""
    at = blanked(statement.text).index("~")
    left = statement.text[:at].strip()
    right = as_written(Span(statement.source, statement.start + at + 1, statement.end))
    is_name = re.fullmatch(r"[^\W\d][\w.]*", left)
    if is_name and re.match(r"[A-Z]\w+\(|(normal|gamma|beta|cauchy|exponential|lognormal|uniform)\(", right):
        cause = "a prior goes on the line that declares its parameter"
        return Diagnostic(cause, f"write `param {left} ~ {right}`", statement)
    terms = right if re.match(r"[01](?![\w.])", right) else f"1 + {right}"
    mend = f"write `linear {left if is_name else 'eta'}: {terms}`"
    if left.startswith("Surv"):
        mend += ", and name the outcome with `observe time = ..., event = ...`"
    return Diagnostic("`~` gives a prior, not a formula", mend, statement)


def _missing(keyword: str, rest: str, before: str) -> str:
    if keyword == "observe" and re.match(r"\w+\s*=(?!=)", rest):
        return "put a comma between roles"
    if keyword in ("param", "random", "report") and not re.search(r"[<>=(]", before):
        return f"the form is `{_FORMS[keyword]}`"
    if keyword == "linear" and ":" not in before:
        return f"the form is `{_FORMS[keyword]}`"
    if keyword == "param" and re.match(r"[A-Z]\w+\(", rest):
        return "put `~` before a prior"
    if re.match(r"\(", rest):
        return "write `*` to multiply, as in `2 * (t + 1)`"
    join = "join terms with `+`" if keyword == "linear" else "write `*` to multiply, as in `2 * t`"
    return f"{join}; a column whose name has spaces or starts with a digit goes in backticks"


def _stray(character: str) -> tuple[str, str]:
    plain = unicodedata.normalize("NFKC", character)
    meant = next((sign for group, sign in _LOOKALIKES.items() if character in group), None)
    meant = meant or (plain if plain != character and plain.isascii() and plain.strip() else None)
    shown = f"`{character}`" if character.isprintable() else f"the character U+{ord(character):04X}"
    if not character.isascii() and (name := unicodedata.name(character, "")):
        shown += f" ({name.lower()})"
    mend = f"type `{meant}` instead" if meant else "remove it, or put a column's name in backticks"
    return f"{shown} is not part of the language", mend


def _unclosed(code: str) -> list[int]:
    opened = []
    for bracket in re.finditer(r"[][()]", code):
        if bracket[0] in "([":
            opened.append(bracket.start())
        elif opened:
            opened.pop()
    return opened
