"""A sweep as a benchmark: untrained jobs, and a test set for each step with and without air."""

from turbgen.benchmark.conditions import Condition
from turbgen.benchmark.depth import with_depth_for
from turbgen.benchmark.given_model import GivenModel
from turbgen.benchmark.grid import Grid, GridPoint, named_condition, position_label
from turbgen.benchmark.inputs import JobInputs
from turbgen.benchmark.own_data import OwnData
from turbgen.benchmark.results import Ladder

CALM = "no turbulence"


def sweep_inputs(
    data: OwnData, models: list[GivenModel], grid: Grid, share: float, level: float | None
) -> JobInputs:
    """Curves run along range, unless there is only one. The other axis gives a curve for each."""
    axes = list(grid.points[0].position)
    varied = [a for a in axes if len({point.position[a] for point in grid.points}) > 1]
    axis = varied[0] if varied else axes[-1]
    tests = {"clean": Condition(label="Clean")}

    def add(point: GridPoint, is_calm: bool = False) -> str:
        simulator, position = point.simulator, point.position
        label = position_label(position)
        if is_calm:
            if (calm := point.calm) is None:
                return "clean"
            place = {a: v for a, v in position.items() if a == "range_m" and point.shrinks}
            label = f"{position_label(place)}, {CALM}" if place else CALM.capitalize()
            simulator, position = calm, place
        name, condition = named_condition(simulator, position, data.settings.boxes, label)
        tests[name] = condition
        return name

    rows: dict[str, list[GridPoint]] = {}
    for point in grid.points:
        others = {a: value for a, value in point.position.items() if a != axis}
        rows.setdefault(position_label(others) or "Turbulence", []).append(point)
    first = next(iter(rows.values()))
    # In still air, only the size of the targets tells one step from another.
    changes = axis == "range_m" and first[0].shrinks
    calm = [add(point if changes else first[0], is_calm=True) for point in first]
    curves = {label: [add(point) for point in row] for label, row in rows.items()}

    data, notes = data.for_models(models)
    data, on_depth = with_depth_for(data, models)
    ladder = Ladder(
        axis=axis,
        values=[point.position[axis] for point in first],
        curves=curves,
        calm=calm,
        share=share,
        level=level,
        camera=grid.camera,
        notes=[*grid.notes, *notes, *on_depth],
    )
    jobs = [model.job for model in models]
    return data.inputs("sweep", jobs, tests, ladder)
