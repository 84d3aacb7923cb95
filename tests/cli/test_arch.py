import pytest

from support.fatbins import library
from support.repos import commit, git, write

BUILD = """
    TORCH_CUDA_ARCH_LIST="5.0;6.0;7.0;7.5;8.0"
    case ${CUDA_VERSION} in
        12.8) TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST};9.0;12.0+PTX" ;;
        12.6) TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST};9.0+PTX" ;;
    esac
"""
TARGETS = """
    [targets.cu126]
    cuda = "12.6"
    sites = ["ci/build.sh"]

    [targets.cu128]
    cuda = "12.8"
    sites = ["ci/*.sh"]
"""


def effective(relcon, *flags):
    (found,) = relcon.json("arch", "list", *flags)["effective"]
    return found


def test_list_shows_each_site_and_where_each_effective_entry_comes_from(relcon, tmp_path):
    write(tmp_path, {"ci/build.sh": BUILD, "kernels.mk": "MY_SMS = 75 89"})
    base, newer, older, bare = relcon.json("arch", "list")["sites"]
    assert (base["path"], base["line"], base["role"], base["condition"]) == (
        "ci/build.sh",
        1,
        "list",
        None,
    )
    assert (newer["role"], newer["sass"], newer["ptx"]) == (
        "fragment",
        ["sm_90", "sm_120"],
        ["compute_120"],
    )
    assert older["condition"] == "${CUDA_VERSION} == 12.6"
    assert newer["condition"] == "${CUDA_VERSION} == 12.8"
    assert (bare["sass"], bare["ptx"]) == (["sm_75", "sm_89"], None)

    found = effective(relcon, "--cuda", "12.8", "--site", "ci")
    lines = {entry["arch"]: entry["line"] for entry in found["entries"]}
    assert (lines["sm_50"], lines["compute_120"], found["ptx"]) == (1, 3, ["compute_120"])
    assert (
        "ci/build.sh:3  sm_90 sm_120 compute_120" in relcon("arch", "list", "--cuda", "cu128").out
    )


def test_dropping_50_and_60_for_one_toolkit_spares_the_other_and_names_the_cards(relcon, tmp_path):
    commit(tmp_path, "Build", {"ci/build.sh": BUILD, "relcon.toml": TARGETS})
    before = effective(relcon, "--cuda", "12.6")

    preview = relcon.json("arch", "remove", "50,60", "--cuda", "12.8", "--dry-run")
    assert git(tmp_path, "status", "--short") == ""
    done = relcon.json("arch", "remove", "5.0", "6.0", "--target", "cu128")

    assert done == preview | {"written": True}
    assert (
        '+    12.8) TORCH_CUDA_ARCH_LIST="7.0;7.5;8.0;9.0;12.0+PTX" ;;' in done["edits"][0]["diff"]
    )
    assert effective(relcon, "--cuda", "12.6") == before
    assert effective(relcon, "--cuda", "12.8")["sass"][0] == "sm_70"
    lost = done["findings"][0]
    assert (lost["rule"], "GTX 1080" in lost["message"], "V100" in lost["message"]) == (
        "gpu-lost",
        True,
        False,
    )
    assert lost["evidence"] == ["Still served by target cu126: all of them"]


@pytest.mark.parametrize(
    ("path", "content", "choice"),
    [
        ("build.sh", BUILD, ["sm_50", "--cuda", "12.8"]),
        ("build.sh", 'TORCH_CUDA_ARCH_LIST="8.0;9.0;7.5"', ["7.5"]),
        ("a.cmake", "set(CUDAARCHS 80-real 90-real 90-virtual)", ["compute_90"]),
        ("a.sh", "nvcc -gencode arch=compute_80,code=[sm_80,compute_80] k.cu", ["compute_80"]),
    ],
)
def test_adding_back_restores_the_archs(relcon, tmp_path, path, content, choice):
    commit(tmp_path, "Build", {path: content})
    before = effective(relcon, "--cuda", "12.8")
    assert relcon.json("arch", "remove", *choice)["edits"]
    relcon.json("arch", "add", *choice)
    after = effective(relcon, "--cuda", "12.8")
    assert (after["sass"], after["ptx"]) == (before["sass"], before["ptx"])


def test_a_list_that_other_targets_build_is_refused(relcon, tmp_path):
    commit(tmp_path, "Build", {"ci/build.sh": 'CUDAARCHS="50;75"', "relcon.toml": TARGETS})
    assert "CUDA 12.6 would change too" in relcon.refuses(
        "arch", "remove", "50", "--target", "cu128"
    )
    assert git(tmp_path, "status", "--short") == ""


def test_an_edit_that_brings_an_error_says_so_and_exits_1(relcon, tmp_path):
    write(tmp_path, {"build.sh": BUILD})
    added = relcon.json("arch", "add", "120", "--cuda", "12.6", "--dry-run", status=1)
    assert [finding["message"] for finding in added["findings"]] == [
        "CUDA 12.6 cannot build sm_120"
    ]


def test_a_site_can_be_named_from_a_subfolder(relcon, tmp_path):
    commit(tmp_path, "Build", {"ci/build.sh": BUILD, "other.sh": 'CUDAARCHS="50;75"'})
    edits = relcon.json("-C", "ci", "arch", "remove", "50", "--site", "build.sh:1")["edits"]
    assert [edit["path"] for edit in edits] == ["ci/build.sh"]


def test_mistakes_are_named(relcon, tmp_path):
    assert "no arch list was found" in relcon.refuses("arch", "add", "90")
    write(tmp_path, {"build.sh": BUILD, "broken.cmake": "project(k)\nset(CUDAARCHS 75"})
    assert "'ampere' is not an arch" in relcon.refuses("arch", "add", "ampere")
    assert "build.sh:2 holds no arch list" in relcon.refuses(
        "arch", "add", "90", "--site", "build.sh:2"
    )
    assert "broken.cmake:2 cannot be parsed" in relcon.refuses(
        "arch", "add", "90", "--site", "broken.cmake"
    )
    assert relcon.json("arch", "list")["skipped"][0]["line"] == 2
    assert "Nothing to change" in relcon("arch", "remove", "89").out


def test_cards_that_cannot_sit_beside_the_built_artifact_lose_nothing(relcon, tmp_path):
    config = '[targets.wheel]\nartifacts = ["*.so"]'
    write(tmp_path, {"b.sh": 'export CUDAARCHS="80;90"', "relcon.toml": config})
    drop = ("arch", "remove", "80", "--target", "wheel", "--dry-run")
    assert "Jetson Orin" in relcon(*drop).out
    write(tmp_path, {"libk.so": library("sm_80,sm_90", cpu="x86_64")})
    assert "A100" in relcon(*drop).out
    assert "Jetson Orin" not in relcon(*drop).out
    assert "Jetson Orin" not in relcon("arch", "remove", "80", "--dry-run").out


def test_removing_a_number_names_the_entry_that_has_it_with_a_suffix(relcon, tmp_path):
    write(tmp_path, {"b.sh": 'export CUDAARCHS="80;120f"'})
    (note,) = relcon.json("arch", "remove", "120")["findings"]
    assert note["message"] == "This list has no sm_120, but it has sm_120f"
    assert "arch remove 120f" in note["fix"]


def test_an_addition_to_a_list_with_no_known_toolkit_is_held_against_the_rows(relcon, tmp_path):
    write(tmp_path, {"b.sh": "CUDAARCHS=80", "Dockerfile": "FROM nvidia/cuda:12.6.3-devel-ubi8"})
    (warning,) = relcon.json("arch", "add", "90,120", "--site", "b.sh:1")["findings"]
    assert warning["message"] == "The project has rows for CUDA 12.6, which cannot build sm_120"


def test_branches_under_long_conditions_can_be_told_apart(relcon, tmp_path):
    long = " AND ".join(f"OPTION_{number}" for number in range(9))
    conditions = [f"{long} AND FAST", f"SMALL AND {long}", f"LARGE AND {long}"]
    lines = [f"if({each})\nset(CUDAARCHS 80)\nendif()" for each in conditions]
    write(tmp_path, {"a.cmake": "\n".join(lines)})
    shown = relcon("arch", "list").out
    assert all(word in shown for word in ("FAST", "SMALL", "LARGE"))


def test_an_edit_that_brings_an_error_gets_no_tick(relcon, tmp_path):
    write(tmp_path, {"build.sh": 'export CUDAARCHS="80;90"'})
    result = relcon("arch", "add", "120", "--cuda", "12.6")
    assert "▲ Add sm_120 for CUDA 12.6: changed 1 file, and errors remain" in result.out
    assert result.status == 1


def test_each_toolkit_is_told_the_cards_that_it_loses(relcon, tmp_path):
    script = """
        case $CUDA_VERSION in
            12.6) TORCH_CUDA_ARCH_LIST="7.5;8.0" ;;
            12.8) TORCH_CUDA_ARCH_LIST="7.5;8.0;8.6" ;;
        esac
    """
    write(tmp_path, {"build.sh": script})
    found = relcon.json("arch", "remove", "80", "--dry-run")["findings"]
    lost = {each["line"]: each["message"] for each in found}
    assert lost[2].startswith("These cards lose support with CUDA 12.6: A100, A30, A10G")
    assert lost[3] == "These cards lose support with CUDA 12.8: A100, A30"


def test_a_job_whose_toolkit_rejects_an_arch_does_not_get_it(relcon, tmp_path):
    job = """
          cuda{0}:
            env:
              img: builder:cuda{0}
            steps:
              - run: docker run -e CUDAARCHS="70;80" ${{{{ env.img }}}} build
    """
    workflow = "\n        jobs:" + job.format(118) + job.format(128)
    write(tmp_path, {".github/workflows/wheels.yml": workflow})
    assert relcon("arch", "add", "120").status == 0
    sites = relcon.json("arch", "list")["sites"]
    assert ["sm_120" in site["sass"] for site in sites] == [False, True]


SHARED = """
    env:
      TORCH_CUDA_ARCH_LIST: "7.0;8.0"
    jobs:
      wheel:
        strategy:
          matrix:
            cuda: ["11.8.0", "12.4.1"]
        steps:
          - run: pip wheel .
"""


@pytest.mark.parametrize(
    "edit",
    [
        ("add", "90", "--cuda", "12.4"),  # Actions has no `matrix` outside a job.
        ("replace", "80", "120"),
    ],
)
def test_an_edit_that_no_row_could_use_is_refused(relcon, tmp_path, edit):
    write(tmp_path, {".github/workflows/wheels.yml": SHARED})
    assert relcon("arch", *edit).status == 2
