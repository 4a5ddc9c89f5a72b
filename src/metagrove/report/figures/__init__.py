"""Figures, on matplotlib. Each module lays out pages, which `saving` turns into files."""
