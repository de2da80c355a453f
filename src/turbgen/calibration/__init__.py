"""Measures turbulence in footage from a fixed camera, and fits a simulator to it."""
