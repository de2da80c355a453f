import numpy as np
import pytest
from calibration_clips import SIDE, recorded, shift_fields, texture, warped
from scipy import ndimage

from turbgen.calibration.flow import WINDOW_PX
from turbgen.calibration.statistics import LocalMotion
from turbgen.calibration.tracks import track
from turbgen.errors import TurbgenError

COUNT = 32


@pytest.fixture(scope="module")
def fields():
    return shift_fields(COUNT)


@pytest.fixture(scope="module")
def frames(fields):
    return warped(texture(), fields)


def error_px(tracks, fields):
    """RMS, of the local motion at the trusted points. A point's centre is at pixel 1.5."""
    window = ndimage.gaussian_filter(fields, (0, 0, WINDOW_PX, WINDOW_PX))
    truth = (window[..., 1::8, 1::8] + window[..., 2::8, 2::8]) / 2
    return LocalMotion.of(tracks.shift_px - truth, tracks.valid).figures().motion_px


def test_a_known_field_of_one_pixel_is_followed(frames, fields):
    tracks = track(recorded(frames))

    assert error_px(tracks, fields) < 0.15
    assert tracks.valid.sum() > 0.95 * COUNT * tracks.points.sum()


def test_a_repeated_texture_does_not_slip(fields):
    rows, columns = np.indices((SIDE, SIDE))
    bricks = 25 * (np.sin(2 * np.pi * rows / 8) + np.sin(2 * np.pi * columns / 7))

    tracks = track(recorded(warped(bricks + 64 + texture() / 2, fields)))

    assert error_px(tracks, fields) < 0.2


def test_stripes_show_only_the_motion_across_them(fields):
    stripes = np.tile(texture()[:, :1], (1, SIDE))
    stripes[:, :24] = texture()[:, :24]

    tracks = track(recorded(warped(stripes, fields)))

    assert tracks.points[0, :, 5:].mean() > 0.3
    assert not tracks.points[1, :, 5:].any()
    assert error_px(tracks, fields) < 0.2


def test_drift_shake_and_a_changing_tone_curve_are_not_turbulence(fields):
    rng = np.random.default_rng(1)
    path = np.linspace([-4, 3], [4, -3], COUNT) + rng.normal(0, 0.7, (COUNT, 2))
    frames = warped(texture(), fields + path[..., None, None]).clip(0)
    toned = 255 * (frames / 255) ** np.linspace(0.7, 1.3, COUNT)[:, None, None]

    assert error_px(track(recorded(toned)), fields) < 0.2


def test_a_passing_object_is_left_out(frames, fields):
    frames = frames.copy()
    for number, frame in enumerate(frames):
        frame[60:84, 4 * number : 4 * number + 24] = 1.2 * texture(5)[:24, :24]

    tracks = track(recorded(frames))

    assert not tracks.valid[16, :, 8:10, 8:11].any()
    assert error_px(tracks, fields) < 0.17


@pytest.mark.parametrize("drift_px", [0, 3])
def test_an_overlay_is_left_out(drift_px):
    fields = shift_fields(COUNT, side=208)
    frames = warped(
        texture(side=208), fields + np.linspace(-drift_px, drift_px, COUNT)[:, None, None, None]
    )
    frames[:, 30:50, 20:140] = 255 * (texture(7)[:20, :120] > 128)
    frames[:, 110] = 255

    tracks = track(recorded(frames))

    assert not tracks.points[:, 4:7, 3:17].any()
    assert error_px(tracks, fields) < 0.17


def test_flat_sky_gives_the_noise_and_no_points(fields):
    scene = texture()
    scene[:70] = 200

    tracks = track(recorded(warped(scene, fields), noise_grey=3))

    assert not tracks.points[:, :7].any()
    assert error_px(tracks, fields) < 0.17
    assert tracks.noise.grey == pytest.approx(3, rel=0.05)
    assert not tracks.noise.is_limit


def test_a_black_frame_is_left_out(frames, fields):
    frames = frames.copy()
    frames[10] = 0

    tracks = track(recorded(frames))

    assert np.flatnonzero(~tracks.valid.any(axis=(1, 2, 3))).tolist() == [10]
    assert error_px(tracks, fields) < 0.15


@pytest.mark.parametrize("step_px", [1, 12])
def test_a_pan_is_refused(step_px):
    scene = texture(side=SIDE + COUNT * step_px)

    with pytest.raises(TurbgenError, match="pans"):
        track(recorded([scene[:SIDE, n * step_px :][:, :SIDE] for n in range(COUNT)]))


def test_a_cut_is_refused():
    with pytest.raises(TurbgenError, match="a cut"):
        track(recorded([texture(number // 20) for number in range(COUNT)]))


@pytest.mark.parametrize("noise_grey", [0, 3])
def test_a_blank_clip_is_refused(noise_grey):
    with pytest.raises(TurbgenError, match="too little"):
        track(recorded(np.full((COUNT, SIDE, SIDE), 100), noise_grey))
