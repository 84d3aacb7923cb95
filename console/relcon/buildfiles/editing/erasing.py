"""Taking a statement out of a file."""

import re

from relcon.buildfiles.editing.conditionals import conditional_of, is_later_arm
from relcon.buildfiles.flow import Place
from relcon.buildfiles.syntax import Assign, Block, ForToolkit, If
from relcon.buildfiles.values import Text
from relcon.changes import Splice


def lone_guard(place: Place) -> Text | None:
    """Return the `if` that holds this statement and nothing else."""
    if not (parent := _lone_in(place)) or not isinstance(outer := parent.statement, If):
        return None
    return outer.at if outer.at.text and not (outer.otherwise or is_later_arm(parent)) else None


def _lone_in(place: Place) -> Place | None:
    """Return the `if` of which this statement is a whole arm."""
    parent = place.parent
    while parent and isinstance(parent.statement, ForToolkit):
        parent = parent.parent
    if not parent or not isinstance(outer := parent.statement, If):
        return None
    arm = outer.otherwise if place.in_else else outer.body
    return parent if sum(not isinstance(each, Block) for each in arm) == 1 else None


def erasure(place: Place) -> Splice:
    """Take a statement out, with the `if` that holds nothing else."""
    statement = place.statement
    assert isinstance(statement, Assign)
    assert statement.layout.erased
    span, syntax = statement.layout.erased, conditional_of(statement.at.source)
    if guard := lone_guard(place):
        span = guard
    elif _lone_in(place) and syntax and syntax.idle:
        return Splice(span.start, span.end, syntax.idle)
    text = span.source.text
    start = span.source.line_start(span.start)
    rest = re.compile(r"[ \t]*(#[^\r\n]*)?(\r?\n|\Z)").match(text, span.end)
    if rest and not text[start : span.start].strip():
        return Splice(start, rest.end())
    return Splice(span.start, span.end, syntax.idle if syntax else "")
