import cv2
import numpy as np
import pytest

from turbgen.sets.render.png import encode_png


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1), (9, 1), (300, 401), (5, 7, 3), (1, 1, 3), (5, 7, 4)])
def test_libpng_reads_back_every_pixel(shape, dtype):
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    decoded = cv2.imdecode(np.frombuffer(encode_png(image[::-1]), np.uint8), cv2.IMREAD_UNCHANGED)

    assert decoded.dtype == dtype
    assert np.array_equal(decoded, image[::-1])


def test_a_noisy_frame_is_no_larger_than_opencvs():
    noise = np.random.default_rng(0).normal(0, 3, (256, 320))
    image = (noise + np.linspace(60, 180, 320)).astype(np.uint8)

    assert len(encode_png(image)) <= len(cv2.imencode(".png", image)[1])
