"""What the detectors that mmdet trains have in common."""
