"""The Bayesian target: a model as PyMC sees it, and draws from its posterior."""
