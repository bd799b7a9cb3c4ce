"""The lessons as files: their steps, and copies of them for learners."""
