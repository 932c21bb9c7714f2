"""Runs the command line as ``python -m fewface``."""

from fewface.cli import main

if __name__ == "__main__":
    main(prog_name="fewface")
