"""A camera at several ranges and strengths of turbulence, and the test sets that show it so."""

from dataclasses import dataclass

from turbgen.benchmark.conditions import Condition
from turbgen.benchmark.fingerprint import digest_of
from turbgen.sets.recipe import Boxes
from turbgen.simulators import Chain, Stage
from turbgen.simulators.range import Range, optics_of
from turbgen.simulators.stored import versions_of


@dataclass(frozen=True)
class Axis:
    """Something to sweep. On a logarithmic one, equal ratios count as equal steps."""

    name: str
    unit: str = ""
    is_logarithmic: bool = False

    def number(self, value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    def step(self, value: float) -> str:
        """In full, as it was given, so that close steps can be told apart."""
        return f"{value:,.15g}"

    def at(self, number: str) -> str:
        return f"{number} {self.unit}" if self.unit else f"{self.name} = {number}"


AXES = {
    "range_m": Axis("Range", "m", is_logarithmic=True),
    "cn2": Axis("Cn²", is_logarithmic=True),
    "d_over_r0": Axis("D/r0"),
    "gamma": Axis("γ"),
    "strength": Axis("Strength"),
}
Position = dict[str, float]
"""A value on none, one or two of the ``AXES``. Range comes first."""


@dataclass(frozen=True)
class GridPoint:
    position: Position
    simulator: Stage

    @property
    def shrinks(self) -> bool:
        return isinstance(self.simulator.stages[0], Range)

    @property
    def calm(self) -> Stage | None:
        """The same range, lens and sensor, in still air."""
        if optics_of(self.simulator):
            return self.simulator.with_strength(0)
        others = [stage for stage in self.simulator.stages if stage is not self.simulator.main]
        return Chain(others) if others else None


@dataclass(frozen=True)
class Grid:
    """``points`` rise in range within each strength. ``notes`` are for the user."""

    points: list[GridPoint]
    notes: list[str]

    @property
    def camera(self) -> str:
        """What all the points have in common, in a line."""
        simulator = self.points[0].simulator
        parts = [f"Stages: {', '.join(stage.name for stage in simulator.stages)}."]
        if optics := optics_of(simulator):
            parts.append(
                f"Aperture {optics.aperture_m * 1e3:g} mm, "
                f"wavelength {optics.wavelength_m * 1e6:g} µm, "
                f"{optics.pixel_angle_rad * 1e6:.3g} µrad a pixel."
            )
        if isinstance(first := simulator.stages[0], Range):
            parts.append(
                f"Targets shrink from their size at {first.source_range_m:,g} m, and fade by an "
                f"extinction of {first.extinction_per_km:g} per km."
            )
        return " ".join(parts)


def position_label(position: Position) -> str:
    return ", ".join(AXES[axis].at(AXES[axis].step(value)) for axis, value in position.items())


def named_condition(
    simulator: Stage, position: Position, boxes: Boxes, label: str
) -> tuple[str, Condition]:
    """The name holds a digest of the recipe, so an edited camera gets sets of its own."""
    words = [f"{axis.replace('_', '')}-{value:g}" for axis, value in position.items()]
    name = "_".join(
        [*(words or ["camera"]), digest_of([simulator.recipe(), versions_of(simulator)])[:6]]
    )
    return name, Condition(label=label, simulator=simulator, boxes=boxes, position=position)
