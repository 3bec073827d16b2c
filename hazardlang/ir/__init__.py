"""The intermediate representation: an expression graph and its algebra. It knows no target."""
