"""Reading a user's JSON file into a declared shape."""

import codecs
import re
from pathlib import Path
from typing import TypeVar

import msgspec

from turbgen.errors import TurbgenError

MAX_JSON_BYTES = 2**31

T = TypeVar("T")


def read_json_bytes(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_JSON_BYTES:
        raise TurbgenError(
            f"{path} holds {size / 2**30:.1f} GiB, and the limit for a JSON file is "
            f"{MAX_JSON_BYTES // 2**30} GiB. Split the dataset."
        )
    return path.read_bytes().removeprefix(codecs.BOM_UTF8)


def decode_json(data: bytes, shape: type[T], path: Path, kind: str) -> T:
    """Decode ``data``, which came from ``path`` and should be ``kind`` ("a COCO file")."""
    try:
        return msgspec.json.decode(data, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise TurbgenError(
            f"{path} is not {kind}: {error}. Mend it, or check that it is the right file."
        ) from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        place = ""
        if byte := re.search(r"\(byte (\d+)\)", str(error)):
            at = int(byte[1])
            line = data.count(b"\n", 0, at) + 1
            place = f" on line {line}, at {data[at : at + 12].decode(errors='replace')!r}"
        raise TurbgenError(
            f"{path} is not valid UTF-8 JSON: {error}{place}. Mend it, or save or copy it again."
        ) from error
