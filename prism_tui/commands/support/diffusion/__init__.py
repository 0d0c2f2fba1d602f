"""What the diffusion commands do: training scorers, and the small study."""
