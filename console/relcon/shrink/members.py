"""Which files of an artifact may be rewritten."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from relcon.artifacts.formats.pe import SIGNATURE
from relcon.artifacts.model import NESTED, File, Inspection
from relcon.errors import RelconError
from relcon.shrink.source import WRITABLE
from relcon.text import listing

_ARCHIVE_SIGNATURE = re.compile(
    r"[^/]+\.dist-info/RECORD\.(jws|p7s)|\.signature\.p7s|META-INF/[^/]+\.SF", re.IGNORECASE
)
_DETACHED_SIGNATURES = (".sig", ".asc", ".p7s", ".sigstore", ".sigstore.json")


@dataclass(frozen=True)
class LeftAlone:
    path: str
    why: str


def require_writable(inspection: Inspection) -> None:
    if inspection.format not in WRITABLE:
        raise RelconError(
            f"{inspection.path} is a {inspection.format} archive; "
            "relcon writes a wheel, a zip, a library or a folder",
            "Unpack it, and name the folder.",
        )
    for file in inspection.files:
        if _ARCHIVE_SIGNATURE.fullmatch(file.path):
            raise RelconError(
                f"{inspection.path} is signed ({file.path}), and a change would break that",
                "Start from the unsigned build, then sign the result.",
            )


def matching(inspection: Inspection, globs: Sequence[str]) -> list[File]:
    """Return the files whose path or name matches one of the globs, or with no globs, all."""

    def matches(file: File, glob: str) -> bool:
        names = (file.path, PurePosixPath(file.path).name)
        return glob in names or any(fnmatchcase(name, glob) for name in names)

    for glob in globs:
        if not any(matches(file, glob) for file in inspection.files):
            with_code = listing((file.path for file in inspection.files if file.archs), 5)
            raise RelconError(
                f"{glob} matches no member", f"These hold device code: {with_code or 'none'}."
            )
    return [f for f in inspection.files if not globs or any(matches(f, glob) for glob in globs)]


def changeable(
    inspection: Inspection, files: Iterable[File]
) -> tuple[tuple[File, ...], tuple[LeftAlone, ...]]:
    """Split the files into those that can be rewritten, and the others with their reasons."""
    paths, files = Counter(file.path for file in inspection.files), list(files)
    reasons = {file.path: why for file in files if (why := _reason_to_leave(file, paths))}
    left_alone = tuple(LeftAlone(path, why) for path, why in reasons.items())
    return tuple(file for file in files if file.path not in reasons), left_alone


def _reason_to_leave(file: File, paths: Counter[str]) -> str | None:
    if NESTED in file.path:
        return "it lies in an archive inside the artifact"
    if paths[file.path] > 1:
        return "several members have this name"
    if any(section.name == SIGNATURE for section in file.sections):
        return "it is signed, and a change would break its Authenticode signature"
    for suffix in _DETACHED_SIGNATURES:
        if file.path + suffix in paths:
            return f"it is signed, and a change would break {file.path}{suffix}"
    return None
