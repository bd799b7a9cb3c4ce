"""Python files that users bring: problems, and solutions in KernelBench's style."""
