"""Matches lines against signatures: how tools word a cause, what it names, and how to fix it."""

import functools
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Annotated, Literal

from ahocorasick_rs import BytesAhoCorasick
from msgspec import Meta, structs

from relcon.artifacts.linking import source_file_of
from relcon.artifacts.symbols import demangle
from relcon.config.model import Config
from relcon.config.records import Record, convert
from relcon.errors import RelconError
from relcon.logs.lines import LogLine, is_quoted, is_warning, joined
from relcon.logs.model import Remedy
from relcon.units import format_size

Fields = dict[str, str]
"""What the named groups captured. Those whose name starts with `_` are not culprits."""

SignatureRole = Literal["cause", "last-resort", "warning", "context"]

MOST_WRAPPED_LINES = 4
_NARROWEST_CONSOLE, _WIDEST_CONSOLE = 79, 1000
_compiled = functools.cache(re.compile)


class SignatureCase(Record):
    """Another summary, fix or id, for when the captured fields match `when`."""

    when: dict[str, str]
    id: str | None = None
    """Empty where the line is no cause after all."""
    summary: str | None = None
    fix: str = ""


class Signature(Record):
    """How tools report one cause of failure. docs/builds.md explains the keys."""

    id: Annotated[str, Meta(min_length=1)]
    patterns: Annotated[tuple[str, ...], Meta(min_length=1)]
    triggers: Annotated[tuple[Annotated[str, Meta(min_length=3)], ...], Meta(min_length=1)]
    summary: str = "{_line}"
    fix: str = ""
    details: tuple[str, ...] = ()
    above: tuple[str, ...] = ()
    below: tuple[str, ...] = ()
    cases: tuple[SignatureCase, ...] = ()
    role: SignatureRole = "cause"
    replaces: tuple[str, ...] = ()
    same: str | None = None
    remedy: Remedy | None = None
    locate: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return hash((self.id, self.summary, self.fix))


@dataclass(frozen=True)
class SignatureMatch:
    signature: Signature
    diagnosis: Signature
    """The signature, changed by the first of its `cases` that applies."""
    fields: Fields
    span: tuple[int, int]

    def with_context(self, above: str, below: str) -> "SignatureMatch":
        """Add the fields that the text above and below gives. The nearest match counts."""
        fields, onward = self.fields, " ".join([*self.fields["_line"].split(), below])
        for pattern in self.signature.below:
            fields = _captured(_compiled(pattern).search(onward)) | fields
        for pattern in self.signature.above:
            fields = _captured([None, *_compiled(pattern).finditer(above)][-1]) | fields
        return _apply_cases(self.signature, fields, self.span)

    def refines(self, part: "SignatureMatch") -> bool:
        """Tell whether this names a more exact cause than the match of only its first line."""
        is_related = self.signature is part.signature or part.signature.id == "compile-error"
        return is_related and self.diagnosis.id != part.diagnosis.id


class Signatures:
    """The project's own signatures, followed by relcon's."""

    def __init__(self, config: Config) -> None:
        self._all = [*_validated(config.signatures), *_shipped()]
        self._owners = [index for index, one in enumerate(self._all) for _ in one.triggers]
        words = (word.lower().encode() for one in self._all for word in one.triggers)
        self._search = BytesAhoCorasick(words).find_matches_as_indexes
        self.match = functools.lru_cache(1024)(self._match)

    @property
    def triggers(self) -> set[str]:
        """The words to search the whole log for. Last resorts are sought only near errors."""
        sought = (signature for signature in self._all if signature.role != "last-resort")
        return {trigger.lower() for signature in sought for trigger in signature.triggers}

    def to_locate(self, id: str) -> list[str]:
        """Return the groups to look up in the worktree for a cause with this id."""
        signatures = (one for one in self._all if id in (one.id, *(case.id for case in one.cases)))
        return list(dict.fromkeys(group for one in signatures for group in one.locate))

    def match_wrapped(self, lines: Sequence[LogLine]) -> tuple[SignatureMatch, int] | None:
        """Match a message that wraps from the first line onto later ones, and count its lines."""
        for count in range(2, min(len(lines), MOST_WRAPPED_LINES) + 1):
            if len(lines[count - 2].text) > _WIDEST_CONSOLE or self.match(lines[count - 1].text):
                return None
            for text, first_break in _unwrapped(lines[:count]):
                found = self.match(text)
                if found and found.span[0] < first_break < found.span[1]:
                    alone = self.match(lines[0].text)
                    if not alone or found.refines(alone):
                        return found, count
        return None

    def _match(self, text: str) -> SignatureMatch | None:
        """Match a line against the signatures whose triggers it holds. The first match wins."""
        lower = f" {text.lower()}"  # A trigger that starts with a space can start the line.
        indices = {self._owners[at] for at, *_ in self._search(lower.encode(), overlapping=True)}
        for signature in (self._all[index] for index in sorted(indices)):
            matches = (_compiled(pattern).search(text) for pattern in signature.patterns)
            if not (match := next(filter(None, matches), None)):
                continue
            takes_warnings = signature.role in ("warning", "context")
            if not is_quoted(match) and (takes_warnings or not is_warning(match)):
                fields = {"_line": text.strip()} | _captured(match)
                if "library" in fields:  # conda-build lists all that it misses on one line.
                    every = (_captured(one).get("library") for one in match.re.finditer(text))
                    fields["library"] = "\n".join(filter(None, every))
                for pattern in signature.details:
                    fields = _captured(_compiled(pattern).search(text)) | fields
                found = _apply_cases(signature, _with_derived(fields), match.span())
                return found if found.diagnosis.id else None
        return None


@functools.cache
def _shipped() -> list[Signature]:
    text = (files("relcon_assets") / "signatures.toml").read_text(encoding="utf-8")
    return convert(tomllib.loads(text)["signatures"], list[Signature], "signatures")


def _validated(tables: Iterable[object]) -> Iterator[Signature]:
    for index, table in enumerate(tables):
        signature = convert(table, Signature, where := f"signatures[{index}]")
        conditions = (pattern for case in signature.cases for pattern in case.when.values())
        context = (*signature.details, *signature.above, *signature.below)
        for pattern in (*signature.patterns, *context, *conditions):
            try:
                _compiled(pattern)
            except re.error as error:
                raise RelconError(f"{where}: '{pattern}' is not a pattern: {error}") from error
        yield signature


def _apply_cases(signature: Signature, fields: Fields, span: tuple[int, int]) -> SignatureMatch:
    """Apply the first of the signature's cases whose conditions the fields meet."""
    for case in signature.cases:
        found = [_compiled(text).search(fields.get(key, "")) for key, text in case.when.items()]
        if all(found):
            for match in found:
                fields = _captured(match) | fields
            diagnosis = structs.replace(
                signature,
                id=signature.id if case.id is None else case.id,
                replaces=signature.replaces if case.id is None else (),
                summary=signature.summary if case.summary is None else case.summary,
                fix=case.fix or signature.fix,
                remedy=None if case.fix else signature.remedy,
            )
            return SignatureMatch(signature, diagnosis, fields, span)
    return SignatureMatch(signature, signature, fields, span)


def _unwrapped(lines: Sequence[LogLine]) -> Iterator[tuple[str, int]]:
    """Yield each way to rejoin wrapped lines, with the position of the first break.

    A console cuts lines of equal length anywhere. Other tools wrap between words.
    """
    widths = {len(line.text) for line in lines[:-1]}
    if len(widths) == 1 and min(widths) >= _NARROWEST_CONSOLE:
        yield "".join(line.text for line in lines), len(lines[0].text)
    yield joined(lines), len(joined(lines[:1]))


def _captured(match: re.Match[str] | None) -> Fields:
    groups = match.groupdict() if match else {}
    return {name: value.strip() for name, value in groups.items() if value}


def _with_derived(fields: Fields) -> Fields:
    """Add the fields that a pattern cannot capture: demangled symbols and sizes."""
    if symbol := fields.get("symbol", "").strip('" '):  # MSVC quotes some names.
        # nvcc gives each kernel a stub that is named after it.
        name = re.sub(r"^__device_stub_(_Z\w+).*", r"\1", symbol)
        fields["symbol"] = demangle(name)
        if (unit := source_file_of(symbol)) != symbol:
            fields["unit"] = unit
    if "_distance" in fields:
        fields["_excess"] = format_size(abs(int(fields["_distance"])) - int(fields["_reach"]))
    if "_most" in fields:
        fields["_excess"] = format_size(int(fields["_size"], 16) - int(fields["_most"], 16))
    return fields
