"""What stands in a demo street, and how each thing looks to a thermal camera.

World axes are metres: x to the right of the road's centre, y up, z along the road.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import ClassVar

import numpy as np

from turbgen.demo.canvas import Canvas, Greys, Point, coverage, smooth_noise

FOCAL_PX = 770.0  # 45° across 640 pixels, as in FLIR's camera.
_QUARTER = [(1.0, 0.0), (0.866, 0.5), (0.5, 0.866)]
_CIRCLE = [
    (x * cos - y * sin, x * sin + y * cos)
    for cos, sin in [(1, 0), (0, 1), (-1, 0), (0, -1)]
    for x, y in _QUARTER
]


@dataclass(frozen=True)
class Camera:
    """A pinhole that looks along the road, which vanishes at the pixel ``vanishing``."""

    x_m: float
    y_m: float
    z_m: float
    vanishing: Point

    def scale(self, z_m: float) -> float:
        """Pixels per metre at ``z_m``."""
        return FOCAL_PX / (z_m - self.z_m)

    def project(self, x_m: float, y_m: float, z_m: float) -> Point:
        scale = self.scale(z_m)
        column, row = self.vanishing
        return column + (x_m - self.x_m) * scale, row - (y_m - self.y_m) * scale


@dataclass(frozen=True)
class Thing:
    """Something on the ground. ``looks`` seeds its build and warmth, the same in every frame."""

    label: ClassVar[str | None] = None
    x_m: float
    z_m: float
    looks: float
    heading: tuple[float, float] = (0.0, 1.0)
    """Unit vector, (x, z)."""
    speed_m: float = 0.0
    """Per frame."""

    def draw(self, canvas: Canvas, camera: Camera) -> None:
        raise NotImplementedError


class Person(Thing):
    label = "person"

    def draw(self, canvas: Canvas, camera: Camera) -> None:
        pick = Random(self.looks).uniform
        size_px = pick(0.85, 1.06) * camera.scale(self.z_m)
        girth_px = pick(0.9, 1.25) * size_px
        skin, coat, trousers = pick(225, 255), pick(165, 230), pick(180, 240)
        stride = abs((self.x_m + self.z_m + pick(0, 2)) % 2 - 1) * 2 - 1 if self.speed_m else 0.15
        swing, breadth = stride * self.heading[0], 0.35 + 0.65 * abs(self.heading[1])
        foot = camera.project(self.x_m, 0, self.z_m)

        def limb(joints: Sequence[tuple[float, float, float]], grey: float) -> None:
            points = [(foot[0] + x * size_px, foot[1] - y * size_px) for x, y, _ in joints]
            for i in range(len(joints) - 1):
                radii_px = (joints[i][2] * girth_px, joints[i + 1][2] * girth_px)
                look = {"mottle": 22, "grain_px": 0.16 * size_px}
                canvas.limb(points[i], points[i + 1], radii_px, grey, **look)

        for side in (-1, 1):
            hip, step = 0.09 * side * breadth, swing * side
            lift = 0.12 * max(stride * side, 0) * abs(self.heading[1])
            knee = (hip + 0.17 * step + 0.05 * self.heading[0], 0.5 + lift / 2, 0.062)
            limb([(hip, 0.92, 0.088), knee, (hip + 0.34 * step, 0.05 + lift, 0.045)], trousers)
            arm = 0.21 * side * breadth
            hand = (1.25 * arm - 0.27 * step, 0.85, 0.036)
            limb(
                [(0.85 * arm, 1.41, 0.058), (1.2 * arm - 0.12 * step, 1.12, 0.045), hand], coat + 12
            )
            limb([hand, hand], skin)
        chest = 0.11 + 0.06 * breadth
        limb([(0, 1.0, chest - 0.015), (0, 1.33, chest)], coat)
        lean = 0.03 * self.heading[0]
        limb([(0, 1.5, 0.045), (lean, 1.63, 0.07), (lean, 1.68, 0.085)], skin)


class Car(Thing):
    label = "car"

    def draw(self, canvas: Canvas, camera: Camera) -> None:
        pick = Random(self.looks).uniform
        half, nose = pick(0.85, 0.97), pick(2.0, 2.4)
        belt = pick(0.88, 1.08)
        roof = belt + pick(0.48, 0.68)
        boot = 0.1 if roof > 1.58 else 0.75
        body = pick(130, 190) if self.speed_m else pick(70, 170)
        glass = body - pick(35, 65)
        hot = pick(215, 255) if self.speed_m else body + pick(35, 75)
        grain_px = 0.5 * camera.scale(self.z_m)
        sin, cos = self.heading

        def face(
            corners: Sequence[tuple[float, float, float]], grey: float, fade: float = 0
        ) -> None:
            """Corners are (right, up, forward) from the ground beneath the car's centre."""
            points = [
                camera.project(self.x_m + x * cos + z * sin, y, self.z_m - x * sin + z * cos)
                for x, y, z in corners
            ]
            canvas.face(points, grey, fade=fade, mottle=11, grain_px=grain_px)

        def flank(side: int, outline: Sequence[tuple[float, float, float]], *look: float) -> None:
            face([(side * x, y, z) for x, y, z in outline][::side], *look)

        def across(edge: tuple[float, ...], other: tuple[float, ...], *look: float) -> None:
            """The face between two edges that are symmetric about the car's axis."""
            (x0, y0, z0), (x1, y1, z1) = edge, other
            face([(-x0, y0, z0), (-x1, y1, z1), (x1, y1, z1), (x0, y0, z0)], *look)

        def wheel(side: int, z: float, radius: float, grey: float) -> None:
            flank(side, [(half, 0.33 + radius * v, z - radius * u) for u, v in _CIRCLE], grey)

        def patch(end: int, x0: float, x1: float, y0: float, y1: float, grey: float) -> None:
            """A rectangle on the front (1) or the back (-1)."""
            z = end * nose
            face([(x0, y0, z), (x0, y1, z), (x1, y1, z), (x1, y0, z)][::-end], grey)

        axles = (0.8 - nose, nose - 0.8)
        for x, z in [(side * (half - 0.14), z) for side in (-1, 1) for z in axles]:
            tread = [(x - 0.13, 0, z), (x - 0.13, 0.5, z), (x + 0.13, 0.5, z), (x + 0.13, 0, z)]
            face(tread, hot)
            face(tread[::-1], hot)

        # Both outlines run from the back, over the top, to the front.
        hull = [
            (half - 0.06, 0.26, -nose),
            (half, 0.72, -nose),
            (half - 0.07, belt, 0.1 - nose),
            (half - 0.05, belt, nose - 1.1),
            (half - 0.1, 0.78, nose),
            (half - 0.04, 0.24, nose),
        ]
        cabin = [
            (half - 0.08, belt, boot - nose),
            (half - 0.27, roof, boot * 1.5 + 0.35 - nose),
            (half - 0.27, roof, nose - 1.85),
            (half - 0.08, belt, nose - 1.1),
        ]
        for side in (-1, 1):
            flank(side, [(half, y, z) for _, y, z in hull], body + 6, 40)
            for z in axles:
                wheel(side, z, 0.34, hot)
                wheel(side, z, 0.19, body - 15)
        for i, warmth in enumerate([16, -8, -20, 14, 22]):
            across(hull[i], hull[i + 1], body + warmth, 26)
        for i, warmth in enumerate([0, -30, 0]):
            across(cabin[i], cabin[i + 1], body + warmth)
        panes = [
            (x - 0.08, y + (0.05 if y == belt else -0.08), z + (0.06 if i < 2 else -0.06))
            for i, (x, y, z) in enumerate(cabin)
        ]
        across(panes[0], panes[1], glass, 25)
        across(panes[2], panes[3], glass, 25)
        for side in (-1, 1):
            flank(side, cabin, body)
            flank(side, [(x + 0.08, y, z) for x, y, z in panes], glass + 10, 20)
            for end in (-1, 1):
                lamp = side * (half - 0.27)
                patch(end, lamp - 0.17, lamp + 0.17, 0.62, 0.76, (body + hot) / 2 + 10)
        patch(1, -0.42, 0.42, 0.34, 0.68, hot)
        patch(-1, -0.22, 0.22, 0.52, 0.66, glass)
        patch(-1, -0.7, 0.7, 0.2, 0.31, hot)


class Tree(Thing):
    def draw(self, canvas: Canvas, camera: Camera) -> None:
        pick = Random(self.looks).uniform
        scale = camera.scale(self.z_m)
        radius_m, grey, shift = pick(1.4, 2.8), pick(105, 165), pick(0, 200)
        crown = camera.project(self.x_m + pick(-0.4, 0.4), radius_m + pick(2.2, 3.2), self.z_m)
        foot = camera.project(self.x_m, 0.1, self.z_m)
        look = {"mottle": 26, "grain_px": max(0.22 * scale, 1.5)}
        canvas.limb(foot, crown, (0.17 * scale, 0.09 * scale), grey + 25, **look)

        def cover(x: Greys, y: Greys) -> Greys:
            u, v = (x - crown[0]) / scale, (y - crown[1]) / scale
            ragged_m = 0.8 * smooth_noise(u * 1.1 + shift, v * 1.4) + 0.5 * smooth_noise(
                u * 5, v * 6
            )
            return coverage((np.sqrt(u * u + v * v) - radius_m + ragged_m) * min(scale, 6))

        canvas.paint([crown], (radius_m + 1.3) * scale, cover, grey, fade=50, **look)


class Post(Thing):
    """A street lamp or a sign: upright and often warm, but not a person."""

    def draw(self, canvas: Canvas, camera: Camera) -> None:
        pick = Random(self.looks).uniform
        scale = camera.scale(self.z_m)
        height_m, grey = pick(2.2, 8), pick(125, 195)
        foot, top = (camera.project(self.x_m, y_m, self.z_m) for y_m in (0, height_m))
        canvas.limb(foot, top, (0.08 * scale, 0.05 * scale), grey)
        if height_m > 4.5:
            lamp = (top[0] - math.copysign(1.7, self.x_m) * scale, top[1] - 0.35 * scale)
            canvas.limb(top, lamp, (0.04 * scale, 0.04 * scale), grey)
            canvas.limb(lamp, (lamp[0] + 0.3 * scale, lamp[1]), (0.1 * scale, 0.1 * scale), 235)
        else:
            square = [(-0.3, 0.7), (-0.3, 0), (0.3, 0), (0.3, 0.7)]
            corners = [(top[0] + x * scale, top[1] + y * scale) for x, y in square]
            canvas.face(corners, pick(40, 120))
