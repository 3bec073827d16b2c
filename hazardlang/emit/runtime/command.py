"""The command line of an emitted module."""

from __future__ import annotations

import argparse
import sys

from hazardlang.emit.runtime.table import Formula


def main(run: Formula) -> None:
    """Exits with 1 if the data is invalid, and with 3 if no answer can be trusted."""
    parser = argparse.ArgumentParser(description="Fit the model to a CSV file.")
    parser.add_argument("data", help="a CSV file with a header line")
    parser.add_argument("--drop-missing", action="store_true", help="leave out rows with a missing value")
    options = parser.parse_args()
    try:
        print(run(options.data, options.drop_missing))
    except (OSError, ValueError, ArithmeticError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(3 if isinstance(error, ArithmeticError) else 1)
