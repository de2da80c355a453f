"""One object's label, as sources give it and sets keep it."""

import unicodedata
from typing import Any

import msgspec

# Keys of a label's extra_info.
DIFFICULT = "difficult"
"""True if an ignored box is one object, and not a region that may hold many."""
MOT_CLASS = "mot_class"
"""The class of an ignored box in its MOTChallenge source."""
OVERHANG = "mot_overhang"
"""What the frame cut off a box's left, top, right and bottom, in its own widths and heights."""


class Label(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """A COCO annotation without its ids. ``bbox`` is x, y, width, height in pixels."""

    category_id: int
    bbox: tuple[float, float, float, float]
    area: float
    iscrowd: int
    segmentation: list[list[float]] | dict[str, Any] | None = None
    keypoints: list[float] | None = None
    num_keypoints: int | None = None
    track_id: int | str | None = None
    extra_info: Any = None


encode_labels = msgspec.json.Encoder(order="deterministic").encode
decode_labels = msgspec.json.Decoder(list[Label]).decode


def class_key(name: str) -> str:
    """Equal for two spellings of one class. Not ``casefold``, which makes Maße and Masse one."""
    return unicodedata.normalize("NFC", " ".join(name.split())).lower()
