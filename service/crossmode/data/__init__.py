"""Labelled tables: reading them, picking their columns and joining their rows."""
