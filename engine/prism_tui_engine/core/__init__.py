"""What a method works with: particles, calls, the Search, and the arithmetic of scores, weights and votes."""
