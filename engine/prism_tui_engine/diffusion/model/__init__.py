"""Masked diffusion models and their scorers, in torch."""
