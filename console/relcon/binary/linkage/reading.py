"""From an ELF file or a static archive to its `Linking`."""

import struct
from typing import BinaryIO

from elftools.common.exceptions import ELFError

from relcon.binary.linkage.linked import read_linked
from relcon.binary.linkage.model import Linking
from relcon.errors import RelconError

_IDENTITY = struct.Struct("<6s10xHH")
_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_RELOCATABLE, _EXECUTABLE, _SHARED = 1, 2, 3
_HOSTS = (21, 62, 183)  # ppc64le, x86-64, aarch64


def read_linking(file: BinaryIO) -> Linking | None:
    """None for what a CUDA host's linker does not take, such as a cubin or 32-bit code."""
    file.seek(0)
    magic, kind, machine = _IDENTITY.unpack(file.read(_IDENTITY.size).ljust(_IDENTITY.size))
    try:
        if magic == _ELF64_LITTLE_ENDIAN and machine in _HOSTS and kind in (_EXECUTABLE, _SHARED):
            return read_linked(file)
    except (ELFError, struct.error, ValueError, OverflowError) as error:
        raise RelconError(f"its ELF tables are damaged ({error})") from error
    return None
