"""Find which major versions of CUDA the parts of an install ask for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from relcon.gpu.words import MAJOR_SUFFIX
from relcon.linkage.analysis import Linkage
from relcon.linkage.install import InstalledBinary
from relcon.linkage.loader import Load

_SUFFIXED_WHEEL = re.compile(rf"nvidia[\w.-]*{MAJOR_SUFFIX}\b(?!.*\bextra\b)", re.IGNORECASE)


@dataclass(frozen=True)
class MajorUse:
    """One piece of evidence for the CUDA major that a binary goes with."""

    binary: InstalledBinary
    evidence: str
    majors: frozenset[int]

    def __str__(self) -> str:
        return f"{self.evidence} (CUDA {' or '.join(map(str, sorted(self.majors)))})"


def major_uses(linkage: Linkage, load: Load) -> list[MajorUse]:
    """Return the first evidence in a load for each set of majors."""
    root = load.root
    signs = [(root, f"the install has {root.name}", root.linking.soname or root.name)]
    signs += [(need.user, f"{need.user.name} needs {need.name}", need.name) for need in load.needs]
    uses: dict[frozenset[int], MajorUse] = {}
    for binary, evidence, soname in signs:
        if majors := linkage.libraries.cuda_majors(soname):
            uses.setdefault(majors, MajorUse(binary, evidence, majors))
    return list(uses.values())


def clashes(uses: dict[Load, list[MajorUse]]) -> Iterator[tuple[str, MajorUse, MajorUse]]:
    """Yield each pair of conflicting majors once, with where they meet: `process` or `install`."""
    variants = _toolkit_variants(uses)
    overall: dict[frozenset[int], MajorUse] = {}
    for use in (use for load in uses if load not in variants for use in uses[load]):
        overall.setdefault(use.majors, use)
        overall.update({each.majors: each for each in _required_major(use.binary)})
    groups = [*(("process", own) for own in uses.values()), ("install", [*overall.values()])]
    seen = set()
    for where, group in groups:
        for first, second in combinations(group, 2):
            pair = frozenset([first.majors, second.majors])
            if first.majors.isdisjoint(second.majors) and pair not in seen:
                seen.add(pair)
                yield where, first, second


def _toolkit_variants(uses: dict[Load, list[MajorUse]]) -> set[Load]:
    """Return the builds of one library for several toolkits: their paths differ only in numbers."""
    families = defaultdict(list)
    for load in filter(uses.get, uses):
        families[re.sub(r"[\d.]+", "", load.root.place)].append(load)
    mixed = (loads for loads in families.values() if len({uses[x][0].majors for x in loads}) > 1)
    return {load for loads in mixed for load in loads}


def _required_major(binary: InstalledBinary) -> list[MajorUse]:
    """Return the major that the binary's wheel requires, if its requirements name just one."""
    found = list(filter(None, map(_SUFFIXED_WHEEL.match, binary.artifact.requires)))
    if len({match[1] for match in found}) != 1:
        return []
    return [MajorUse(binary, f"the wheel requires {found[0][0]}", frozenset([int(found[0][1])]))]
