"""Frames without labels. ``video`` reads a video file; ``reader`` that, an image or a folder."""
