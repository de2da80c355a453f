"""A procedural street, and the labelled frames of a drive along it."""

from dataclasses import dataclass, replace
from random import Random

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from turbgen.demo.canvas import (
    HEIGHT_PX,
    SCENERY,
    WIDTH_PX,
    Canvas,
    Greys,
    coverage,
    smooth_noise,
    white_noise,
)
from turbgen.demo.objects import FOCAL_PX, Camera, Car, Person, Post, Thing, Tree

_LANE_M = 3.3
_BLOCK_M = 14.0
_STEP_M = 6.0  # How far the camera drives between frames.
_SIGHT_M = 110.0


@dataclass(frozen=True)
class Scene:
    """One 8-bit frame, and (label, [x, y, width, height]) around what shows of each object."""

    image: NDArray[np.uint8]
    boxes: list[tuple[str, list[int]]]
    identities: list[float]
    """For each box, a number that its object has in every frame."""


class Street:
    """The street of one video. The same ``name`` gives the same pixels on every machine."""

    def __init__(self, name: str) -> None:
        # Python promises to keep the stream of random(), on which uniform() rests, and no other.
        pick = Random(name).uniform
        self.name = name
        self.kerb_m = _LANE_M * int(pick(1, 3)) + 2.2
        self.wall_m = self.kerb_m + pick(3.5, 8)
        self.camera = Camera(_LANE_M / 2, pick(1.6, 2.1), 0, (pick(230, 410), pick(225, 280)))
        self.road_grey, self.sky_grey = pick(95, 140), pick(5, 45)
        self.crowding, self.greenery = pick(0.3, 1), pick(0.1, 0.8)
        self.blocks = white_noise(int(pick(0, 1e9)), (4, 64))
        self.tops_m = 3.2 * np.floor(3 + 2 * self.blocks[3]) + 0.7

    def frame(self, index: int) -> Scene:
        pick = Random(f"{self.name} frame {index}").uniform
        column, row = self.camera.vanishing
        vanishing = (column + pick(-25, 25), row + pick(-5, 5))
        camera = replace(self.camera, z_m=index * _STEP_M, vanishing=vanishing)
        canvas = self._backdrop(camera)
        things = sorted(self._things(camera, index), key=lambda thing: -thing.z_m)
        whole_px = []
        for number, thing in enumerate(things):
            canvas.owner = number if thing.label else SCENERY
            canvas.clarity = 1 / (1 + (thing.z_m - camera.z_m) / 400)
            thing.draw(canvas, camera)
            whole_px.append(canvas.shown_px(number) if thing.label else 0)

        boxes, identities = [], []
        for number, window in enumerate(ndimage.find_objects(canvas.owners + 1)):
            if window is None or canvas.shown_px(number) < max(0.2 * whole_px[number], 20):
                continue
            rows, columns = window
            box = [columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start]
            boxes.append((str(things[number].label), box))
            identities.append(things[number].looks)
        return Scene(_photograph(canvas.greys, int(pick(0, 1e9))), boxes, identities)

    def _things(self, camera: Camera, index: int) -> list[Thing]:
        """What is in sight. Each 7 m of each row is seeded apart, so the street has no end."""
        things: list[Thing] = []

        def row(kind: type[Thing], x_m: float, share: float, way: int, speed_m: float) -> None:
            travelled_m = way * speed_m * index
            first = int((camera.z_m - travelled_m) // 7)
            for place in range(first, first + int(_SIGHT_M / 7)):
                pick = Random(f"{self.name} {kind.__name__} {x_m:.2f} {way} {place}").uniform
                if pick(0, 1) > share:
                    continue
                spread_m = 1.0 if kind is Person else 0.25
                z_m = 7 * place + pick(0, 7 if kind is Person else 1.5) + travelled_m
                x_here_m = x_m + pick(-spread_m, spread_m)
                things.append(kind(x_here_m, z_m, pick(0, 1), (0.0, way), speed_m))

        for side in (-1, 1):
            row(Car, side * (self.kerb_m - 1.1), 0.38 * (1.3 - self.crowding), side, 0)
            for lane in range(int(self.kerb_m / _LANE_M)):
                row(Car, side * (lane + 0.5) * _LANE_M, 0.07, side, 5.0)
            row(Person, side * (self.kerb_m + 1.5), 0.22 * self.crowding, side, 0.7)
            row(Post, side * (self.kerb_m + 0.3), 0.25, 1, 0)
            row(Tree, side * (self.wall_m - 0.8), self.greenery, 1, 0)

        pick = Random(f"{self.name} crossing {index}").uniform
        for _ in range(int(pick(0.7, 1.5 + 4 * self.crowding))):
            x_m, z_m = pick(-self.kerb_m, self.kerb_m + 2), camera.z_m + pick(9, 48)
            things.append(Person(x_m, z_m, pick(0, 1), (1 if pick(0, 1) < 0.5 else -1, 0), 0.7))
        if pick(0, 1) < 0.4:
            heading = [(1, 0), (-1, 0), (0.8, 0.6), (-0.96, -0.28)][int(pick(0, 4))]
            things.append(Car(pick(-5, 5), camera.z_m + pick(22, 60), pick(0, 1), heading, 5.0))
        nearest_m = {Tree: 14, Car: 8}
        return [t for t in things if t.z_m - camera.z_m > nearest_m.get(type(t), 7)]

    def _backdrop(self, camera: Camera) -> Canvas:
        right_px = np.arange(WIDTH_PX)[None, :] + 0.5 - camera.vanishing[0]
        down_px = np.arange(HEIGHT_PX)[:, None] + 0.5 - camera.vanishing[1]
        horizon = int(camera.vanishing[1]) + 1
        canvas = Canvas(np.empty((HEIGHT_PX, WIDTH_PX)))
        for rows in _bands(0, horizon):
            canvas.greys[rows] = self._sky(right_px, down_px[rows])
        for rows in _bands(horizon, HEIGHT_PX):
            canvas.greys[rows] = self._ground(camera, right_px, down_px[rows])
        self._add_gables(canvas, camera)
        lowest_px = camera.y_m * np.abs(right_px).max() / (self.wall_m - camera.x_m)
        for rows in _bands(0, min(horizon + int(lowest_px) + 2, HEIGHT_PX)):
            self._add_fronts(canvas.greys[rows], camera, right_px, down_px[rows])
        return canvas

    def _sky(self, right_px: Greys, down_px: Greys) -> Greys:
        clouds = smooth_noise(right_px[:, ::4] / 110 + self.sky_grey, down_px / 28).repeat(4, 1)
        sky = self.sky_grey + 14 * clouds + 55 / (1 - down_px / 70)
        ridge_px = 22 + 13 * smooth_noise(right_px / 19, np.array(self.sky_grey))
        return sky + (98 + 9 * clouds - sky) * coverage(-down_px - ridge_px)

    def _ground(self, camera: Camera, right_px: Greys, down_px: Greys) -> Greys:
        scale = down_px / camera.y_m
        x_m, z_m = camera.x_m + right_px / scale, camera.z_m + FOCAL_PX / scale
        aside_m = np.abs(x_m)
        wear = 9 * smooth_noise(x_m * 1.3, z_m / 14) + 5 * smooth_noise(x_m * 6, z_m * 1.5)
        greys = self.road_grey + down_px / 5 + wear * np.minimum(scale / 25, 1)
        dashes = coverage((np.abs(aside_m - _LANE_M) - 0.07) * scale) * (z_m % 8 < 3)
        centre = coverage((np.abs(aside_m - 0.14) - 0.06) * scale)
        kerb = coverage((np.abs(aside_m - self.kerb_m) - 0.1) * scale)
        pavement = coverage((self.kerb_m - aside_m) * scale)
        return greys - 30 * (dashes + centre) + 34 * kerb - pavement * (14 + 9 * (z_m % 2 < 0.15))

    def _add_gables(self, canvas: Canvas, camera: Camera) -> None:
        """The end walls that show where a house is taller than the one before it."""
        first = int(camera.z_m // _BLOCK_M) + 1
        for place in range(first + 14, first, -1):
            for side in (-1, 1):
                block = (place + 32 * (side > 0)) % 64
                top_m = self.tops_m[block]
                left_m, right_m = sorted([side * (self.wall_m - 0.1), side * (self.wall_m + 16)])
                wall = [(left_m, 0.0), (left_m, top_m), (right_m, top_m), (right_m, 0.0)]
                corners = [camera.project(x_m, y_m, place * _BLOCK_M) for x_m, y_m in wall]
                canvas.face(corners, 80 + 14 * self.blocks[0, block], fade=16)

    def _add_fronts(self, greys: Greys, camera: Camera, right_px: Greys, down_px: Greys) -> None:
        """Two rows of fronts. A column of pixels meets one of them at a single distance."""
        gap_m = self.wall_m - np.sign(right_px) * camera.x_m
        scale = np.maximum(np.abs(right_px), 1) / gap_m
        z_m, y_m = camera.z_m + FOCAL_PX / scale, camera.y_m - down_px / scale
        block = ((z_m // _BLOCK_M).astype(np.int64) + 32 * (right_px > 0)) % 64
        warmth, glazing, spacing = self.blocks[:3, block]
        top_m, bay_m = self.tops_m[block], 2.8 + 0.7 * spacing
        along_scale = scale * scale * gap_m / FOCAL_PX
        storey_m = y_m - 3.2 * np.floor(y_m / 3.2)
        windows = coverage((np.abs(z_m % bay_m - bay_m / 2) - 0.3 * bay_m) * along_scale)
        windows = windows * coverage((np.abs(storey_m - 1.8) - 0.75) * scale)
        fronts = 126 + 30 * warmth - 1.6 * y_m + 8 * smooth_noise(z_m / 1.5, y_m * 0.9)
        fronts += windows * (48 * glazing - 14) + 16 * coverage((storey_m - 0.2) * scale)
        fronts = 105 + (fronts - 105) * np.minimum(scale / 9, 1)
        inside = coverage((np.abs(y_m - top_m / 2) - top_m / 2) * scale)
        greys += (fronts - greys) * inside * (scale > 3.5)


def _bands(top: int, bottom: int) -> list[slice]:
    """Runs of rows few enough to stay in the processor's cache."""
    return [slice(row, min(row + 24, bottom)) for row in range(top, bottom, 24)]


def _photograph(greys: Greys, seed: int) -> NDArray[np.uint8]:
    """Add the lens's blur, and a microbolometer's pixel and column noise."""
    padded = np.pad(greys, 1, mode="edge")
    padded = (padded[:-2] + 4 * padded[1:-1] + padded[2:]) / 6
    greys = (padded[:, :-2] + 4 * padded[:, 1:-1] + padded[:, 2:]) / 6
    noise = white_noise(seed, (HEIGHT_PX + 2, WIDTH_PX))
    greys += 2 * (noise[2:] + noise[1:-1]) + noise[0]
    return np.clip(np.rint(greys), 0, 255).astype(np.uint8)
