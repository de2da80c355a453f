"""Boxes, masks, keypoints and tracks, and how they move with the content."""
