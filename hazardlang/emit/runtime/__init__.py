"""What an emitted module needs at run time. Definitions are copied from here into it, as they are used."""
