"""Widgets and pictures."""
