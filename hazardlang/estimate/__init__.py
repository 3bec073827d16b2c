"""Finding a maximum of the likelihood, and showing that it is one."""
