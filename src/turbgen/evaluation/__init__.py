"""Scores of detections against a set, and their intervals."""
