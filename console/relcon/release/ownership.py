"""Which of an artifact's device code the project's arch list governs."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from relcon.binary.model import File, Inspection
from relcon.config.records import Record
from relcon.cuda.arch import Arch
from relcon.cuda.facts import Facts


class VendorLibrary(Record):
    files: tuple[str, ...]


def own_files(
    facts: Facts, inspection: Inspection, listed: Collection[Arch] = ()
) -> tuple[File, ...]:
    """The files with containers that a rebuild with another list would change.

    Where `listed`, the list as it stands, explains some files, those that it does not explain
    were built with another one. Where it explains none, the artifact is older than the list.
    """
    with_code = [file for file in inspection.files if weights([file])]
    own = [file for file in with_code if not _bundled(facts, inspection, file)]
    numbers = {arch.number for arch in listed}
    explained = [file for file in own if {arch.number for arch in weights([file])} == numbers]
    if not explained:
        return tuple(own)
    return tuple(file for file in own if _within(file, numbers))


def weights(files: Iterable[File]) -> Counter[Arch]:
    """What each arch's entries cost: packed where there is a figure, and otherwise raw."""
    total = Counter[Arch]()
    for code in (code for file in files for section in file.sections for code in section.codes):
        total[code.arch] += code.size if code.packed_size is None else code.packed_size
    return total


def _within(file: File, numbers: set[int]) -> bool:
    """Most of its containers hold only listed archs. A few may come from a vendor's archive."""
    fitting = sum(n for archs, n in file.loadable if {arch.number for arch in archs} <= numbers)
    return 2 * fitting >= sum(file.containers.values())


def _bundled(facts: Facts, inspection: Inspection, file: File) -> bool:
    path = PurePosixPath(file.path)
    name, artifact = path.name.lower().removeprefix("lib"), inspection.path.name.lower()
    for vendor, library in facts.table("vendor-libraries", VendorLibrary).items():
        if any(fnmatchcase(name, pattern) for pattern in library.files):
            return vendor not in artifact
    # auditwheel and delvewheel graft into NAME.libs/, and that may include the project's own core.
    grafted = any(part.endswith(".libs") for part in path.parent.parts)
    return grafted and re.split("[-_.]", name)[0] not in re.split("[-_.]", artifact)
