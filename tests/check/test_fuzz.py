"""Whatever the text, the result is a model or a diagnostic."""

import random
import re
from collections import defaultdict
from pathlib import Path

from lark import Lark

from hazardlang.check import check, check_report
from hazardlang.diagnostics import ModelError, Source
from hazardlang.ir.node import walk
from hazardlang.syntax.parser import read_grammar

ROUNDS = 600
MODEL = """observe time = T, event = E == 1, where = age > 0
period = cut(t, [1, median(t)])
param a in (0, 1] ~ Beta(1, b) start 0.5
param b > a0
param a0
param r[period] ~ RandomWalk(1, first = Normal(0, 1))
random u[site] ~ Normal(0, b)
linear eta: 1 + factor(arm, ref = "A") * age + spline(log(t), df = 2):x
eta["age"] ~ Normal(0, 1)
f.H(t, k) = t ^ k
h(t) = r[period] * f.h(t, a) * exp(eta + u[site]) + weibull.h(t, 1, shape = b)
report s = S(5, arm = "B") / eta["age"]
"""
WORDS = {
    "NAME": "a b r u s t x H h S F eta period f.H f.h cut spline factor min mean exp ifelse quantile Normal "
    "Uniform RandomWalk weibull.S df knots every ref first time event cause lower inf pi",
    "COLUMN": "`t` `x`",
    "TEXT": '"A" "age" ""',
    "NUMBER": "0 1 2 0.5 1e308",
    "COMPARISON": "< <= > >= == !=",
}
TOKENS = [*" ".join(WORDS.values()).split(), *"()[],=~:+-*/^\"'`#\n\\|!\0\u2212\u201c", "not", "or", "in", ""]


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except ModelError as error:
        assert error.diagnostics and all(d.cause and d.mend for d in error.diagnostics)
        assert "error: " in str(error)
        return None


def is_accepted(text, observe=None):
    model = outcome(check, Source("m.haz", text), observe)
    if model:
        roots = [*(h.expression for h in model.hazards), *model.reports.values(), *model.observe.values()]
        ops = {node.op for node in walk(*(root.node for root in roots))}
        assert not ops & {"invalid", "argument", "factor", "spline"}
    return model is not None


def sentences(seed):
    """A function that derives random text from a rule of the grammar."""
    rng, grammar = random.Random(seed), Lark(read_grammar(), start="statement", parser="lalr", lexer="basic")
    choices = defaultdict(list)
    for rule in grammar.rules:
        choices[rule.origin.name].append([symbol.name for symbol in rule.expansion])

    def derive(symbol, depth=0):
        if symbol in WORDS:
            return rng.choice(WORDS[symbol].split())
        if symbol not in choices:
            return grammar.get_terminal(symbol).pattern.value
        if symbol == "name" and rng.random() < 0.95:
            return derive("NAME")
        options = choices[symbol]
        shortest = min(map(len, options))
        if depth > 30 or (depth and symbol != "atom" and rng.random() < 0.8):
            options = [option for option in options if len(option) == shortest]
        return " ".join(derive(part, depth + 1) for part in rng.choice(options))

    return derive


def mutated(rng, text):
    tokens = re.findall(r'[\w.]+|"[^"]*"| +|[<>=]=|.|\n', text)
    for _ in range(rng.randint(1, 3)):
        at, new = rng.randrange(len(tokens)), rng.choice(rng.choice([TOKENS, tokens]))
        tokens[at] = new if rng.random() < 0.7 else f"{tokens[at]} {new}"
    return "".join(tokens)


def test_statements_from_the_grammar():
    derive = sentences(1)
    heads = ["", "z = ", "report z = ", "param z > ", "linear z: 1 + "]
    lines = (head + derive("atom" if head else "statement") for head in heads * (ROUNDS // 5))
    assert {is_accepted(MODEL + line) for line in lines} == {True, False}


def test_mutations_of_a_valid_model():
    rng = random.Random(2)
    assert {is_accepted(mutated(rng, MODEL)) for _ in range(ROUNDS)} == {True, False}


def test_mutations_of_bad_programs():
    rng, table = random.Random(3), Path(__file__).with_name("bad_programs.txt").read_text(encoding="utf-8")
    programs = re.findall(r"^=== [^\n]*\n(.*?)^---", table, re.MULTILINE | re.DOTALL)
    assert False in {is_accepted(mutated(rng, rng.choice(programs))) for _ in range(ROUNDS)}


def test_options_and_later_reports():
    rng, derive, model = random.Random(4), sentences(4), check(Source("m.haz", MODEL))
    options = ["", " ", "observe", *(mutated(rng, "time = T, event = E") for _ in range(ROUNDS))]
    assert {is_accepted("H(t) = t", option) for option in options} == {True, False}
    reports = ["", "#", *(mutated(rng, derive("expression")) for _ in range(ROUNDS))]
    reports += [derive("expression") for _ in range(ROUNDS)]
    assert {outcome(check_report, model, report) is None for report in reports} == {True, False}
