"""Judging a step against float64."""
