"""Accuracy against tokens, replayed from stored samples and iterations with no model call."""
