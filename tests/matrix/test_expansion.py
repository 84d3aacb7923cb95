"""Edits of generated Actions matrices, held to GitHub's documented expansion of the result."""

import random
from itertools import product

import pytest
import yaml

from support.repos import write

WORKFLOW = ".github/workflows/ci.yml"
TOOLKITS = ["11.8", "12.4", "12.8"]
SYSTEMS = {"linux": "ubuntu-22.04", "windows": "windows-2022"}


def expanded(matrix):
    axes = {key: items for key, items in matrix.items() if key not in ("include", "exclude")}
    every = (dict(zip(axes, items, strict=True)) for items in product(*axes.values()))
    gone = matrix.get("exclude", [])
    originals = [row for row in every if not any(one.items() <= row.items() for one in gone)]
    added = []
    for entry in matrix.get("include", []):
        fitting = [row for row in originals if all(row[k] == entry[k] for k in axes.keys() & entry)]
        for row in fitting:
            row.update(entry)
        added += [] if fitting else [entry]
    return [*originals, *added]


def generated(rng):
    def some(*keys):
        choices = {"cuda": TOOLKITS, "os": list(SYSTEMS.values())}
        return {key: rng.choice(choices.get(key, ["a", "b"])) for key in keys}

    forms = [("cuda", "gcc"), ("os", "shell"), ("os", "cuda", "python"), ("os", "cuda", "extra")]
    return {
        "os": list(SYSTEMS.values()),
        "cuda": rng.sample(TOOLKITS, 2),
        "python": ["a"],
        "exclude": [some("os", "cuda") for _ in range(rng.randint(1, 2))],
        "include": [some(*keys) for keys in rng.choices(forms, k=rng.randint(1, 3))],
    }


@pytest.mark.parametrize("verb", ["add", "remove", "set"])
def test_an_edit_gives_just_the_rows_asked_for(relcon, tmp_path, verb):
    checked = 0
    for rng in map(random.Random, range(30)):
        matrix, cuda, system = generated(rng), rng.choice(TOOLKITS), rng.choice(["", *SYSTEMS])
        before = expanded(matrix)
        if not all({"cuda", "os"} <= row.keys() for row in before):
            continue
        chosen = [
            r for r in before if r["cuda"] == cuda and r["os"] == SYSTEMS.get(system, r["os"])
        ]
        if not (chosen and (rest := [row for row in before if row not in chosen])):
            continue
        job = {"runs-on": "${{ matrix.os }}", "strategy": {"matrix": matrix}}
        style = rng.choice([False, None])
        write(tmp_path, {WORKFLOW: yaml.dump({"jobs": {"a": job}}, default_flow_style=style)})
        row = f"{cuda},{system}".rstrip(",")
        arguments = {"add": ["--like", row, "--cuda", "13.0"], "set": [row, "--cuda", "13.0"]}

        assert relcon("matrix", verb, *arguments.get(verb, [row])).status == 0

        edited = (tmp_path / WORKFLOW).read_text()
        after = expanded(yaml.safe_load(edited)["jobs"]["a"]["strategy"]["matrix"])
        moved = [row | {"cuda": "13.0"} for row in chosen]
        wanted = {"add": before + moved, "remove": rest, "set": rest + moved}[verb]
        assert sorted(map(sorted, map(dict.items, after))) == sorted(
            map(sorted, map(dict.items, wanted))
        ), edited
        checked += 1
    assert checked >= 10


def test_an_include_with_nothing_left_to_extend_goes_too(relcon, tmp_path):
    matrix = {
        "os": ["ubuntu-22.04", "windows-2022"],
        "cuda": ["11.8", "12.8"],
        "exclude": [{"os": "windows-2022", "cuda": "12.8"}],
        "include": [{"os": "windows-2022", "shell": "pwsh"}],
    }
    write(tmp_path, {WORKFLOW: yaml.dump({"jobs": {"a": {"strategy": {"matrix": matrix}}}})})

    relcon.json("matrix", "remove", "11.8")

    job = yaml.safe_load((tmp_path / WORKFLOW).read_text())["jobs"]["a"]
    assert expanded(job["strategy"]["matrix"]) == [{"os": "ubuntu-22.04", "cuda": "12.8"}]


def test_an_axis_is_not_left_empty(relcon, tmp_path):
    matrix = "{cuda: ['11.8'], include: [{cuda: '12.8'}]}"
    write(tmp_path, {WORKFLOW: f"jobs:\n  a:\n    strategy:\n      matrix: {matrix}\n"})

    relcon.json("matrix", "remove", "11.8")

    after = yaml.safe_load((tmp_path / WORKFLOW).read_text())["jobs"]["a"]["strategy"]["matrix"]
    assert after["cuda"]
    assert expanded(after) == [{"cuda": "12.8"}]
