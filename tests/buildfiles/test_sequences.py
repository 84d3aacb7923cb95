import re

import pytest

from relcon.buildfiles.editing.sequences import items_at, removal, with_quotes
from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Text
from relcon.changes import spliced


def items(text, separator):
    """The numbers in a text. With a comma for a separator, each has quotes of its own."""
    whole = Text.at(Source("file", text.encode()))
    words = [whole.group(match) for match in re.finditer(r"\d+", text)]
    spans = [with_quotes(word) if "," in separator else (word.start, word.end) for word in words]
    return dict(zip((w.text for w in words), items_at(whole.source, spans, separator), strict=True))


@pytest.mark.parametrize(
    ("before", "separator", "after"),
    [
        ('A="70;80"', " ", 'A="70;80;90"'),
        ('A="80"', ";", 'A="80;90"'),
        ("['70','80']", ", ", "['70','80','90']"),
        ('[\n  "80",  # A\n]', ", ", '[\n  "80",  # A\n  "90",\n]'),
        ('[\n  "70",\n  "80"  # A\n]', ", ", '[\n  "70",\n  "80",  # A\n  "90"\n]'),
        ("set(A\r\n  70\r\n  80 # A\r\n)", " ", "set(A\r\n  70\r\n  80 # A\r\n  90\r\n)"),
        ("A = \\\n  70 \\\n  80\nB", " ", "A = \\\n  70 \\\n  80 \\\n  90\nB"),
        ("a \\\n  80 \\\n  -o b", " ", "a \\\n  80 \\\n  90 \\\n  -o b"),
        ("a.append(80)", ")\na.append(", "a.append(80)\na.append(90)"),
    ],
)
def test_a_new_item_is_set_apart_as_its_neighbours_are(before, separator, after):
    last = items(before, separator)["80"]
    assert spliced(before, [last.followed_by(last.quoted("90"))]) == after


def test_a_new_first_item_takes_the_separator_after_it():
    first = items('A="80 90"', ";")["80"]
    assert spliced('A="80 90"', [first.preceded_by("70")]) == 'A="70 80 90"'


@pytest.mark.parametrize(
    ("before", "separator", "gone", "after"),
    [
        ('A="70;80;90"', ";", "70", 'A="80;90"'),
        ('A="70;80;90"', ";", "80 90", 'A="70"'),
        ('A="$B;70"', ";", "70", 'A="$B"'),
        ('A="70;$B"', ";", "70", 'A="$B"'),
        ('set(A "70;75" 80)', " ", "80", 'set(A "70;75")'),
        ('set(A "70;75" 80 90)', " ", "75 80", 'set(A "70" 90)'),
        ('[\n  "70",  # A\n  "80",  # B\n]', ", ", "80", '[\n  "70",  # A\n]'),
        ('[\n  "70",  # A\n  "80"\n]', ", ", "80", '[\n  "70"  # A\n]'),
        ("A = \\\n  70 \\\n  80\nB", " ", "80", "A = \\\n  70\nB"),
        ("A = \\\n  70 \\\n  80\nB", " ", "70", "A = \\\n  80\nB"),
    ],
)
def test_an_item_goes_with_one_separator(before, separator, gone, after):
    found = items(before, separator)
    assert spliced(before, removal(found[word] for word in gone.split())) == after
