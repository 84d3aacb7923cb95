"""Reading an artifact."""

from pathlib import Path

from relcon.binary.model import Inspection
from relcon.binary.survey import Survey


def inspect(path: Path, *, kernels: bool = False) -> Inspection:
    """Where every byte of an archive, a folder or a binary is. Kernels cost several times more."""
    return Survey(path, kernels=kernels).run()
