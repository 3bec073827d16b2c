"""A model's equations in LaTeX. They need only the amsmath package."""

from __future__ import annotations

import re

from hazardlang.check.model import CheckedModel
from hazardlang.present.typeset import GREEK, Notation, equations

_COMMANDS = {letter: f"\\{name} " for name, letter in GREEK.items()}
_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "#$%&_{}"},
        **{letter: f"\\ensuremath{{{command.strip()}}}" for letter, command in _COMMANDS.items()},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_SIGNS = {
    "−": " - ",
    "⋅": r" \cdot ",
    "×": r" \times ",
    "*": r" \ast ",
    "≠": r" \neq ",
    "≤": r" \leq ",
    "≥": r" \geq ",
    "∈": r" \in ",
    "~": r" \sim ",
    "and": r" \land ",
    "or": r" \lor ",
    "¬": r"\lnot ",
    ",": ", ",
    ":": "{:}",
    **{bracket: bracket for bracket in "()[]"},
}
_LATEX = Notation(
    forms={
        "number": "{}",
        "word": r"\text{{{}}}",
        "text": r"\text{{{}}}",
        "group": "{{{}}}",
        "sub": "{}_{{{}}}",
        "power": "{}^{{{}}}",
        "fraction": r"\frac{{{}}}{{{}}}",
        "sqrt": r"\sqrt{{{}}}",
        "abs": r"\left|{}\right|",
        "brackets": "({})",
        "tall": r"\left({}\right)",
        "applied": "{}{}",
        "cases": r"\begin{{cases}} {} & \text{{if }} {} \\ {} & \text{{otherwise}} \end{{cases}}",
        "indicator": r"\mathbf{{1}}[{}]",
        "coefficients": r"\boldsymbol{{\beta}}",
        "transposed": r"{}_{{{}}}^{{\top}}",
        "reals": r"\mathbf{{R}}",
        "infinity": r"\infty ",
        "space": r"\quad ",
    },
    escape=lambda text: text.translate(_ESCAPES),
    sign=lambda sign: _SIGNS.get(sign, f" {sign} "),
    letter=lambda letter: _COMMANDS.get(letter, letter),
    is_atom=re.compile(r"\w|\\\w+ |\\\w+\{[^{}]*\}").fullmatch,
)


def to_latex(model: CheckedModel) -> str:
    """An `align*` environment, with a line for each statement."""
    rows = [" ".join(f"{left} &{right.strip()}".split()) for left, right in equations(model, _LATEX)]
    body = re.sub(r"(\\[A-Za-z]+) (?=[]_^,)}])", r"\1", " \\\\\n  ".join(rows))
    return f"\\begin{{align*}}\n  {body}\n\\end{{align*}}\n"
