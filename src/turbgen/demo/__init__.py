"""Synthetic thermal street scenes, so that everything runs with no download."""
