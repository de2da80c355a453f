"""The scores that the study printed."""

from importlib.resources import files

import msgspec


class PublishedScore(msgspec.Struct, frozen=True):
    test: str
    model: str
    arm: str
    percent: dict[str, float]


class Published(msgspec.Struct, frozen=True):
    source: str
    test_frames: int
    scores: list[PublishedScore]

    def ap(self) -> dict[tuple[str, str], dict[str, float]]:
        """AP in percent, by model and arm, and then by test set."""
        table: dict[tuple[str, str], dict[str, float]] = {}
        for row in self.scores:
            table.setdefault((row.model, row.arm), {})[row.test] = row.percent["AP"]
        return table


def read_published() -> Published:
    data = files(__package__).joinpath("published-scores.json").read_bytes()
    return msgspec.json.decode(data, type=Published)
