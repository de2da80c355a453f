"""Training and prediction with ultralytics, which is AGPL-3.0."""
