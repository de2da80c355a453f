"""A YOLO dataset's ``data.yaml``. Only its paths and classes are read, and nothing in it is run."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from turbgen.errors import TurbgenError
from turbgen.sources.formats.folders import bad_line, read_text, split_named

MAX_YAML_BYTES = 2**20
MAX_CLASSES = 100_000

_NOTHING = ("", "~", "null", "Null", "NULL", "None")


@dataclass(frozen=True, kw_only=True)
class DataYaml:
    root: str
    entries: dict[str, list[str]]
    """Each split's folders, lists and images, as written."""
    names: tuple[tuple[int, str], ...] | None
    keypoint_shape: tuple[int, int] | None


def read_data_yaml(path: Path) -> DataYaml:
    reader = _Reader(path)
    fields = {key: node for key, node in reader.pairs(reader.document()) if not _is_nothing(node)}
    entries = {s: reader.texts(node) for key, node in fields.items() if (s := split_named(key))}
    if not any(entries.values()):
        raise TurbgenError(f"{path} names no train, val or test images. Is it a YOLO data.yaml?")
    shape = None
    if node := fields.get("kpt_shape"):
        shape = [reader.count(text, node) for text in reader.texts(node)]
        if len(shape) != 2 or shape[1] not in (2, 3):
            raise reader.bad(node, "kpt_shape is not the number of keypoints, and then 2 or 3")
    return DataYaml(
        root=reader.text(fields["path"]) if "path" in fields else "",
        entries={split: listed for split, listed in entries.items() if listed},
        names=reader.names(fields.get("names"), fields.get("nc")),
        keypoint_shape=(shape[0], shape[1]) if shape else None,
    )


@dataclass
class _Reader:
    """Works on nodes: they know their lines, expand no alias, and keep a class "no" as text."""

    path: Path

    def document(self) -> yaml.Node:
        text = read_text(self.path, MAX_YAML_BYTES, "a data.yaml")
        try:
            document: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
        except RecursionError as error:
            raise TurbgenError(f"{self.path} is nested too deeply to be a data.yaml.") from error
        except yaml.YAMLError as error:
            cause = " ".join(str(error).replace('in "<unicode string>",', "on").split())
            raise TurbgenError(f"{self.path} is not valid YAML: {cause}. Mend it.") from error
        if document is None:
            raise TurbgenError(f"{self.path} is empty. Restore it.")
        return document

    def names(
        self, names: yaml.Node | None, nc: yaml.Node | None
    ) -> tuple[tuple[int, str], ...] | None:
        count = self.count(self.text(nc), nc) if nc else None
        if names is None:
            return tuple((index, f"class_{index}") for index in range(count or 0)) or None
        if isinstance(names, yaml.MappingNode):
            found = {self.count(key, node): self.text(node) for key, node in self.pairs(names)}
        elif isinstance(names, yaml.SequenceNode):
            found = dict(enumerate(self.texts(names)))
        else:
            raise self.bad(names, "names is not a list, such as [person, car]")
        if not found or not all(found.values()):
            raise self.bad(names, "a class has no name")
        if count not in (None, len(found)):
            raise self.bad(names, f"there are {len(found)} names, but nc is {count}")
        return tuple(sorted(found.items()))

    def pairs(self, node: yaml.Node) -> list[tuple[str, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode):
            raise self.bad(node, "a data.yaml has keys such as train, val and names")
        found: dict[str, yaml.Node] = {}
        for key, value in node.value:
            if self.text(key) in found:
                raise self.bad(key, f"{key.value!r} is given twice")
            found[self.text(key)] = value
        return list(found.items())

    def texts(self, node: yaml.Node) -> list[str]:
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        return [self.text(item) for item in items]

    def text(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode) or len(node.value) > 4096:
            raise self.bad(node, "a single name, path or number belongs here")
        return str(node.value).strip()

    def count(self, text: str, node: yaml.Node) -> int:
        digits = text.removesuffix(".0")
        if not (digits.isdecimal() and int(digits) <= MAX_CLASSES):
            raise self.bad(node, f"{text!r} is not a whole number from 0 to {MAX_CLASSES:,}")
        return int(digits)

    def bad(self, node: yaml.Node, cause: str) -> Exception:
        return bad_line(self.path, node.start_mark.line + 1, cause, "Mend it.")


def _is_nothing(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.value in _NOTHING
