"""`python -m synground`."""

from synground.cli import main

main()
