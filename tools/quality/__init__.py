"""Measures how good the presets' captions and names are."""
