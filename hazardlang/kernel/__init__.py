"""Evaluates an expression over rows, with its exact derivatives.

Parameters reach a row through a few slots, such as a linear predictor. The expression is
differentiated symbolically by its slots, and the gradient and Hessian follow as X'g and X'WX.
"""
