"""Makefiles."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from relcon.buildfiles import indirection
from relcon.buildfiles.languages import shell
from relcon.buildfiles.languages.shell.commands import output
from relcon.buildfiles.nesting import Nesting
from relcon.buildfiles.syntax import (
    Assign,
    Choice,
    Compare,
    Default,
    Each,
    Expression,
    For,
    If,
    Include,
    Jump,
    Logic,
    Name,
    Operation,
    Statement,
    StatementLayout,
    concat,
    constant,
    idle,
    literal,
    made_unknown,
    may_run,
    negation,
    pinned,
)
from relcon.buildfiles.templates import closing, replacement
from relcon.buildfiles.values import Text, join
from relcon.buildfiles.versions import toolkit_of_function

FILES = r"(^|/)((GNU)?makefile|make\.(inc|sys|config|defs))([._-][\w.-]+)?|\.(mk|make|mak)"

_LINE = re.compile(r"^[ \t]*define\b(?s:.*?)^[ \t]*endef|(?:\\\r?\n|[^\r\n])+", re.MULTILINE)
_CONDITIONAL = re.compile(r"(?P<else>else\b)?\s*(?:(?P<if>ifn?(?:eq|def))\b\s*(?P<test>.*))?")
_ASSIGNMENT = re.compile(
    r"(?:(?P<target>[^=:]+):\s+)??(?P<modifiers>(?:(?:export|override|private)\s+)*)"
    r"(?P<name>(?:[\w.-]|\$[({]\w+[)}])+)\s*(?P<sign>[?+!]|:{0,3})=\s*"
)
_DEFINE = re.compile(
    r"define\s+(?P<name>[\w.-]+)\s*(?P<sign>[?+]|:{0,3})=?\s*"
    r"(?!.*(?m:^)[ ]*[\w$][\w.$()-]*[ ]*[:+?]?=)(?P<value>.*?)\s*endef",
    re.DOTALL,
)
"""A value over several lines. One that holds assignments is a template for `$(eval)`."""
_OWN_RECIPE = re.compile(r"[^=:]+::?[^=;]*;\s*")
_EVAL = re.compile(r"\$\(eval\s+(.*)\)")
_EVAL_EACH = re.compile(r"\$\(foreach\s+(\w+),([^,]*),\s*\$\(eval\s+(.*)\)\s*\)")


def parse(text: Text) -> Sequence[Statement]:
    nesting, in_rule, overridden = Nesting(), False, set[str]()
    for match in _LINE.finditer(text.text):
        whole = text.group(match)
        line = whole.without(r"[ \t]*\\\r?\n[ \t]*", " ").without(r"(?<![\\$])#.*").strip()
        conditional = _CONDITIONAL.fullmatch(line.text)
        if not line.text:
            continue
        if line.text == "endif":
            nesting.close(line)
        elif conditional:
            test = _condition(line, conditional) if conditional["if"] else None
            if test and not conditional["else"]:
                nesting.open(If(line, test, []))
            else:
                nesting.otherwise(test)
        elif in_rule and whole.text.startswith("\t"):
            nesting.add([_recipe(line)])
        elif setting := _ASSIGNMENT.match(line.text):
            nesting.add(_minding_overrides(line, setting, overridden))
            in_rule = False
        elif statements := list(_statements(line)):
            nesting.add(statements)
        else:
            rule, in_rule = _OWN_RECIPE.match(line.text), True
            nesting.add([_recipe(line.slice(rule.end()))] if rule else [])
    start, body = text.slice(0, 0), indirection.link(nesting.statements)
    return [*(Assign(start, n, constant(start, False)) for n in overridden), *body]


def _recipe(line: Text) -> Statement:
    return replace(shell.embedded(line.without(r"^[@+-]+"), _string), deferred=True)


def _minding_overrides(line: Text, setting: re.Match[str], seen: set[str]) -> Sequence[Statement]:
    """Read an assignment. Once one with `override` has run, Make ignores those without."""
    at, body = line.slice(0, 0), _for_its_target(line, setting)
    is_overridden = Name(at.reading(f"{setting['name']} is overridden"), f"!{setting['name']}")
    if setting["target"]:
        return body
    if "override" in setting["modifiers"]:
        seen.add(is_overridden.name)
        return [*body, Assign(at, is_overridden.name, constant(at, True))]
    return [If(at, negation(is_overridden), body)] if is_overridden.name in seen else body


def _for_its_target(line: Text, setting: re.Match[str]) -> Sequence[Statement]:
    """Read an assignment. One that names a target holds only while that target is made."""
    body: list[Statement] = [_assignment(line, setting, line.slice(setting.end()))]
    if not (target := setting["target"]):
        return body
    if toolkit := toolkit_of_function(target):
        return pinned(line, toolkit, body)
    return [If(line.slice(0, 0), may_run(line, target), body)]


def _statements(line: Text) -> Iterator[Statement]:
    """Read a line outside a recipe. A rule has no statement."""
    if setting := _ASSIGNMENT.match(line.text):
        yield from _for_its_target(line, setting)
    elif included := re.match(r"[-s]?include\s", line.text):
        paths = re.compile(r"\S+").finditer(line.text, included.end())
        yield from (Include(line.group(path)) for path in paths)
    elif line.text.startswith("$(error "):
        yield Jump(line, "fail")
    elif defined := _DEFINE.fullmatch(line.text):
        yield _assignment(line, defined, line.group(defined, "value"))
    elif gone := re.fullmatch(r"undefine\s+(\S+)", line.text):
        yield Assign(line.slice(0, 0), gone[1], constant(line, None))
    elif inner := _EVAL.fullmatch(line.text):
        yield from _evaluated(line.group(inner, 1))
    elif loop := _EVAL_EACH.fullmatch(line.text):
        at, body = line.group(loop, 2), _evaluated(line.group(loop, 3))
        yield For(at, loop[1], _words(_string(at)), body, StatementLayout(" "))
    elif "$(eval" in line.text and not line.text.startswith("define"):
        yield from _set_somehow(line)
    elif ":" not in line.text or line.text.startswith(("define", "$(info", "$(warning")):
        yield idle(line)


def _evaluated(line: Text) -> Sequence[Statement]:
    """Read what `$(eval)` is given. Its references are expanded at once."""
    body = list(_statements(line))
    for statement in body:
        if isinstance(statement, Assign):
            statement.lazy, statement.layout = False, StatementLayout()
    return _set_somehow(line) if line.text.startswith("$(call") else body or [idle(line)]


def _set_somehow(line: Text) -> list[Statement]:
    """Read a line that evaluates text. What it, or a template that it calls, assigns is unknown."""
    called = "|".join(re.findall(r"\$\(call\s+([\w-]+)", line.text))
    templates = re.findall(rf"(?ms)^define\s+(?:{called})\s(.*?)^endef", line.source.text)
    text = "\n".join([line.text, *templates])
    names = dict.fromkeys(re.findall(r"(?m)(?:^|\$\(eval)[ ]*([\w.-]+)\s*[:+?]?=", text))
    return [*(made_unknown(line, name) for name in names), idle(line)]


def _assignment(line: Text, setting: re.Match[str], at: Text) -> Assign:
    name, sign = setting["name"], setting["sign"]
    value, replaces = _string(at), None
    if sign == "!":
        value = output(at, at, _string)
    elif sign == "?":
        value = Default(at, name, value)
    elif sign == "+":
        value = _spaced(Operation(at, "chain", [Name(at.slice(0, 0), name), value]))
        replaces = line.group(setting, "sign").reading(":")
    layout = StatementLayout("" if '"' in at.text else " ", replaces, line.reading(""))
    return Assign(at, name, value, layout, lazy=not sign.startswith((":", "!")))


def _condition(line: Text, conditional: re.Match[str]) -> Expression:
    keyword, test = conditional["if"], line.group(conditional, "test")
    negated = keyword.startswith("ifn")
    if keyword.endswith("def"):
        at = test.reading(f"not (defined {test.text})" if negated else f"defined {test.text}")
        return Compare(at, "filled", Name(test, test.text), negated=negated)
    quoted = re.fullmatch(r"""(["'])(.*)\1\s+(["'])(.*)\3""", test.text)
    sides = (
        [test.group(quoted, n) for n in (2, 4)]
        if quoted
        else _arguments(test.slice(1, len(test.text) - 1))
    )
    if len(sides) != 2:
        return Operation(test, "")
    left, right = (side.strip() for side in sides)
    at = test.reading((" != " if negated else " == ").join(s.text or '""' for s in (left, right)))
    return Compare(at, "==", _string(left), _string(right), negated=negated)


def _string(text: Text) -> Expression:
    parts: list[Expression] = []
    position = 0
    while match := re.compile(r"\$(.)").search(text.text, position):
        parts += [literal(text.slice(position, match.start()))] if match.start() > position else []
        position = closing(text.text, match.end() - 1) if match[1] in "({" else match.end()
        at = text.slice(match.start(), position)
        if match[1] in "({":
            parts.append(_reference(at, at.slice(2, len(at.text) - 1)))
        else:
            parts.append(literal(at.slice(1)) if match[1] == "$" else Name(at, match[1]))
    rest = [literal(text.slice(position))] if position < len(text.text) or not parts else []
    return concat(text, parts + rest)


def _reference(at: Text, inside: Text) -> Expression:
    if re.fullmatch(r"[\w.-]*", inside.text):
        return Name(at, inside.text) if inside.text else constant(at, "")
    if swap := re.fullmatch(r"([\w.-]+):([^=$]*)=([^$]*)", inside.text):
        old, new = (inside.group(swap, n) for n in (2, 3))
        stem = Text("" if "%" in old.text else "%")
        return _patterned(at, join([stem, old]), join([stem, new]), Name(at, swap[1]))
    if not (call := re.match(r"([\w-]+)\s+", inside.text)):
        return indirection.computed_name(at, inside, _string)
    if call[1] == "shell":
        return output(at, inside.slice(call.end()), _string)
    has_three = call[1] in ("foreach", "subst", "patsubst")
    texts = _arguments(inside.slice(call.end()), most=2 if has_three else 9)
    if call[1] == "patsubst" and texts[2:] and "$" not in texts[0].text + texts[1].text:
        return _patterned(at, texts[0].strip(), texts[1].strip(), _string(texts[2]))
    return _function(at, call[1], texts[0].text.strip(), list(map(_string, texts)))


def _function(at: Text, function: str, first: str, arguments: list[Expression]) -> Expression:
    item, empty = Name(at.slice(0, 0), "$item"), constant(at, "")
    match function, arguments:
        case "strip", [text]:
            return _spaced(_words(text))
        case "sort", [text]:
            return _spaced(Operation(at, "sorted", [Operation(at, "unique", [_words(text)])]))
        case "subst", [old, new, text]:
            return replacement(at, text, old, new)
        case "filter-out", [unwanted, text] if "%" not in first:
            return _spaced(Operation(at, "without", [_words(text), _words(unwanted)]))
        case "filter" | "filter-out", [patterns, text]:
            none = constant(at, None)
            arms: list[Expression] = [item, none] if function == "filter" else [none, item]
            chosen = Choice(at, _fits(item, patterns), *arms)
            return _spaced(Each(at, item.name, _words(text), chosen))
        case "findstring", [wanted, text]:
            return Choice(at, Compare(at, "in", wanted, text), wanted, empty)
        case "foreach", [_, items, body]:
            return _spaced(Each(at, first, _words(items), body))
        case "addprefix" | "addsuffix", [affix, text]:
            parts = [affix, item][:: 1 if function == "addprefix" else -1]
            return _spaced(Each(at, item.name, _words(text), Operation(at, "concat", parts)))
        case "firstword" | "lastword" | "word" | "wordlist", [*bounds, text]:
            return _by_position(at, function, bounds, _words(text))
        case "if", [test, then, *otherwise]:
            return Choice(at, _spaced(_words(test)), then, otherwise[0] if otherwise else empty)
        case "or" | "and" as operator, _:
            return Logic(at, operator, arguments)
    return Operation(at, "", arguments)


def _by_position(
    at: Text, function: str, bounds: list[Expression], words: Expression
) -> Expression:
    if not bounds:
        return Operation(at, "index", [words, constant(at, "-1" if function[0] == "l" else "0")])
    start = Operation(at, "-", [bounds[0], constant(at, "1")])
    return _spaced(Operation(at, "slice", [words, start, bounds[-1]]))


def _patterned(at: Text, old: Text, new: Text, text: Expression) -> Expression:
    """Read `patsubst`: in each word that fits `old`, `%` carries over to `new`."""
    item = Name(at.slice(0, 0), "$item")
    pattern = constant(at, f"^{re.escape(old.text).replace('%', '(.*)', 1)}$")
    template = literal(new.without("%", r"\1") if "%" in old.text else new)
    changed = Operation(at, "substitute", [item, pattern, template])
    return _spaced(Each(at, item.name, _words(text), changed))


def _fits(word: Name, patterns: Expression) -> Expression:
    at = patterns.at
    if "%" not in at.text or "$" in at.text:
        return Compare(at, "in", word, _words(patterns))
    globs = [constant(at, glob) for glob in at.text.replace("%", "*").split()]
    return Logic(at, "or", [Compare(at, "like", word, glob) for glob in globs])


def _arguments(text: Text, most: int = 1) -> list[Text]:
    """Split at the first few commas that are outside brackets."""
    cuts, depth = [-1], 0
    for match in re.finditer(r"[(){},]", text.text):
        depth += (match[0] in "({") - (match[0] in ")}")
        cuts += [match.start()] if match[0] == "," and not depth and len(cuts) <= most else []
    return [text.slice(a + 1, b) for a, b in zip(cuts, [*cuts[1:], len(text.text)], strict=True)]


def _words(text: Expression) -> Expression:
    return Operation(text.at, "words", [text, constant(text.at, r"\s+")])


def _spaced(items: Expression) -> Expression:
    return Operation(items.at, "join", [items, constant(items.at, " ")])
