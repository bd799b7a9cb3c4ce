"""The course on Google Colab, which has only the notebook, and packages that must not change."""
