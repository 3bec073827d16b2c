"""The likelihood and the special functions, for autograd to differentiate."""
