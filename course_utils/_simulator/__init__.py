"""CUDA on a CPU. include/ is what a cell sees, and runtime/ is what runs it."""
