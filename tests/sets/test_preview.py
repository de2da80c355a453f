import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from turbgen import Geometric
from turbgen.cli import main
from turbgen.cli.preview import preview_simulators
from turbgen.cli.simulator_choice import SimulatorChoice
from turbgen.preview import preview_picture

TEXTURE = np.random.default_rng(0).integers(0, 256, (60, 80), dtype=np.uint8)


def preview(*arguments):
    return CliRunner().invoke(main, ["preview", *map(str, arguments)], catch_exceptions=False)


def holds(picture, part):
    row, column = np.unravel_index(
        cv2.matchTemplate(picture, part, cv2.TM_SQDIFF).argmin(),
        np.subtract(picture.shape[:2], part.shape[:2]) + 1,
    )
    return np.array_equal(picture[row : row + part.shape[0], column : column + part.shape[1]], part)


def enlarged(image):
    return image.repeat(4, axis=0).repeat(4, axis=1)


def test_the_details_are_the_simulators_own_pixels():
    simulators = [Geometric(gamma=50), Geometric(gamma=150)]
    picture = preview_picture(TEXTURE, simulators, seed=3, panel_px=256, centre=(0, 0))
    frames = [simulator(TEXTURE, np.random.default_rng(3)).image for simulator in simulators]

    for frame in [TEXTURE, *frames]:
        assert holds(picture, enlarged(frame[:48, :64]))


def test_the_detail_finds_the_one_thing_in_a_frame():
    image = np.zeros((300, 400), np.uint8)
    image[200:220, 290:310] = TEXTURE[:20, :20]

    assert holds(preview_picture(image, [], panel_px=256), enlarged(TEXTURE[:20, :20]))


@pytest.mark.parametrize(
    ("given", "names", "ladder", "expected"),
    [
        ({}, (), False, ["geometric", "zernike", "p2s"]),
        ({}, (), True, ["geometric"] * 4),
        ({"gamma": (10, 20)}, (), False, ["geometric"] * 2),
        ({"gamma": (10,)}, ("all",), False, ["geometric", "zernike", "p2s"]),
        ({"preset": "literal"}, (), False, ["geometric"]),
        ({"d_over_r0": (1, 2)}, (), False, ["zernike", "zernike", "p2s", "p2s"]),
    ],
)
def test_options_choose_the_panels(given, names, ladder, expected):
    simulators = preview_simulators(SimulatorChoice(given), names, ladder)

    assert [simulator.name for simulator in simulators] == expected


def test_with_no_arguments_it_pictures_a_demo_scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert preview().stdout == "preview.png\n"
    assert cv2.imread("preview.png").shape[1] // 640 == 4


@pytest.mark.parametrize(
    "image",
    [
        TEXTURE.astype(np.uint16) + 7000,
        np.dstack([TEXTURE, TEXTURE[::-1], TEXTURE, TEXTURE]),
        TEXTURE.reshape(-1, 3),
        TEXTURE.reshape(1, -1),
    ],
    ids=["radiometric", "colour and alpha", "tall", "one row"],
)
def test_a_users_frame_shows_a_full_range_of_greys(tmp_path, image):
    cv2.imwrite(str(tmp_path / "in.png"), image)
    result = preview(tmp_path / "in.png", "--sim", "geometric", "-o", tmp_path / "a/out.png")
    below_captions = cv2.imread(str(tmp_path / "a/out.png"))[48:, :640]

    assert result.exit_code == 0
    assert len(np.unique(below_captions)) > 100


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["gone.png"], "gone.png: missing"),
        (["in.png", "-o", "./in.png"], "would overwrite"),
        (["in.png", "--ladder", "-o", "out.pdf"], ".png or .jpg"),
        (["in.png", "--ladder", "--centre", 80, 0], "outside the 80x60 frame"),
        (["in.png", "--ladder", "--sim", "p2s"], "--d-over-r0"),
        (["in.png", "--sim", "p2s", "--gamma", 5], "--gamma would have no effect"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(tmp_path, monkeypatch, arguments, named):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("in.png", TEXTURE)
    result = preview(*arguments)

    assert result.exit_code == 1
    assert named in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.png"]
    assert np.array_equal(cv2.imread("in.png", 0), TEXTURE)
