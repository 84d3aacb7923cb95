"""Which symbol versions of the system's libraries a manylinux tag allows."""

import re
from collections.abc import Collection

from packaging.version import Version

from relcon.config.records import Record, convert
from relcon.gpu.facts import Facts

_SYMBOL_VERSION = re.compile(r"([A-Z]+)_(\d{1,4}(?:\.\d{1,4})*)")


class Policy(Record):
    """A row of the `manylinux` fact table: the newest version of each family, such as GLIBCXX."""

    newest: dict[str, Version]
    aarch64: dict[str, Version] = {}
    """The versions that differ on aarch64."""
    named: tuple[str, ...] = ()
    """The versions without a number that this policy is the first to allow."""


def too_new(facts: Facts, glibc: Version, cpu: str | None, versions: Collection[str]) -> list[str]:
    """Return, of each family of symbol versions, the newest that the policy does not allow."""
    policies = _policies(facts)
    # A tag between two policies gets the later one's ceilings. After the last, there are none.
    policy = next((one for since, one in policies.items() if since >= glibc), Policy({}))
    ceilings = {"GLIBC": glibc} | policy.newest
    if cpu != "x86_64" and policies.get(glibc):
        ceilings |= policy.aarch64
    later = {name for since, one in policies.items() if since > glibc for name in one.named}
    worst = {version: version for version in versions if version in later}
    numbered = filter(None, map(_SYMBOL_VERSION.fullmatch, versions))
    for match in sorted(numbered, key=lambda match: Version(match[2])):
        if match[1] in ceilings and Version(match[2]) > ceilings[match[1]]:
            worst[match[1]] = match[0]
    return sorted(worst.values())


def oldest_policy(facts: Facts, cpu: str | None, versions: Collection[str]) -> str | None:
    """Return the oldest policy that allows all the versions, such as `manylinux_2_34`."""
    fitting = (one for one in _policies(facts) if not too_new(facts, one, cpu, versions))
    return next((f"manylinux_{glibc.major}_{glibc.minor}" for glibc in fitting), None)


def _policies(facts: Facts) -> dict[Version, Policy]:
    rows = facts.table("manylinux", Policy).items()
    return dict(sorted((convert(key, Version, "facts.manylinux"), row) for key, row in rows))
