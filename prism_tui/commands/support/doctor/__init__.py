"""Checks of a set-up, made before hours are spent on it."""
