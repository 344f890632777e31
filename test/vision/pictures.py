"""Images and messages for the tests, with the standard library alone."""

import base64
import struct
import zlib
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
WIDE, SMALL = ((FIXTURES / "images" / name).read_bytes() for name in ("wide.png", "small.png"))


def plain_png(width, height, colour=(0, 0, 0), rows=None):
    """With `rows`, it has only so many of those that it states."""
    data = zlib.compress((b"\0" + bytes(colour) * width) * (height if rows is None else rows))
    chunks = [b"IHDR" + struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0), b"IDAT" + data, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def encoded(file):
    return base64.b64encode(file).decode()


def address(file):
    return f"data:image/png;base64,{encoded(file)}"


def turn(role, *parts):
    """Bytes are an image."""
    return {
        "role": role,
        "content": [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image_url", "image_url": {"url": address(part)}}
            for part in parts
        ],
    }


def user(*parts):
    return turn("user", *parts)
