"""How long a step would take on an H100, and why, from a sample of its blocks."""
