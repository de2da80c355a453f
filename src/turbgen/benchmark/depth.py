"""Which form of 16-bit frames a user's model has learnt: the files themselves, or their greys.

No checkpoint says, and the wrong form can take nearly all of its AP. So both are tried.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from turbgen.benchmark.conditions import Condition
from turbgen.benchmark.given_model import GivenModel
from turbgen.benchmark.own_data import OwnData
from turbgen.benchmark.results import read_results
from turbgen.benchmark.run import Benchmark
from turbgen.errors import TurbgenError
from turbgen.sets.recipe import Depth
from turbgen.sources.dataset import FIRST_READING, Dataset
from turbgen.sources.images import read_image

# A form is passed over if a model's AP in the other is the first of these times as high. One that
# the user asks for is refused at the second.
TIMES_BETTER, TIMES_TO_REFUSE = 1.2, 2
LEAST_AP = 0.01
_FORMS: dict[Depth, str] = {
    16: "as their files hold them (--depth 16)",
    8: "stretched to 8 bits (--depth 8)",
}


def has_counts(dataset: Dataset) -> bool:
    """Whether its frames hold 16 bits. One that cannot be read is reported when it is rendered."""
    for frame in dataset.frames if dataset.reading > FIRST_READING else ():
        with suppress(TurbgenError):
            return read_image(dataset.images / frame.pixel_file).dtype == np.uint16
    return False


def with_depth_for(data: OwnData, models: list[GivenModel]) -> tuple[OwnData, list[str]]:
    """By default a model's own framework reads the files, as it would in its own evaluation."""
    if not has_counts(data.held_out()):
        return data, []
    scores = {depth: _clean_scores(data, models, depth) for depth in _FORMS}
    found = "; ".join(
        f"{model.label} has an AP of {100 * deep:.1f} on frames {_FORMS[16]}, and "
        f"{100 * shallow:.1f} on frames {_FORMS[8]}"
        for model, deep, shallow in zip(models, *scores.values(), strict=True)
    )
    best = np.maximum(*scores.values())
    wanted: list[Depth] = [data.settings.depth] if data.is_depth_given else [16, 8]
    times = TIMES_TO_REFUSE if data.is_depth_given else TIMES_BETTER
    for depth in wanted:
        if np.all((times * scores[depth] >= best) | (best < LEAST_AP)):
            note = f"Models get the 16-bit frames {_FORMS[depth]}. In a trial, {found}."
            return replace(data, settings=replace(data.settings, depth=depth)), [note]
    remedy = "Leave out --depth" if data.is_depth_given else "Give the models a sweep each"
    raise TurbgenError(
        f"A model would get frames unlike those that it was trained on: {found}. {remedy}."
    )


def _clean_scores(data: OwnData, models: list[GivenModel], depth: Depth) -> np.ndarray:
    settings = replace(data.settings, depth=depth)
    if not settings.test_share:  # Then only a validation split depends on the seed.
        settings = replace(settings, split_seed=0)
    trial = replace(data, settings=settings, runs=data.runs / "depth", say=lambda _: None)
    jobs = [model.job for model in models]
    inputs = trial.inputs("depth", jobs, {"clean": Condition(label="Clean")})
    results = read_results(Benchmark(inputs).run()).results
    return np.array([result.scores["AP"] or 0 for result in results])
