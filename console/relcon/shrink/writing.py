"""Writing a smaller artifact: rewrite its binaries, pack them, and verify the result."""

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from relcon import activity
from relcon.artifacts.blob import Blob, naming
from relcon.artifacts.indexes import refusals
from relcon.artifacts.model import Inspection
from relcon.artifacts.parallel import in_threads
from relcon.errors import RelconError
from relcon.files import replacing
from relcon.gpu.facts import Facts
from relcon.shrink.forecast import Forecast
from relcon.shrink.repacking import RECORD, Content, repack, updated_record
from relcon.shrink.rewriting import Recipe, rewrite
from relcon.shrink.source import InputArtifact
from relcon.shrink.verification import verify_artifact, verify_binary
from relcon.text import listing
from relcon.units import format_size


@dataclass(frozen=True)
class WriteResult:
    size: int
    installed_size: int
    warnings: tuple[str, ...] = ()
    refusal: str = ""
    """Why the output is not written."""


class Writer:
    """Predicts and writes what recipes make of one artifact."""

    def __init__(self, facts: Facts, source: InputArtifact, inspection: Inspection) -> None:
        self._facts, self._source, self._inspection = facts, source, inspection
        self.forecast = Forecast(source, inspection)

    def predict(self, recipe: Recipe, output: Path, limit: int | None = None) -> WriteResult:
        return self._result(output, *self.forecast.sizes(recipe), limit)

    def write(
        self, recipe: Recipe, output: Path, limit: int | None = None, *, force: bool = False
    ) -> WriteResult:
        """Write the output whole, or not at all. `force` writes it in spite of a refusal."""
        source, found = self._source, self._inspection
        _require_apart(source.path, output)
        contents, warnings = self._new_contents(recipe)
        growth = sum(new.blob.size - source.members[name].size for name, new in contents.items())
        output = output.resolve()
        output.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".relcon-", dir=output.parent) as folder:
            name = (source.path.resolve() if source.format == "folder" else source.path).name
            draft = Path(folder, name)
            if source.format == "zip":
                with replacing(draft) as file:
                    repack(source, file, contents, recipe)
            else:
                _copy(source, draft, contents)
            size = draft.stat().st_size if draft.is_file() else found.size + growth
            result = self._result(output, size, found.expanded_size + growth, limit)
            if result.refusal and not force:
                return result
            if wrong := listing(verify_artifact(source, draft, contents), 3):
                warnings.append(f"The input's RECORD is wrong about {wrong}, and still is.")
            draft.replace(output)
        return replace(result, warnings=(*warnings, *result.warnings), refusal="")

    def _new_contents(self, recipe: Recipe) -> tuple[dict[str, Content], list[str]]:
        """Return the verified new content of each member that changes, and any warnings."""
        source, contents, warnings = self._source, {}, []
        for binary in source.binaries(recipe.files(self._inspection)):
            name, how = binary.name, recipe.rewrites[binary.name]
            with naming(name):
                blob, caveat = rewrite(source, binary, how)
                check = partial(verify_binary, binary, blob, how)
                jobs: list[Callable[[], Any]] = [check, partial(_sha256, blob)]
                _, digest = in_threads(call, jobs)
            contents[name] = Content(blob, digest)
            if caveat:
                warnings.append(f"In {name} freed bytes stay as zeros, since {caveat}.")
        for name in filter(RECORD.fullmatch, source.members):
            old = b"".join(source.members[name].chunks())
            if (new := updated_record(name, old, contents)) != old:
                contents[name] = Content(Blob.of(new), hashlib.sha256(new).digest())
        return contents, warnings

    def _result(self, output: Path, size: int, installed: int, limit: int | None) -> WriteResult:
        """Refuse an output that is over the limit, or that an index would newly refuse."""
        old = self._inspection
        now = list(refusals(self._facts, output.name, size, installed, old.requires))
        before = refusals(self._facts, output.name, old.size, old.expanded_size, old.requires)
        known = {one.fix for one in before}
        refusal = next((str(one) for one in now if one.fix not in known), "")
        if limit is not None and size > limit:
            refusal = f"it is {format_size(size - limit)} over the limit of {format_size(limit)}"
        return WriteResult(size, installed, tuple(f"{one}." for one in now), refusal)


def output_path(artifact: Path, given: str) -> Path:
    """Return where to write. In a folder, a file keeps its name."""
    path = Path(given)
    if not artifact.is_dir() and (path.is_dir() or given.endswith("/")):
        path /= artifact.name
    _require_apart(artifact, path)
    return path


def _require_apart(source: Path, output: Path) -> None:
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


def _sha256(blob: Blob) -> bytes:
    digest = hashlib.sha256()
    for chunk in blob.chunks():
        activity.stop_if_cancelled()
        digest.update(chunk)
    return digest.digest()


def _copy(source: InputArtifact, draft: Path, contents: Mapping[str, Content]) -> None:
    """Copy a lone file or a folder to `draft`, with the new contents."""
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
