"""Makes a damaged copy of an export, for `ingot diff` to find out.

damage.py IN OUT code SYMBOL_REGEX return|trap|subtract      (x86-64 only)
damage.py IN OUT weight TENSOR OFFSET HEX [--fix-digest]     (OFFSET is within its last panel)
"""

import ctypes
import json
import re
import struct
import subprocess
import sys
from pathlib import Path


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def file_offset(data, address):
    (table,) = struct.unpack_from("<Q", data, 32)
    size, count = struct.unpack_from("<HH", data, 54)
    for index in range(count):
        kind, _, offset, start, _, length = struct.unpack_from("<II4Q", data, table + index * size)
        if kind == 1 and start <= address < start + length:
            return address - start + offset
    sys.exit(f"no segment holds {address:#x}")


def damage_code(path, data, pattern, how):
    symbols = [line.split() for line in output_of("llvm-nm", "-n", path).splitlines()]
    found = [(address, name) for address, _, name in symbols if re.fullmatch(pattern, name)]
    if not found:
        sys.exit(f"no symbol matches {pattern}")
    address, name = found[0]
    if how != "subtract":
        start = file_offset(data, int(address, 16))
        data[start : start + 2] = {"return": b"\xc3\x90", "trap": b"\x0f\x0b"}[how]
        return
    listing = output_of("llvm-objdump", f"--disassemble-symbols={name}", path)
    additions = re.findall(r"^ *(\w+): ([0-9a-f ]+)\taddps", listing, re.MULTILINE)
    if not additions:
        sys.exit(f"{name} has no addps")
    for address, code in additions:
        opcode = bytes.fromhex(code).index(b"\x0f\x58") + 1
        data[file_offset(data, int(address, 16)) + opcode] = 0x5C


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return function(bytes(data), ctypes.c_size_t(len(data)))


def damage_weight(path, data, name, offset, mask, fix_digest=None):
    """Flips the bits of `mask`."""
    base = json.loads(output_of("ingot", "inspect", path, "--json"))["weights_offset"]
    start = data.index(b'{"producer"')
    description, length = json.JSONDecoder().raw_decode(data[start:].decode("latin-1"))
    tensor = next(entry for entry in description["tensors"] if entry["name"] == name)
    panels = [base + tensor["offset"] + i * tensor["stride"] for i in range(tensor["panels"])]
    for index, bits in enumerate(bytes.fromhex(mask)):
        data[panels[-1] + int(offset) + index] ^= bits
    if fix_digest:
        digests = [xxh3(data[panel : panel + tensor["panel_bytes"]]) for panel in panels]
        tensor["digest"] = f"{xxh3(struct.pack(f'<{len(digests)}Q', *digests)):x}"
        description["producer"] = ""  # Makes room for a longer digest.
        text = json.dumps(description, separators=(",", ":"))
        data[start : start + length] = text.ljust(length).encode()


def main():
    source, target, part, *arguments = sys.argv[1:]
    data = bytearray(Path(source).read_bytes())
    {"code": damage_code, "weight": damage_weight}[part](source, data, *arguments)
    Path(target).write_bytes(data)
    subprocess.check_call([Path(__file__).parents[2] / "tools/reseal", target])


if __name__ == "__main__":
    main()
