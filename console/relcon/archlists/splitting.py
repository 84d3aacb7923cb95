"""Ways to give some builds a value of their own. Each is a proposal, which `editing` proves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from relcon.archlists.model import Site
from relcon.archlists.outcomes import Outcome
from relcon.archlists.resolution import resolve
from relcon.archlists.revising import Revision
from relcon.archlists.splicing import Parts
from relcon.buildfiles import yaml
from relcon.buildfiles.editing import branching
from relcon.buildfiles.editing.respelling import respellings
from relcon.buildfiles.editing.sequences import with_quotes
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.syntax import Name
from relcon.buildfiles.values import Text, Value, texts_in, to_text, unknowns_in
from relcon.changes import Splice
from relcon.gpu import dialects
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import known_releases

Split = tuple[str, Sequence[Splice]]
"""A file, and how to change it."""


def splits(revision: Revision, site: Site, facts: Facts) -> Iterator[Split]:
    """Yield the proposals for a value that is to change, and that other builds share."""
    request, sharers = revision.request, revision.conflicts[site]
    meant = (build for build in request.builds if build not in sharers)
    builds = [build for build in meant if site in revision.before[build].sites]
    for outcome in (way for build in builds for way in revision.before[build].outcomes):
        later = (each for each in outcome.sites if each.where.order > site.where.order)
        readers = (each for each in later if not each.is_computed)
        for reader in readers if site in outcome.sites else ():
            yield from ((reader.path, found) for found in _inlined(revision, reader, outcome))
    groups = [[cuda] for cuda in _bounds(builds, sharers, facts)]
    if able := sorted({build.cuda for build in builds if build.cuda and request.guarded}):
        groups.append([cuda for cuda in able if cuda.major == able[0].major])
    if own := request.toolkit:
        newer = (c for c in known_releases(facts) if any(c == f.cuda for f in request.followers))
        groups.append([own, *(cuda for cuda in newer if cuda.major == own.major)])
    change = revision.changes[site]
    goes = site.only_appends and change.growth == -len(site.entries) and not change.added
    flow = revision.arch_list.flow
    for found in branching.splits(flow, site.where, groups, only_guard=goes):
        yield site.path, found
    inline = (*_as_expression(site, builds, sharers), *_as_ternary(site, groups))
    yield from ((site.path, [found]) for found in inline)


def copies(revision: Revision, facts: Facts) -> Iterator[Split]:
    """Yield the proposals for a new branch, each a copy of one that the request's model takes."""
    arch_list, own, model = revision.arch_list, revision.request.toolkit, revision.request.model
    assert own
    assert model
    # A path or a pin for the model's toolkit would be wrong in the copy.
    spelled = re.compile(rf"(?i)cu[a-z]*\W?{model.major}(?!\d\d)|(?<![\d.]){re.escape(str(model))}")
    harmless = re.compile(rf"(?m)^\s*#.*|{own.major}\W?{own.minor}(?!\d)")
    taken = resolve(arch_list, replace(revision.unset[0], cuda=model), facts).sites
    for site in (each for each in arch_list.statements if each in taken):
        for found in branching.splits(arch_list.flow, site.where, [[own]], only_guard=False):
            copied = "".join(each.text for each in found).replace(site.at.text, "")
            if not spelled.search(harmless.sub("", copied)):
                yield site.path, found


def _bounds(
    builds: Sequence[Environment], sharers: Sequence[Environment], facts: Facts
) -> list[Version]:
    """Return the versions that a test may name to part the builds from the sharers."""
    own = sorted({build.cuda for build in builds if build.cuda})
    others = {other.cuda for other in sharers if other.cuda} - set(own)
    if not own or not others:
        return []
    newer = min((cuda for cuda in others if cuda > own[-1]), default=None)
    older = max((cuda for cuda in others if cuda < own[0]), default=None)
    previous = max((cuda for cuda in known_releases(facts) if cuda < own[0]), default=None)
    return [cuda for cuda in dict.fromkeys([*own, newer, older, previous]) if cuda]


def _inlined(revision: Revision, reader: Site, outcome: Outcome) -> Iterator[list[Splice]]:
    """Spell out, in a later value, what it takes from an earlier one."""
    references = reader.term.references
    for reference in (each for each in references if reader.entries or reader.holds(each.at)):
        value = (outcome.reads or {}).get(reference)
        if isinstance(reference, Name) and not reader.removes and (words := _entries_in(value)):
            parts = Parts(revision.arch_list, reader)
            is_string = isinstance(value, Text) and not reader.is_sequence
            spelled = to_text(value).text if is_string else parts.joined(words)
            if item := parts.item(reference.at):
                is_starred = reader.source.text[item.start - 1] == "*"
                yield [Splice(item.start - is_starred, item.end, spelled)]
                if sum_ := re.compile(r"\s*\+\s*([\[(]\s*)").match(reader.source.text, item.end):
                    joint = reader.statement.layout.separator
                    yield [Splice(item.start, sum_.end(), sum_[1] + spelled + joint)]
            elif sign := reader.statement.layout.replaces:
                start = reader.at.start + bool(re.match("[\"']", reader.at.text))
                lead = (
                    Splice(start, start, spelled) if is_string else parts.first.preceded_by(spelled)
                )
                yield [Splice(sign.start, sign.end, sign.text), lead]


def _entries_in(value: Value) -> list[str]:
    """Return the entries of a value that holds nothing else."""
    text = " ".join(each.text for each in texts_in(value))
    pattern = dialects.FLAG if dialects.FLAG.search(text) else dialects.WORD
    is_pure = not unknowns_in(value) and not pattern.sub("", text).strip(" ;,")
    return [found[0] for found in pattern.finditer(text)] if is_pure else []


def _as_expression(
    site: Site, builds: Sequence[Environment], sharers: Sequence[Environment]
) -> Iterator[Splice]:
    """Choose the value by an Actions expression, on a key in which the rows differ."""
    if not site.entries or site.is_sequence or not site.path.endswith((".yml", ".yaml")):
        return
    whole = Text.at(site.source, site.entries[0].at.start, site.entries[-1].at.end)
    start, end = with_quotes(whole)
    is_operand = (
        site.source.text[:start].rpartition("${{")[2].count("}}") == 0 and start < whole.start
    )
    for test in _tests_of_rows(builds, sharers) if _sees_the_matrix(whole) else ():
        choice = f"{test} && '{whole.text}' || '{whole.text}'"
        if is_operand:
            yield from (Splice(start, end, text) for text in (choice, f"({choice})"))
        quote = '"' * (start < whole.start)
        yield Splice(start, end, f"{quote}${{{{ {choice} }}}}{quote}")


def _as_ternary(site: Site, groups: Sequence[Sequence[Version]]) -> Iterator[Splice]:
    """Split an arm of Python's `a if test else b` in two, by that test with another version."""
    value = site.at.as_written
    for guard in site.term.guards[-1:] if site.path.endswith(".py") else ():
        for test in respellings(guard.at.as_written, [group[0] for group in groups]):
            choice = f"{value} if {test} else {value}"
            yield from (Splice(site.at.start, site.at.end, t) for t in (choice, f"({choice})"))


def _sees_the_matrix(value: Text) -> bool:
    """Tell whether Actions allows `matrix` at a place: in a job, outside its strategy."""
    nodes = (pair for document in yaml.documents(value.source) for pair in yaml.walk(document))
    keys = [keys for keys, node in nodes if node.start <= value.start < node.end][-1:]
    return any(each[:1] == ("jobs",) and each[2:3] != ("strategy",) for each in keys)


def _tests_of_rows(builds: Sequence[Environment], sharers: Sequence[Environment]) -> list[str]:
    def pairs(each: Environment) -> set[tuple[str, str]]:
        texts = {name: v for name, v in each.variables.items() if isinstance(v, Text) and v.known}
        return {(name, v.text) for name, v in texts.items() if name.startswith("matrix.")}

    own = set.intersection(*map(pairs, builds)) if builds else set()
    # A key that only happens to differ, such as the Python version, would not suit new rows.
    telling = r"(?i)cuda|cu(?![a-z])|ctk|toolkit|arch|cpu|os|platform|runner|image|container"
    found = [pair for pair in sorted(own) if not all(pair in pairs(other) for other in sharers)]
    return [f"{name} == '{text}'" for name, text in found if re.search(telling, name)]
