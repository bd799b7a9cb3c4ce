"""Calling what was built, in a worker process that is free to crash."""
