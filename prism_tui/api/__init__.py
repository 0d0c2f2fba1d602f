"""Running and reading experiments from Python. The commands call this too."""
