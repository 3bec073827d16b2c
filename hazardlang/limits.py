"""The stated limits. Each is far above real use, and docs/limits.md lists them all."""

MODEL_CHARACTERS = 200_000
STATEMENTS = 2_000
NESTING = 100  # operations and brackets inside one another, in one statement as written
DEPTH = 500  # the longest chain of operations, once definitions and functions are written out
EXPRESSION_SIZE = 100_000  # operations in one expression, likewise written out
EXPANSION = 300_000  # operations copied from definitions and functions, over the whole model
ALGEBRA = 4_000_000  # steps in simplifying or differentiating one formula
TERMS = 2_000  # in one linear predictor, with `a * b` multiplied out
INTERACTION = 20  # operands in one term
SPLINE_DF = 100
PARAMETERS = 5_000
DRAWN_VALUES = 150_000_000  # draws times parameters and random effects
MISTAKES = 100  # checking stops after this many
