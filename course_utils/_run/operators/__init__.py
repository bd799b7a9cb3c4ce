"""A user's torch.ops, from C++ or from Python: it is their CUDA kernels that the course runs."""
