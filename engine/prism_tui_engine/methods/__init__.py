"""PRISM, its baselines, and the ways to make a population and to pick an answer from one."""
