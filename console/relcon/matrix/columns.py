"""Which of a row's values are its CUDA, cuDNN, NCCL, OS, runner and GPU.

Projects name their keys freely, so a key's words and the shape of its value decide together.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import get_args

from msgspec import structs

from relcon.buildfiles.values import UNKNOWN, Text
from relcon.buildfiles.versions import dotted, version_of, versions_in_tags, versions_installed
from relcon.config.model import Cpu
from relcon.gpu.facts import Facts
from relcon.gpu.gpus import Gpu
from relcon.gpu.runners import find_runner, seems_to_have_gpu
from relcon.gpu.words import MAJOR, OTHER_BACKEND, cpus_in, names_other_backend
from relcon.matrix.branches import in_branch
from relcon.matrix.pins import TITLES, Pin, PinnedLibrary, keyed_pin, named_pins
from relcon.matrix.values import Values

SCRIPT = "run"
"""How the key of a script ends. In a script, only packages and images count as evidence."""
NAMES_A_TOOLKIT = re.compile(
    rf"(?is)(?:cuda|toolkit).{{0,80}}?(?<![\d.]){MAJOR}(?:[._-]\d|\d\b)|cu{MAJOR}\d"
)
"""A loose test for a file that cannot be read."""

CUDA_WORDS = {
    *("cuda", "cu", "ctk", "toolkit", "toolkits", "cudatoolkit", "nvcc", "cudaversion", "cudaver")
}
_CUDA_BACKEND = re.compile(r"(?i)(?<![a-z])(cuda|gpu|nvidia|cu(?=\d))(?![a-z])")
_SWITCH_WORDS = {"enable", "enabled", "use", "with", "build", "has", "is", "version"}
_VERSION_WORDS = {
    *("version", "versions", "ver", "v", "tag"),
    *("major", "minor", "patch", "full", "short"),
}
_NOT_THE_TOOLKIT = {
    *("arch", "archs", "arches", "architecture", "architectures", "compute", "capability"),
    *("capabilities", "cc", "sm", "targets", "samples", "driver", "hpcx", "min", "max", "minimum"),
    *("cudnn", "nccl", "gcc", "devices", "tensorrt", "trt"),
    *OTHER_BACKEND.split("|"),
}
_FILTER_WORDS = {"publish", "upload", "skip", "exclude", "ignore"}
"""A version under such a key picks one of the toolkits, and builds none."""
_RUNNER = {"runs", "runner", "runners", "pool", "instance", "machine", "vmimage", "label", "labels"}
_GENERIC_LABELS = {"self-hosted", "linux", "windows", "x64", "arm64"}
_GPU = {"gpu", "gpus", "card", "accelerator", "device"}

_DISTRIBUTION = re.compile(
    r"(?<![a-z])(?:ubuntu|ubi|rockylinux|almalinux|centos|debian|amzn|manylinux_?)\d[\d._]*(?<=\d)"
)
_SYSTEM = re.compile(
    r"ubuntu|linux|windows|macos|centos|rhel|debian|(?<![a-z])win(?![a-z])", re.IGNORECASE
)
_UNSET_APT_PIN = re.compile(r"""libcudnn\d[\w-]*=…?(["'\s]|$)""")
_LABEL = re.compile(
    rf"{UNKNOWN}?(?:(?i:runner|family|[\w.]*pool)=)?([A-Za-z\d][\w .:/,-]*[A-Za-z\d])"
)
_DOCKER_RUN = re.compile(
    r"""(?m)^[^#\n]*\b(?:docker|podman) +run\b(?:\\\r?\n|.)*?\s["']?"""
    r"""(?P<image>[a-z][\w.-]*/[\w./-]+:(?![\w.-]*-(?:base|runtime)\b)\w[\w.-]*)(?![^\s"'])"""
)
"""A container that a script starts. A `base` or `runtime` image has no compiler."""
_BUILDS = re.compile(r"(?<!docker )(?<!podman )build|wheel|make|nvcc|pip\d? install|setup\.py")
_QUOTED_RUNNER = re.compile(r"""runner["']?\s*:\s*["']…?([\w.-]+)""")


@dataclass(frozen=True)
class Columns:
    cuda: Text | None = None
    pins: tuple[Pin, ...] = ()
    """The most precise first."""
    os: str | None = None
    runner: Text | None = None
    """If there are several, the one with the oldest GPU, which is the first to lose support."""
    gpu_runners: tuple[tuple[Text, Gpu], ...] = ()
    """Each GPU runner that the row itself names."""
    gpu: Gpu | None = None
    cpu: Cpu | None = None
    apt_wants_cudnn: bool = False
    """A script passes the row's cuDNN version to apt, which needs it complete."""


def read_columns(facts: Facts, own: Values, inherited: Values | None = None) -> Columns:
    """Return a row's columns. `inherited` has the values of the files that the row calls."""
    values = own | {f"inherited.{key}": cell for key, cell in (inherited or {}).items()}
    runner = max(_labels(values), key=partial(_runner_rank, facts), default=None)
    machine = find_runner(facts, runner.text) if runner else None
    return Columns(
        cuda=cuda_cell(own),
        pins=_pins(values),
        os=_system(values),
        runner=runner,
        gpu_runners=tuple(_gpu_runners(facts, own)),
        gpu=(machine and machine.gpu) or _named_gpu(facts, values),
        cpu=_cpu(own) or (machine.cpu if machine else None),
        apt_wants_cudnn=any(_UNSET_APT_PIN.search(cell.text) for cell in values.values()),
    )


def cuda_cell(values: Values) -> Text | None:
    """Return the toolkit that the values name, in its most precise spelling."""
    ranked = sorted(_cuda_candidates(values), key=lambda candidate: candidate[0])
    if not ranked:
        return None
    best = dotted(ranked[0][1].text)
    finer = (cell for _, cell in ranked if f"{dotted(cell.text)}.".startswith(f"{best}."))
    cuda = max(finer, key=lambda cell: dotted(cell.text).count("."))
    # `${{ matrix.cuda }}.0` is written where the matrix has it.
    return structs.replace(cuda, end=cuda.pieces[0].end)


def surest_toolkits(values: Values) -> set[str]:
    """Return the toolkits with the best evidence. If there are several, the job builds each."""
    candidates = list(_cuda_candidates(values))
    surest = min((rank for rank, _ in candidates), default=0)
    toolkits = {toolkit_of(cell) for rank, cell in candidates if rank == surest}
    return {toolkit for toolkit in toolkits if "." in toolkit}


def toolkit_of(cuda: Text) -> str:
    """Return the major and minor version, as `12.8`."""
    return ".".join(dotted(cuda.text).split(".")[:2])


def names_cuda(key: str) -> bool:
    return bool(words_of(key) & CUDA_WORDS)


def names_library(key: str, library: PinnedLibrary) -> bool:
    words = words_of(key)
    return library in words and not words & {"hpcx", "tests", "test", "plugin", "frontend", "use"}


def names_runner(key: str) -> bool:
    words = words_of(key)
    return bool(words & _RUNNER or words == {"vm", "image"}) and not words & {"prefix", "count"}


@lru_cache(maxsize=4096)
def words_of(key: str) -> frozenset[str]:
    """Return the words of a key's last part; if they say little, also those of the part before."""
    *parents, last = key.replace("cuDNN", "cudnn").split(".")
    words = frozenset(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", last).lower()))
    vague = words <= {"version", "name", "type", "group", "vm", "image"}
    return words | words_of(".".join(parents)) if vague and parents else words


def leaves_cuda_out(matrix: Values, siblings: Collection[Values]) -> bool:
    """Tell whether a combination switches CUDA off, or has another backend in its place."""
    for key, value in matrix.items():
        words = words_of(key)
        is_switch = words - _SWITCH_WORDS == {"cuda"} or words >= {"cuda", "enable"}
        if is_switch and value.text.lower() in ("false", "off", "no", "0", "none", ""):
            return True
        if names_other_backend(value.text) and not _CUDA_BACKEND.search(value.text):
            alternatives = (other[key].text for other in siblings if key in other)
            if not names_runner(key) and any(map(_CUDA_BACKEND.search, alternatives)):
                return True
    return False


def _cuda_candidates(values: Values) -> Iterator[tuple[int, Text]]:
    """Yield each value that may be the toolkit, with a rank. Lower ranks are surer."""
    # As in `gpu-arch-type: cuda` beside `gpu-arch-version: "12.8"`.
    kinds = [words_of(key) - {"type", "name"} for key, c in values.items() if c.text == "cuda"]
    for key, value in values.items():
        words = words_of(key)
        version = version_of(value)
        if words == {SCRIPT}:
            yield from ((30, one) for one in _in_script(value))
        if words == {SCRIPT} or words & set(TITLES) or (version and words & _FILTER_WORDS):
            continue
        subject = words - _VERSION_WORDS
        typed = subject in kinds and "version" in words
        if version and (typed or (words & CUDA_WORDS and not words & _NOT_THE_TOOLKIT)):
            yield (0 if typed else len(subject - CUDA_WORDS)), version
        elif version and words & CUDA_WORDS and "full" in words:
            yield 20, version
        if len(set(map(toolkit_of, found := versions_in_tags(value)))) == 1:
            yield 10, found[0]


def _in_script(script: Text) -> Iterator[Text]:
    """Yield the toolkits of a script's packages and build containers, outside any branch."""
    found = list(versions_installed(script))
    for match in _DOCKER_RUN.finditer(script.text) if " run" in script.text else ():
        if _BUILDS.search(script.text, match.end()):
            found += versions_in_tags(script.group(match, "image"))
    return (version for version in found if not in_branch(version.source, version.start))


def _pins(values: Values) -> tuple[Pin, ...]:
    pins: list[Pin] = []
    for key, cell in values.items():
        for library in TITLES:
            pins += keyed_pin(library, cell) if names_library(key, library) else []
        pins += named_pins(cell)
    return tuple(sorted(dict.fromkeys(pins), key=lambda pin: pin.only_major))


def _labels(values: Values) -> Iterator[Text]:
    for key, cell in values.items():
        if names_runner(key):
            is_number = cell.text.isdigit() or version_of(cell)
            if not is_number and (label := _LABEL.fullmatch(cell.text)):
                yield cell.group(label, 1)
        elif "matrix" in words_of(key):
            yield from (cell.group(m, 1) for m in _QUOTED_RUNNER.finditer(cell.text))


def _runner_rank(facts: Facts, label: Text) -> tuple[int, ...]:
    """Rank the oldest GPU highest, then known labels, then those that look specific."""
    known = find_runner(facts, label.text)
    gpu = known.gpu if known else None
    hints = seems_to_have_gpu(label.text), label.text.lower() not in _GENERIC_LABELS
    return bool(gpu), -gpu.number if gpu else 0, bool(known), *hints


def _gpu_runners(facts: Facts, values: Values) -> Iterator[tuple[Text, Gpu]]:
    for label in dict.fromkeys(_labels(values)):
        if (known := find_runner(facts, label.text)) and known.gpu:
            yield label, known.gpu


def _named_gpu(facts: Facts, values: Values) -> Gpu | None:
    named = (cell.text for key, cell in values.items() if words_of(key) & _GPU)
    cards = (find_runner(facts, name) for name in named if len(name) < 40)
    return next((card.gpu for card in cards if card and card.gpu), None)


def _system(values: Values) -> str | None:
    """Return the OS: from a key that says so, else from an image, else from a label or a name."""
    settings = {key: cell.text for key, cell in values.items() if words_of(key) != {SCRIPT}}
    for key, text in settings.items():
        if words_of(key) & {"os", "platform", "distro"} and _SYSTEM.search(text):
            return text
    if distributions := _DISTRIBUTION.findall(" ".join(settings.values())):
        return str(max(distributions, key=lambda name: "." in name))
    hints = (text for key, text in settings.items() if words_of(key) & (_RUNNER | {"job"}))
    hint = _SYSTEM.search(" ".join(hints))
    return hint and {"win": "windows"}.get(hint[0].lower(), hint[0].lower())


def _cpu(values: Values) -> Cpu | None:
    about = _RUNNER | {"os", "platform", "arch", "cpu", "job", "cuda"}
    text = " ".join(cell.text for key, cell in values.items() if words_of(key) & about)
    named = [cpu for cpu in get_args(Cpu) if cpu in cpus_in(text)]
    return named[0] if len(named) == 1 else None
