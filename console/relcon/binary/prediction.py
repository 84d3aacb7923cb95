"""How much smaller an artifact would be if some of its files were rebuilt without some archs."""

from collections.abc import Sequence

from relcon.binary.model import File, Inspection
from relcon.cuda.arch import Arch


def saving(
    inspection: Inspection, files: Sequence[File], drop: frozenset[Arch], *, exact: bool = False
) -> int | None:
    """In bytes of the artifact; None where its format allows no figure."""
    codes = [c for file in files for s in file.sections for c in s.codes if c.arch in drop]
    sizes = [code.packed_size for code in codes if code.packed_size is not None]
    return sum(sizes) if len(sizes) == len(codes) else None
