"""Presets, the SavedModel, and the Captioner that loads it."""
