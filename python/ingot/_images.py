"""Images as Python programs hold them, in the form that the library reads."""

import base64
import os
import struct
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Image: TypeAlias = str | os.PathLike[str] | bytes | ArrayLike
# By the number of channels: grey, grey and alpha, RGB, RGBA.
PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def png_of(pixels: ArrayLike) -> bytes:
    # An array of a PIL image with a palette or inks would hold other things than colours.
    if getattr(pixels, "mode", "RGB") not in ("L", "RGB") and hasattr(pixels, "convert"):
        pixels = pixels.convert("RGBA")
    array = np.atleast_3d(np.asarray(pixels))
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] not in PNG_COLOUR_TYPES:
        raise TypeError(
            "an image must be a path, the bytes of a file, or uint8 [height, width, 1 to 4], "
            f"not {array.dtype} {np.shape(pixels)}"
        )
    height, width, channels = array.shape
    header = struct.pack(">2I5B", width, height, 8, PNG_COLOUR_TYPES[channels], 0, 0, 0)
    # Each row starts with the number of its filter, which is none.
    rows = np.insert(array.reshape(height, width * channels), 0, 0, axis=1)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes(), 1), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def part_of(image: Image) -> dict[str, Any]:
    if isinstance(image, str | os.PathLike):
        file = Path(image).read_bytes()
    else:
        file = image if isinstance(image, bytes) else png_of(image)
    return {
        "type": "image_url",
        "image_url": {"url": f"data:;base64,{base64.b64encode(file).decode()}"},
    }


def with_images(
    messages: Sequence[Mapping[str, Any]], images: Sequence[Image]
) -> list[Mapping[str, Any]]:
    """They go before the text of the user's last message.

    A path in a message is never read, since messages may come from a stranger.
    """
    if isinstance(images, str | bytes | os.PathLike | np.ndarray):
        raise TypeError("images must be a list")
    turns = list(messages)
    if not images:
        return turns
    asked = [index for index, turn in enumerate(turns) if turn.get("role") == "user"]
    if not asked:
        raise ValueError("images need a message of the user's")
    content = turns[asked[-1]]["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    turns[asked[-1]] = {**turns[asked[-1]], "content": [*map(part_of, images), *parts]}
    return turns
