"""From CUDA text to a shared library in the cache."""
