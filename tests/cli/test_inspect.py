import pytest

from support.fatbins import container, cubin, elf, entry, tarred, wheel
from support.repos import write

BARE = cubin(75)
LIBRARY = elf(
    {".nv_fatbin": container(entry("sm_90", 50_000), entry("compute_90", 20_000)), ".data": BARE}
)


@pytest.fixture
def artifact(tmp_path):
    return wheel(tmp_path, {"demo/libdemo.so": LIBRARY})


def test_json_holds_the_promised_fields(relcon, artifact):
    printed = relcon.json("inspect", "*.whl")
    assert (printed["schema"], printed["size"]) == (1, artifact.stat().st_size)
    assert [(row["arch"], row["entries"], row["bytes"]) for row in printed["archs"]] == [
        ("sm_90", 1, 50_064),
        ("compute_90", 1, 20_064),
    ]
    assert printed["archs"][0]["packed_bytes"] == pytest.approx(50_000, rel=0.05)
    [bare] = printed["bare_cubins"]
    assert (bare["arch"], bare["entries"], bare["count"], bare["bytes"]) == (
        "sm_75",
        1,
        1,
        len(BARE),
    )
    packed = sum(file["packed_bytes"] for file in printed["files"])
    assert packed + printed["overhead_bytes"] == printed["size"]


def test_text_shows_units_and_marks_estimates(relcon, artifact):
    lines = [line.split() for line in relcon("inspect", artifact).out.splitlines()]
    assert lines[2] == ["Arch", "Entries", "Size", "Packed", "Share"]
    assert lines[3][:4] == ["sm_90", "1", "48.9", "KiB"]
    assert lines[3][4].startswith("~")
    assert lines[5][:2] == ["bare", "sm_75"]


@pytest.mark.parametrize(
    ("by", "first"),
    [("file", "demo/libdemo.so"), ("SECTION", ".nv_fatbin"), ("kernel", "[in no kernel]")],
)
def test_other_views_put_the_largest_first(relcon, artifact, by, first):
    assert relcon.json("inspect", artifact, "--by", by)["rows"][0]["name"] == first
    assert first in relcon("inspect", artifact, "--by", by).out.splitlines()[3]


def test_top_folds_the_rest(relcon, artifact):
    rows = relcon.json("inspect", artifact, "--by", "file", "--top", "1")["rows"]
    assert [row["name"] for row in rows] == ["demo/libdemo.so", "[4 others]"]


def test_it_says_when_the_format_allows_no_packed_figure(relcon, tmp_path):
    write(tmp_path, {"a.tar.xz": tarred({"libdemo.so": LIBRARY}, "xz")})
    assert "No packed sizes" in relcon("inspect", "a.tar.xz").out
    assert relcon.json("inspect", "a.tar.xz")["archs"][0]["packed_bytes"] is None


def test_it_says_when_there_is_no_device_code(relcon, tmp_path):
    assert "no device code" in relcon("inspect", wheel(tmp_path, {"demo/a.py": b""})).out


def test_a_members_name_cannot_command_the_terminal(relcon, tmp_path):
    out = relcon("inspect", wheel(tmp_path, {"\x1b]0;title\x07\nx": b"x"}), "--by", "file").out
    assert "\ufffd]0;title\ufffd x" in out


def test_a_glob_must_match(relcon):
    assert "dist/*.whl matches nothing" in relcon.refuses("inspect", "dist/*.whl")
