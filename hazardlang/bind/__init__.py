"""Joining a checked model to data: which rows, what they say, and which parameters that makes."""
