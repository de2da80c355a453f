"""One frame's Pascal VOC file."""

import codecs
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from turbgen.errors import TurbgenError
from turbgen.files import read_at_most
from turbgen.labels.label import DIFFICULT, class_key
from turbgen.sources.dataset import THIRD_READING
from turbgen.sources.formats.folders import MAX_FRAME_LABEL_BYTES, bad_line
from turbgen.sources.listing import Annotation, Id, Listing

Box = tuple[float, float, float, float]

_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")


@dataclass(frozen=True)
class VocFile:
    path: Path
    root: Element

    @classmethod
    def read(cls, path: Path) -> "VocFile":
        parser, tree = expat.ParserCreate(), TreeBuilder()

        def start(tag: str, _: object) -> None:
            tree.start(tag, {"line": str(parser.CurrentLineNumber)})

        def refuse_entity(*_: object) -> None:
            raise bad_line(path, parser.CurrentLineNumber, "turbgen expands no XML entities")

        parser.StartElementHandler, parser.EndElementHandler = start, tree.end
        parser.CharacterDataHandler = tree.data
        parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
        data = read_at_most(path, MAX_FRAME_LABEL_BYTES, "a frame's labels")
        # Python's tools declare Python's names, such as utf8 and latin-1. No XML parser knows them
        # all, so its codecs decode the file.
        declared = _DECLARED_ENCODING.match(data := data.removeprefix(codecs.BOM_UTF8))
        try:
            parser.Parse(data.decode(declared[1].decode()) if declared else data, True)
        except TurbgenError:
            raise
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise TurbgenError(f"{path} is not valid XML: {error}. Mend it, in UTF-8.") from error
        file = cls(path, tree.close())
        if file.root.tag != "annotation":
            raise file._bad(file.root, f"it starts with <{file.root.tag}>, not VOC's <annotation>")
        return file

    @property
    def image_name(self) -> str:
        return _text(self.root, "filename").replace("\\", "/").rpartition("/")[2]

    @property
    def size(self) -> tuple[int, int]:
        """Zeros if it states none."""
        size = self.root.find("size")
        if size is None or not (_text(size, "width") and _text(size, "height")):
            return 0, 0
        return round(self._number(size, "width")), round(self._number(size, "height"))

    def add_to(self, listing: Listing, image_id: Id, reading: int) -> None:
        """A class's id is its name."""
        for each in self.root.iter("object"):
            if not (name := _text(each, "name")):
                raise self._bad(each, "an object has no <name>")
            if (difficult := _FLAGS.get(_text(each, "difficult").lower())) is None:
                raise self._bad(each, "an object's <difficult> is not 0 or 1")
            annotation = Annotation(
                image_id=image_id,
                category_id=class_key(name),
                bbox=self._box(each),
                ignore=difficult,
                attributes=self._attributes(each),
            )
            listing.annotations.append(annotation)
            if reading >= THIRD_READING and ((degrees := self._turn(each)) or difficult):
                listing.reading = THIRD_READING
                annotation.attributes |= {"rotation": degrees} if degrees else {}
                annotation.extra_info = {DIFFICULT: True} if difficult else None

    def _turn(self, each: Element) -> float:
        """In degrees. YMIR and LabelFree state it in radians, within the <bndbox>."""
        for box in each.iterfind("bndbox"):
            for tag in ("rotate_angle", "angle", "rotation", "theta"):
                if _text(box, tag) and (angle := self._number(box, tag)):
                    if tag != "rotate_angle" or abs(angle) > 2 * math.pi + 1e-3:
                        raise self._bad(box, f"the box is turned by <{tag}>, in an unknown unit")
                    return math.degrees(angle)
        return 0

    def _box(self, each: Element) -> Box:
        if len(boxes := each.findall("bndbox")) > 1:
            raise self._bad(each, "an object has several <bndbox>")
        if boxes:
            xs, ys = ([self._number(boxes[0], a + end) for end in ("min", "max")] for a in "xy")
            if max(*xs, *ys) < 1 and any(xs):
                raise self._bad(boxes[0], "the box is in fractions of the frame, not in pixels")
            return _covering(xs, ys)
        if (polygon := each.find("polygon")) is not None:  # DroneVehicle's oriented boxes.
            corners = range(1, max(len(polygon) // 2, 3) + 1)
            xs, ys = ([self._number(polygon, f"{a}{n}") for n in corners] for a in "xy")
            return _covering(xs, ys)
        if (turned := each.find("robndbox")) is not None:  # roLabelImg's, in radians.
            x, y, w, h, angle = (self._number(turned, k) for k in ("cx", "cy", "w", "h", "angle"))
            cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
            w, h = w * cos + h * sin, w * sin + h * cos
            return round(x - w / 2, 2), round(y - h / 2, 2), round(w, 2), round(h, 2)
        if each.find("point") is not None:  # It has no area, so it is dropped and counted.
            return 0, 0, 0, 0
        raise self._bad(each, "an object has no <bndbox>")

    def _attributes(self, each: Element) -> dict[str, Any]:
        """CVAT's."""
        return {
            name: self._number(attribute, "value")
            for attribute in each.iterfind("attributes/attribute")
            if (name := _text(attribute, "name")) in ("rotation", "track_id")
        }

    def _number(self, parent: Element, tag: str) -> float:
        text = _text(parent, tag)
        try:
            if abs(number := float(text)) <= 1e12:
                return number
        except ValueError:
            pass
        place = next(parent.iterfind(tag), parent)
        raise self._bad(place, f"<{tag}> is {repr(text[:40]) if text else 'missing'}, not a number")

    def _bad(self, element: Element, cause: str) -> Exception:
        return bad_line(self.path, int(element.attrib["line"]), cause)


def _text(parent: Element, tag: str) -> str:
    return (parent.findtext(tag) or "").strip()


def _covering(xs: list[float], ys: list[float]) -> Box:
    """VOC counts pixels from 1, and a box includes its last row and column."""
    (x, w), (y, h) = ((min(values) - 1, max(values) - min(values) + 1) for values in (xs, ys))
    return round(x, 6), round(y, 6), round(w, 6), round(h, 6)
