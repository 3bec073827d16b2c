"""A model's equations in MathML, which browsers typeset with no script."""

from __future__ import annotations

from html import escape

from hazardlang.check.model import CheckedModel
from hazardlang.present.typeset import Notation, equations

_ENTITIES = {"*": "&lowast;", "~": "&sim;", "and": "&and;", "or": "&or;", "<": "&lt;", ">": "&gt;"}
_TWO = "<mrow>{}</mrow><mrow>{}</mrow>"


def _sign(sign: str) -> str:
    style = ' stretchy="false"' if sign in "()[]" else ""
    style += ' lspace="0" rspace="0"' if sign in "()[]:" else ""
    return f"<mo{style}>{_ENTITIES.get(sign, sign)}</mo>"


_MATHML = Notation(
    forms={
        "number": "<mn>{}</mn>",
        "word": '<mi mathvariant="normal">{}</mi>',
        "text": "<mtext>{}</mtext>",
        "group": "<mrow>{}</mrow>",
        "sub": f"<msub>{_TWO}</msub>",
        "power": f"<msup>{_TWO}</msup>",
        "fraction": f"<mfrac>{_TWO}</mfrac>",
        "sqrt": "<msqrt>{}</msqrt>",
        "abs": "<mrow><mo>|</mo>{}<mo>|</mo></mrow>",
        "brackets": f"<mrow>{_sign('(')}<mrow>{{}}</mrow>{_sign(')')}</mrow>",
        "tall": "<mrow><mo>(</mo><mrow>{}</mrow><mo>)</mo></mrow>",
        "applied": "<mrow>{}{}</mrow>",
        "cases": '<mrow class="cases"><mo>{{</mo><mtable displaystyle="true">'
        "<mtr><mtd>{}</mtd><mtd><mtext>if&nbsp;</mtext>{}</mtd></mtr>"
        "<mtr><mtd>{}</mtd><mtd><mtext>otherwise</mtext></mtd></mtr></mtable></mrow>",
        "indicator": f"<mrow><mn>\U0001d7cf</mn>{_sign('[')}{{}}{_sign(']')}</mrow>",
        "coefficients": "<mi>\U0001d737</mi>",
        "transposed": f'<msubsup>{_TWO}<mi mathvariant="normal">T</mi></msubsup>',
        "reals": "<mi>\u211d</mi>",
        "infinity": "<mi>∞</mi>",
        "space": '<mspace width="1em"></mspace>',
    },
    escape=escape,
    sign=_sign,
    letter=lambda letter: (
        f'<mi mathvariant="normal">{letter}</mi>' if "\u0391" <= letter <= "Ω" else f"<mi>{letter}</mi>"
    ),
)


def to_mathml(model: CheckedModel, with_priors: bool) -> str:
    """A table of equations, lined up on their relations."""
    cell = '<td><math displaystyle="true">{}</math></td>'
    rows = [
        f"<tr>{cell.format(left)}{cell.format('<mi></mi>' + right)}</tr>"
        for left, right in equations(model, _MATHML, with_priors)
    ]
    return '<table class="equations">\n' + "\n".join(rows) + "\n</table>"
