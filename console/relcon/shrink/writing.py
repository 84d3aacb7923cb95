"""Writing a smaller artifact: rewrite its binaries, pack them, and verify the result."""

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import call
from pathlib import Path
from tempfile import TemporaryDirectory

from relcon import activity
from relcon.artifacts.blob import Blob, naming
from relcon.artifacts.indexes import refusals
from relcon.artifacts.model import File, Inspection
from relcon.artifacts.parallel import in_threads
from relcon.errors import RelconError
from relcon.files import replacing
from relcon.gpu.facts import Facts
from relcon.shrink import deflating
from relcon.shrink.repacking import RECORD, Content, repack, updated_record
from relcon.shrink.rewriting import Rewrite, rewrite
from relcon.shrink.source import InputArtifact, UnpackedBinary
from relcon.shrink.verification import verify_artifact, verify_binary
from relcon.text import listing
from relcon.units import format_size


@dataclass(frozen=True)
class Recipe:
    """What is done to an artifact."""

    rewrites: Mapping[str, Rewrite] = field(default_factory=dict)
    """For each binary that changes, by its path."""
    deflate_level: int = deflating.QUICK
    deflates_everything: bool = False
    """If false, a zip's unchanged members are copied as they are."""

    def files(self, inspection: Inspection) -> list[File]:
        return [file for file in inspection.files if file.path in self.rewrites]


@dataclass(frozen=True)
class WriteResult:
    size: int
    installed_size: int
    warnings: tuple[str, ...] = ()
    refusal: str = ""
    """Why the output is not written."""


def check_output(
    facts: Facts, before: Inspection, name: str, size: int, installed_size: int, limit: int | None
) -> WriteResult:
    """Refuse an output that is over the limit, or that an index would refuse for a new reason."""
    now = list(refusals(facts, name, size, installed_size, before.requires))
    then = refusals(facts, name, before.size, before.expanded_size, before.requires)
    known = {one.fix for one in then}
    refusal = next((str(one) for one in now if one.fix not in known), "")
    if limit is not None and size > limit:
        refusal = f"it is {format_size(size - limit)} over the limit of {format_size(limit)}"
    return WriteResult(size, installed_size, tuple(f"{one}." for one in now), refusal)


def write(
    facts: Facts,
    source: InputArtifact,
    inspection: Inspection,
    recipe: Recipe,
    output: Path,
    *,
    limit: int | None = None,
    force: bool = False,
) -> WriteResult:
    """Write the output whole, or not at all. `force` writes it in spite of a refusal."""
    require_apart(source.path, output)
    contents, warnings = {}, []
    for binary in source.binaries(recipe.files(inspection)):
        with naming(binary.name):
            contents[binary.name], caveat = _rewritten(source, binary, recipe.rewrites[binary.name])
        if caveat:
            warnings.append(f"In {binary.name} freed bytes stay as zeros, since {caveat}.")
    for name in filter(RECORD.fullmatch, source.members):
        old = b"".join(source.members[name].chunks())
        if (new := updated_record(name, old, contents)) != old:
            contents[name] = Content(Blob.of(new), hashlib.sha256(new).digest())
    growth = sum(new.blob.size - source.members[name].size for name, new in contents.items())
    installed_size = inspection.expanded_size + growth
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".relcon-", dir=output.parent) as folder:
        name = (source.path.resolve() if source.format == "folder" else source.path).name
        _write_draft(source, draft := Path(folder, name), contents, recipe)
        size = draft.stat().st_size if draft.is_file() else inspection.size + growth
        outcome = check_output(facts, inspection, output.name, size, installed_size, limit)
        if outcome.refusal and not force:
            return outcome
        if wrong := verify_artifact(source, draft, contents):
            warnings.append(f"The input's RECORD is wrong about {listing(wrong, 3)}, and still is.")
        draft.replace(output)
    return WriteResult(size, installed_size, (*warnings, *outcome.warnings))


def output_path(artifact: Path, given: str) -> Path:
    """Return where to write. In a folder, a file keeps its name."""
    path = Path(given)
    if not artifact.is_dir() and (path.is_dir() or given.endswith("/")):
        path /= artifact.name
    require_apart(artifact, path)
    return path


def require_apart(source: Path, output: Path) -> None:
    """Refuse an output that would take the place of the input, or of anything but a file."""
    if output.exists() and output.samefile(source):
        raise RelconError(f"{output} is the input, which is never changed", "Name another output.")
    if not source.is_dir():
        if output.exists() and not output.is_file():
            raise RelconError(f"{output} is not a regular file", "Name a file or a folder.")
    elif output.resolve().is_relative_to(source.resolve()):
        raise RelconError(f"{output} is inside the input", "Name a folder outside it.")
    elif output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise RelconError(f"{output} is not an empty folder", "Name a new one.")


def _rewritten(source: InputArtifact, binary: UnpackedBinary, how: Rewrite) -> tuple[Content, str]:
    blob, caveat = rewrite(source, binary, how)
    digest = hashlib.sha256()

    def hash_it() -> None:
        for chunk in blob.chunks():
            activity.stop_if_cancelled()
            digest.update(chunk)

    jobs: list[Callable[[], None]] = [hash_it, lambda: verify_binary(binary, blob, how)]
    list(in_threads(call, jobs))
    return Content(blob, digest.digest()), caveat


def _write_draft(
    source: InputArtifact, draft: Path, contents: Mapping[str, Content], recipe: Recipe
) -> None:
    if source.format == "zip":
        level, everything = recipe.deflate_level, recipe.deflates_everything
        with replacing(draft) as file:
            repack(source, file, contents, level, everything=everything)
        return
    sizes = (contents[n].blob.size if n in contents else m.size for n, m in source.members.items())
    written, done, total = dict[tuple[int, int], Path](), 0, sum(sizes)

    def copy(old: Path, new: Path) -> None:
        """Write one file. Hard links stay linked, as long as their content stays the same."""
        nonlocal done
        name = os.fsencode(new.relative_to(draft if draft.is_dir() else draft.parent))
        content, status = contents.get(name.decode(errors="replace")), old.stat()
        if not old.is_file():
            raise RelconError(f"{old} is not a regular file")
        if twin := written.get(key := (status.st_ino, hash(content and content.sha256))):
            new.hardlink_to(twin)
            return
        with Blob.open(old) as unchanged, replacing(new) as file:
            for chunk in (content.blob if content else unchanged).chunks():
                activity.progress("Writing", done := done + file.write(chunk), total, "B")
        shutil.copystat(old, new)
        written[key] = new

    if source.format == "file":
        copy(source.path, draft)
        return
    try:
        shutil.copytree(
            source.path, draft, symlinks=True, copy_function=lambda a, b: copy(Path(a), Path(b))
        )
    except shutil.Error as error:  # It gathers its errors in a list.
        [(path, _, why), *_] = error.args[0]
        raise RelconError(f"cannot copy {path}: {why}") from error
