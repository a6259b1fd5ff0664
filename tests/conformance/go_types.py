"""Reads the struct types that a Go program carries for reflection (x86-64 Linux, Go 1.24)."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

KINDS = {1: "bool", 2: "int64", 5: "int32", 6: "int64", 8: "byte", 14: "float", 20: "any"}
KINDS |= {21: "map", 22: "pointer", 23: "slice", 24: "string", 25: "struct"}
HEADER = 48  # the size of the part that every type has


@dataclass
class GoField:
    name: str
    type: int
    tags: dict[str, str]


class GoProgram:
    """A type is known by its address."""

    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        (table,), (count, names) = struct.unpack_from("<Q", data, 0x28), struct.unpack_from("<HH", data, 0x3C)
        headers = [struct.unpack_from("<IIQQQQ", data, table + 64 * index) for index in range(count)]
        sections = {data[headers[names][4] + header[0] :][:40].split(b"\0")[0]: header[3:] for header in headers}
        self.start, offset, size = sections[b".data.rel.ro"]
        self.types = bytearray(data[offset : offset + size])
        _, offset, size = sections[b".rela"]
        for address, _, value in struct.iter_unpack("<QQQ", data[offset : offset + size]):
            if self.start <= address < self.start + len(self.types):
                struct.pack_into("<Q", self.types, address - self.start, value)

    def read(self, layout: str, address: int) -> int:
        return int(struct.unpack_from(layout, self.types, address - self.start)[0])

    def texts(self, address: int) -> list[str]:
        """A name, and the tag that may follow it."""
        found, at = [], address - self.start + 1
        for _ in range(2 if self.types[at - 1] & 2 else 1):
            length, at = self.types[at], at + 1
            if length > 127:
                length, at = length - 128 + 128 * self.types[at], at + 1
            found.append(self.types[at : at + length].decode())
            at += length
        return found

    def kind(self, address: int) -> str:
        return KINDS[self.read("B", address + 23) & 31]

    def name(self, address: int) -> str:
        """As Go prints it: `v1.Protocol`."""
        return self.texts(self.start + self.read("<i", address + 40))[0].removeprefix("*")

    def package(self, address: int) -> str:
        return self.texts(self.start + self.read("<i", address + HEADER + 32))[0]

    def element(self, address: int) -> int:
        return self.read("<Q", address + HEADER + (8 if self.kind(address) == "map" else 0))

    def fields(self, address: int) -> Iterator[GoField]:
        first, count = self.read("<Q", address + HEADER + 8), self.read("<Q", address + HEADER + 16)
        for at in range(first, first + 24 * count, 24):
            name, *tag = self.texts(self.read("<Q", at))
            yield GoField(name, self.read("<Q", at + 8), dict(re.findall(r'(\w+):"([^"]*)"', "".join(tag))))

    def named_structs(self) -> Iterator[int]:
        for match in re.finditer(rb"[\x07\x0f][\x01\x04\x08]{2}\x19", self.types):
            if match.start() % 8 == 4:
                yield self.start + match.start() - 20
