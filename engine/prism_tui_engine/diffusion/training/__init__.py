"""Training scorers, and the tiny denoiser of the study."""
