"""Which GPU a CI runner has, by its label."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from relcon.config.model import Cpu
from relcon.config.records import Record
from relcon.errors import RelconError
from relcon.gpu.facts import Facts
from relcon.gpu.gpus import Gpu, GpuFacts, find_gpu
from relcon.gpu.toolkits import known_releases
from relcon.gpu.words import cpus_in

# Cards whose names are also those of instance families.
_AMBIGUOUS = ("A2", "L2", "M10", "P4", "T4G")
# Other vendors' cards and instance types.
_OTHER_HARDWARE = (
    r"rocm\d*|gfx\w+|mi\d{2,3}[a-z]?|radeon|\d*[hntx]pu|gaudi\d?|habana|ascend\w*|910[a-c]\d?|310p"
    r"|neuron|(inf|trn)\d\w?|mlu\d*|musa|maca|mps|macos"
)


class RunnerFacts(Record):
    gpu: str
    """Empty for a runner with no NVIDIA GPU."""
    provider: str = ""
    cpu: Cpu = "x86_64"
    pattern: str = ""


@dataclass(frozen=True)
class Runner:
    family: str
    """The part of the label that identifies its GPU, as the label spells it."""
    gpu: Gpu | None
    provider: str = ""
    cpu: Cpu | None = None


@lru_cache(maxsize=4096)
def find_runner(facts: Facts, label: str) -> Runner | None:
    """Identify a label by its own row, else by a card's name, else by an instance family."""
    types = facts.table("runners", RunnerFacts)
    whole = [key for key in types if key.lower() == label.lower()]
    if whole:
        return _runner(facts, label, types[whole[0]])
    if not _word("nvidia|cuda", label) and (other := _word(_OTHER_HARDWARE, label)):
        return Runner(other[0], None)
    named = _named_card(facts, label)
    cpu = next(iter(cpus_in(label)), None)
    for key in sorted(types, key=len, reverse=True):
        for pattern in filter(None, (re.escape(key), types[key].pattern)):
            # Short family names turn up by chance, and a cloud's family has one kind of CPU.
            fits = cpu in (None, types[key].cpu) or not types[key].provider
            if fits and (found := _word(pattern, label)):
                runner = _runner(facts, found[0], types[key])
                contradicted = named and named.gpu != runner.gpu and types[key].provider
                return named if contradicted else runner
    return named


def seems_to_have_gpu(label: str) -> bool:
    return bool(re.search(r"(?i)gpu|nvidia|cuda", label)) and not _word("amd|intel", label)


def fitting_runner(facts: Facts, like: Runner, fits: Callable[[Gpu], bool]) -> Runner | None:
    """Return a runner that fits, preferring the same provider and a GPU still supported."""
    current = list(known_releases(facts).values())[-1].archs
    types = facts.table("runners", RunnerFacts).items()
    ranked = [
        (runner.provider != like.provider, str(gpu.number) not in current, order, runner)
        for order, runner in enumerate(_runner(facts, key, row) for key, row in types)
        if (gpu := runner.gpu) and fits(gpu) and runner.cpu == (like.cpu or "x86_64")
    ]
    return min(ranked)[-1] if ranked else None


def relabelled(facts: Facts, label: str, wanted: str) -> str:
    """Return the new label. A bare family or card replaces only that part of the old one."""
    old = find_runner(facts, label)
    if not old or old.family == label or not (own := _word(re.escape(old.family), label)):
        return wanted
    family = facts.table("runners", RunnerFacts).get(wanted)
    is_card = not family and (card := _named_card(facts, wanted)) and card.family == wanted
    if is_card and old.provider:
        raise RelconError(
            f"{label} names a family of {old.provider}'s, and '{wanted}' is a GPU",
            "Give a family or a whole label.",
        )
    if is_card or (family and old.provider and old.provider == family.provider):
        return label[: own.start()] + wanted + label[own.end() :]
    return wanted


def _runner(facts: Facts, family: str, row: RunnerFacts) -> Runner:
    return Runner(family, find_gpu(facts, row.gpu) if row.gpu else None, row.provider, row.cpu)


def _named_card(facts: Facts, label: str) -> Runner | None:
    for name, row in facts.table("gpus", GpuFacts).items():
        for spelling in (name, *row.aliases):
            words = spelling.lower().split()
            if spelling in _AMBIGUOUS or words[-1] not in label.lower():
                continue
            if found := _word(rf"(\d+x)?{'[-_ ]?'.join(map(re.escape, words))}(x\d+)?", label):
                return Runner(found[0], find_gpu(facts, name))
    return None


def _word(pattern: str, label: str) -> re.Match[str] | None:
    try:
        return re.search(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", label, re.IGNORECASE)
    except re.error as error:
        raise RelconError(f"facts.runners: the pattern '{pattern}' is bad: {error.msg}") from error
