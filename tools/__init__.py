"""For people who edit the course."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
