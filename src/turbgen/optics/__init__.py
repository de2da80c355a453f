"""Turbulence optics as pure functions on arrays.

Arrays and shifts are (row, column). Borders are mirrored about the frame's edge, so that the
edge pixel repeats. Zernike modes follow Noll's order, and phase is in radians.
"""
