import pytest
from lark import Lark
from lark.exceptions import GrammarError
from lark.lexer import Lexer

from hazardlang.diagnostics import Source
from hazardlang.syntax import tree
from hazardlang.syntax.parser import parse, parse_expression, read_grammar


class NoLexer(Lexer):
    """Strict mode needs a further package to check a lexer, and none to check the rules."""

    def __init__(self, configuration):
        pass

    def lex(self, text):
        return iter(())


def build_strictly(grammar):
    return Lark(
        grammar, start=["statement", "expression", "roles"], parser="lalr", lexer=NoLexer, strict=True
    )


def test_the_grammar_has_no_conflicts():
    build_strictly(read_grammar())
    with pytest.raises(GrammarError, match="Shift/Reduce"):
        build_strictly(read_grammar() + '\n%extend atom: atom "@" atom\n')


def bracketed(expr):
    match expr:
        case tree.Chain():
            text = bracketed(expr.operands[0])
            for operator, operand in zip(expr.operators, expr.operands[1:], strict=True):
                text = f"({text} {operator} {bracketed(operand)})"
            return text
        case tree.Unary():
            return f"({expr.operator} {bracketed(expr.operand)})"
    return expr.span.text


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("a - b - c", "((a - b) - c)"),
        ("a / b * c", "((a / b) * c)"),
        ("a + b * c", "(a + (b * c))"),
        ("-a ^ 2", "(- (a ^ 2))"),
        ("-2 ** 2", "(- (2 ^ 2))"),
        ("a ^ b ** c", "(a ^ (b ^ c))"),
        ("a ^ -b * c", "((a ^ (- b)) * c)"),
        ("not a == b and c or d", "(((not (a == b)) and c) or d)"),
        ("a<-1", "(a < (- 1))"),
        ("1e-3 + .5 + 2.", "((1e-3 + .5) + 2.)"),
        ("order or android and note", "(order or (android and note))"),
        ("or or start * in", "(or or (start * in))"),
        ("λ * ph.ecog / `a # b` + उम्र", "(((λ * ph.ecog) / `a # b`) + उम्र)"),
    ],
)
def test_precedence_and_names(text, reading):
    assert bracketed(parse_expression(Source("m", text))) == reading


@pytest.mark.parametrize(
    "statements",
    [
        ["a = 1 +  # more\n\n  2", "b = 2"],
        ["a = f(\n  x,\n  y = 2,\n)", "b = 2"],
        ["observe time = a,\n  event = b", "c = 2"],
        ["param p in (0, 1]", "param q in [0, 1)", "b = 2"],
        ["a = x and\n  y", "param or", "report r = or"],
        ['a = x == "(#"', "b = `)` + 1"],
        ["linear eta:\n  1 + a ~\n  Normal(0, 1)", "H(t) =\n  t"],
        ["param = 1", "report = param", "param start > start start 1", "linear linear: 1 + random"],
    ],
)
def test_where_statements_end(statements):
    parsed, broken = parse(Source("m", "# title\n" + "  # note\n".join(statements)))
    assert not broken
    assert [statement.span.text for statement in parsed] == statements
