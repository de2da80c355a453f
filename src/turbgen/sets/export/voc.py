"""Sets in Pascal VOC's layout: each is a folder such as VOC2007."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from turbgen.errors import counted, some_of
from turbgen.files import folded
from turbgen.sets.export.contents import (
    Contents,
    Export,
    Folders,
    Member,
    decimal,
    plain_name,
    unused_name,
)
from turbgen.sets.export.staging import write_export


def export_voc(
    out: Path, *, train: Folders = (), val: Folders = (), test: Folders = (), copy: bool = True
) -> Export:
    files = Contents.of("voc", train, val, test)
    files.note_lost_shapes()
    for member in files.members:
        stems, names = _stems(member, files.notes), files.categories
        for stem, (image, annotations) in zip(stems, member.set.frames(), strict=True):
            path = member.set.path_of(image)
            files.images[f"{member.name}/JPEGImages/{stem}.png"] = path
            size = {"width": image["width"], "height": image["height"], "depth": _channels(path)}
            root = _element("annotation", {"filename": f"{stem}.png", "size": size})
            root.extend(_element("object", _object(each, names)) for each in annotations)
            ElementTree.indent(root)
            text = ElementTree.tostring(root).decode()
            files.texts[f"{member.name}/Annotations/{stem}.xml"] = f"{text}\n"
            files.boxes += len(annotations)
        files.texts[f"{member.name}/labels.txt"] = files.class_list()
        for role in member.roles:
            files.texts[f"{member.name}/ImageSets/Main/{role}.txt"] = "\n".join([*stems, ""])
    return write_export(out, files, copy=copy)


def _stems(member: Member, notes: list[str]) -> list[str]:
    """Each must come back from a line of a list, be text that XML can hold, and not be hidden."""
    stems = [frame.name.removesuffix(".png") for frame in member.set.manifest.frames]
    taken = set(map(folded, stems))
    odd = [s for s in stems if not s.isprintable() or s != s.strip() or s.startswith(".")]
    renamed = {stem: unused_name(plain_name(stem), taken) for stem in odd}
    if renamed:
        changes = some_of([f"{old!r} to {new!r}" for old, new in renamed.items()], 3)
        frames = counted(len(renamed), "frame")
        notes.append(f"Renamed {frames} of {member.name}, for VOC's lists and XML: {changes}.")
    return [renamed.get(stem, stem) for stem in stems]


def _object(annotation: dict[str, Any], names: dict[int, str]) -> dict[str, Any]:
    x, y, w, h = annotation["bbox"]
    # Pixels count from 1, and a box includes its last row and column.
    edges = {"xmin": x + 1, "ymin": y + 1, "xmax": x + max(w, 1), "ymax": y + max(h, 1)}
    return {
        "name": names[annotation["category_id"]],
        "pose": "Unspecified",
        "truncated": 0,
        "difficult": annotation["iscrowd"],
        "bndbox": {tag: decimal(value) for tag, value in edges.items()},
    }


def _element(tag: str, content: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(content, dict):
        element.extend(_element(*pair) for pair in content.items())
    else:
        element.text = str(content)
    return element


def _channels(png: Path) -> int:
    with png.open("rb") as file:
        return {0: 1, 2: 3, 4: 2, 6: 4}[file.read(26)[25]]
