"""Tests on values that a file works out from the toolkit's version, as `${CUDA#*.} -ge 8` is.

The version comes from outside, in a spelling that the file does not state. So the steps are kept as
a formula, and run on the spelling for which the test makes sense.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from packaging.version import Version

from relcon.buildfiles import operations
from relcon.buildfiles.operations import ORDERINGS, Crash, NotFollowed
from relcon.buildfiles.syntax import Order, Relation
from relcon.buildfiles.values import Formula, Number, Text, Unknown, Value

_SPELLINGS = ("{}.{}", "{}{}", "cu{}{}", "{}", "{}{:02}0", "{}{:02}", "{}.{}.1", "{}-{}")
"""12.8, 128, cu128, 12, 12080, 1208, 12.8.1 and 12-8: the likeliest first."""
_PARTS = {"major": "{0}", "minor": "{1}"}
_RELEASES = [Version(f"{major}.{minor}") for major in range(9, 16) for minor in range(10)]
_MAX_SIZE = 2_000
"""Of a formula, in characters. A version takes few steps."""


def formula(operation: str, *arguments: Value) -> Formula | None:
    """Return the formula of an operation, if all that is unknown in it comes from the toolkit."""
    parts = tuple(map(_formula_of, arguments))
    is_sound = None not in parts and len(repr(parts)) < _MAX_SIZE
    return (operation, *parts) if is_sound and operation in operations.OPERATIONS else None


def _formula_of(value: Value) -> Formula | None:
    if isinstance(value, Unknown):
        return value.formula
    if isinstance(value, Text):
        kind = "$number" if isinstance(value, Number) else "$text"
        if value.known:
            return kind, value.text
        return formula("concat", *value.parts) if value.parts else None
    if isinstance(value, tuple):
        return formula("list", *value)
    return None if isinstance(value, dict) else ("$constant", value)


@dataclass(frozen=True)
class FormulaTest:
    """A test whose two sides are formulas."""

    relation: Relation
    left: Formula
    right: Formula
    order: Order
    spelling: str = ""

    def holds(self, cuda: Version) -> bool | None:
        with suppress(NotFollowed, Crash):
            left, right = (self._value(side, cuda) for side in (self.left, self.right))
            return operations.compare(self.relation, left, right, self.order)
        return None

    def _value(self, step: Formula, cuda: Version) -> Value:
        match step:
            case "$toolkit", part:
                return Text(_PARTS.get(part, self.spelling).format(cuda.major, cuda.minor))
            case "$text" | "$number" as kind, text:
                return (Text if kind == "$text" else Number)(text)
            case "$constant", bool() | None as constant:
                return constant
        return operations.apply(step[0], [self._value(each, cuda) for each in step[1:]])


def comparison(relation: Relation, left: Value, right: Value, order: Order) -> FormulaTest | None:
    """Return a test as formulas, if it tells toolkits apart in some spelling."""
    one, other = _formula_of(left), _formula_of(right)
    if not one or not other or relation in ("defined", "exists"):
        return None
    order = "version" if "version" in (one[0], other[0]) else order
    # A bare variable needs none of this, unless 12.8 may be compared with 12 as a number.
    is_bare = one[0] == "$toolkit" and other[0] in ("$text", "$number", "$constant")
    is_exact = order == "number" or (order == "version" and relation == "==")
    return _spelled(FormulaTest(relation, one, other, order)) if is_exact or not is_bare else None


@lru_cache(maxsize=4096)
def _spelled(test: FormulaTest) -> FormulaTest | None:
    """Choose the first spelling that tells toolkits apart. A bound must be some toolkit's value."""
    for each in (replace(test, spelling=spelling) for spelling in _SPELLINGS):
        verdicts = map(replace(each, relation="==").holds, _RELEASES)
        meets = test.relation not in ORDERINGS or any(verdicts)
        if meets and {True, False} <= set(map(each.holds, _RELEASES)):
            return each
    # What a filter leaves of the version is not empty, whatever the toolkit.
    return replace(test, spelling=_SPELLINGS[0]) if test.right == ("$text", "") else None
