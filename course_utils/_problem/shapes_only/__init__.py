"""Runs PyTorch code of any size in little memory, and lists the operators that it calls.

Every tensor is on the "meta" device, where it has a shape and no values. If the code asks for a
value, the calls so far that made small tensors are replayed on the CPU. A large one's is made up.
"""
