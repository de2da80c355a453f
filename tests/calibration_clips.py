"""Small clips whose motion is known, made without the simulators."""

import numpy as np
from scipy import ndimage

SIDE = 160


def texture(seed=0, side=SIDE):
    noise = np.random.default_rng(seed).standard_normal((2, side, side))
    fine, coarse = (ndimage.gaussian_filter(n, s) * s for n, s in zip(noise, (1.5, 6), strict=True))
    return (128 + 70 * fine + 50 * coarse).astype(np.float32)


def shift_fields(count=32, rms_px=1.0, sigma_px=12, kept=0.5, seed=0, side=SIDE):
    """(count, 2, side, side). Each frame's correlates with the last one's by ``kept``."""
    rng = np.random.default_rng(seed)
    frequency = np.fft.fftfreq(side)
    gain = np.exp(-2 * (np.pi * sigma_px) ** 2 * (frequency[:, None] ** 2 + frequency**2))
    white = rng.standard_normal((count, 2, side, side))
    for number in range(1, count):
        white[number] = kept * white[number - 1] + np.sqrt(1 - kept**2) * white[number]
    fields = np.fft.irfft2(np.fft.rfft2(white) * gain[:, : side // 2 + 1])
    return (fields * rms_px / np.sqrt(np.mean(gain**2))).astype(np.float32)


def warped(scene, fields):
    places = np.indices(scene.shape)
    return np.array([ndimage.map_coordinates(scene, places - f, mode="mirror") for f in fields])


def recorded(frames, noise_grey=2.0):
    noise = noise_grey * np.random.default_rng(99).standard_normal(np.shape(frames))
    return list(np.rint(frames + noise).clip(0, 255).astype(np.uint8))
