import pytest
from packaging.version import Version

from relcon.checks.runner import CheckRequest, check
from relcon.project import Project
from relcon.release.model import Release
from support.lists import Tree
from support.nvcc import nvcc_command
from support.repos import apply, write

RULES = ["arch-unsupported", "arch-deprecated", "arch-drift"]

CASE = """
    TORCH_CUDA_ARCH_LIST="7.0;7.5"
    case $CUDA_VERSION in
        12.6) TORCH_CUDA_ARCH_LIST="$TORCH_CUDA_ARCH_LIST;9.0" ;;
        12.9) TORCH_CUDA_ARCH_LIST="7.5;12.0" ;;
    esac
"""
WORKFLOW = """
    jobs:
      wheel:
        runs-on: ubuntu-24.04
        strategy:
          matrix:
            cuda: ["12.6", "12.9"]
        steps:
          - run: {}
      docs:
        runs-on: ubuntu-24.04
        steps:
          - run: CUDAARCHS=52 ci/old.sh
"""


def checked(root, files=None, cuda=None):
    overrides = {"cuda": Version(cuda)} if cuda else {}
    return check(
        Release.of(Project.open(write(root, files or {}))),
        CheckRequest(select=RULES, overrides=overrides),
    )


def said(result):
    return [f"{each.severity} {each.place} {each.message}" for each in result.findings]


def test_guards_are_honoured_for_the_toolkit_that_is_asked_about(tmp_path):
    lists = """
        set(CUDAARCHS 75)
        if(CUDAToolkit_VERSION VERSION_LESS 13)
          list(APPEND CUDAARCHS 60)
        endif()
        list(APPEND CUDAARCHS 120-virtual)
    """
    write(tmp_path, {"a.cmake": lists})
    assert said(checked(tmp_path, cuda="12.6")) == [
        "error a.cmake:5 CUDA 12.6 cannot build compute_120"
    ]
    assert said(checked(tmp_path, cuda="12.8")) == ["warning a.cmake:3 CUDA 12.8 deprecates sm_60"]
    assert said(checked(tmp_path, cuda="13.0")) == said(checked(tmp_path)) == []


def test_a_branch_names_its_toolkit_and_the_remedy_spares_the_others(tmp_path):
    script = CASE.replace('12.9) TORCH_CUDA_ARCH_LIST="7.5;', '13.*) TORCH_CUDA_ARCH_LIST+=";')
    result = checked(tmp_path, {"build.sh": script})
    assert said(result) == ["error build.sh:1 CUDA 13.0 to 13.5 cannot build sm_70"]
    apply(result.findings[0].remedy(), tmp_path)
    assert said(checked(tmp_path)) == []
    assert (tmp_path / "build.sh").read_text().startswith('TORCH_CUDA_ARCH_LIST="7.0;7.5"')


def test_a_version_beside_the_list_names_its_toolkit(tmp_path):
    files = {
        "ci.yml": "- {cuda: '11.8', cuda_archs: 60;90a}\n- {cuda: '12.2', cuda_archs: 90a}",
        "Dockerfile": "ARG CUDA=13.0.2\nFROM nvidia/cuda:${CUDA}-devel\nENV CUDAARCHS=70-real",
    }
    assert said(checked(tmp_path, files)) == [
        "error Dockerfile:3 CUDA 13.0 cannot build sm_70",
        "error ci.yml:1 CUDA 11.8 cannot build sm_90a",
    ]


def test_a_new_row_is_judged_against_the_lists_that_it_reaches(relcon, tmp_path):
    workflow = WORKFLOW.format("ci/outer.sh")
    files = {
        "ci/build.sh": CASE,
        "ci/outer.sh": "bash ci/plain.sh",
        "ci/plain.sh": "CUDAARCHS='61;75'",
    }
    write(tmp_path, files | {".github/workflows/w.yml": workflow, "ci/old.sh": "CUDAARCHS=50"})
    assert not checked(tmp_path).failed()

    result = checked(tmp_path, {".github/workflows/w.yml": workflow.replace("12.9", "13.0")})
    assert said(result) == [
        "error ci/build.sh:1 CUDA 13.0 cannot build sm_70",
        "error ci/plain.sh:1 CUDA 13.0 cannot build sm_61",
    ]
    assert "wheel" in result.findings[0].evidence[0]


def test_a_row_with_its_own_list_does_not_reach_the_default(tmp_path):
    workflow = WORKFLOW.format("cmake -DCMAKE_CUDA_ARCHITECTURES=75 .").replace("12.9", "13.0")
    files = {".github/workflows/w.yml": workflow, "CMakeLists.txt": "set(CUDAARCHS 50)"}
    assert said(checked(tmp_path, files)) == []


def test_an_undecided_condition_makes_it_a_warning(tmp_path):
    script = 'CUDAARCHS=75\nif [ "$KIND" = full ]; then CUDAARCHS="70;75"; fi'
    (finding,) = checked(tmp_path, {"a.sh": script}, cuda="13.0").findings
    assert (finding.severity, finding.evidence) == ("warning", ('If "$KIND" = full',))


def test_a_condition_that_may_stand_for_the_toolkit_makes_it_a_warning(tmp_path):
    flag = '    flags = ["-gencode=arch=compute_120,code=sm_120"]'
    files = {"a.py": f"if wants_blackwell:\n{flag}", "b.py": f"if use_cuda:\n{flag}"}
    found = checked(tmp_path, files, cuda="12.6").findings
    assert {each.path: each.severity for each in found} == {"a.py": "warning", "b.py": "error"}


def test_rows_raise_no_alarm_over_side_projects_or_numbers_that_code_may_filter(tmp_path):
    files = {
        ".github/workflows/w.yml": WORKFLOW.format("pip wheel .").replace("12.6", "13.0"),
        "setup.py": 'archs = os.getenv("MY_CUDA_ARCHS", "80;110")',
        "extras/setup.py": 'if cuda >= V("11.8"):\n    TORCH_CUDA_ARCH_LIST = "6.0;9.0"',
    }
    assert said(checked(tmp_path, files)) == ["note setup.py:1 CUDA 12.9 cannot build sm_110"]


def test_an_old_range_is_no_promise_to_build_the_newest_archs(tmp_path):
    lists = """
        set(CUDAARCHS 90)
        if(CUDA_VERSION VERSION_GREATER_EQUAL 11.8)
          list(APPEND CUDAARCHS 89)
        elseif(CUDA_VERSION VERSION_GREATER_EQUAL 11.1)
          list(APPEND CUDAARCHS 86 120)
        endif()
    """
    found = said(checked(tmp_path, {"a.cmake": lists}))
    assert found == ["error a.cmake:5 CUDA 11.1 to 11.7 cannot build sm_120"]


def test_what_cannot_be_judged_is_skipped(tmp_path):
    write(tmp_path, {"a.sh": "CUDAARCHS=50", "third_party/k/b.sh": "CUDAARCHS=35"})
    assert "no toolkit is known for a.sh:1;" in checked(tmp_path).skipped[0].why
    newer = checked(tmp_path, cuda="14.0")
    assert (newer.findings, newer.skipped[0].why) == (
        (),
        "CUDA 14.0 is not in the fact tables, nor installed",
    )


def test_an_installed_nvcc_is_asked_about_a_toolkit_that_the_tables_lack(tmp_path, monkeypatch):
    # The real nvcc, behind a script that gives it a version from the future.
    script = f"""
        #!/bin/sh
        [ "$1" = --version ] && echo "release 14.0, V14.0.1" || exec {nvcc_command()[0]} "$@"
    """
    write(tmp_path, {"toolkit/nvcc": script, "a.sh": "CUDAARCHS='70;90a'"})
    (tmp_path / "toolkit/nvcc").chmod(0o755)
    monkeypatch.setenv("CUDACXX", str(tmp_path / "toolkit/nvcc"))
    assert said(checked(tmp_path, cuda="14.0")) == ["error a.sh:1 CUDA 14.0 cannot build sm_70"]


def test_lists_drift_only_within_a_target(tmp_path):
    files = {"a.sh": 'TORCH_CUDA_ARCH_LIST="7.5;8.0+PTX"', "b.bat": "set MY_SMS=75;86"}
    assert said(checked(tmp_path, files)) == []

    result = checked(tmp_path, {"relcon.toml": '[targets.wheel]\nsites = ["a.sh", "b.bat"]'})
    assert said(result) == [
        "warning b.bat:1 Against the list at a.sh:1, this one has sm_86 and lacks sm_80"
    ]
    apply(result.findings[0].remedy(), tmp_path)
    assert (tmp_path / "b.bat").read_text() == "set MY_SMS=75;80"


def test_a_fault_in_every_branch_is_an_error_whichever_is_taken(relcon, tmp_path):
    ladder = 'if(SMALL)\n  set(CUDAARCHS "{}")\nelse()\n  set(CUDAARCHS "60;90")\nendif()\n'
    for small, status, severities in (("70", 1, ["error"] * 2), ("80", 0, ["warning"])):
        (tmp_path / "CMakeLists.txt").write_text(ladder.format(small))
        found = relcon.json("check", "--cuda", "13.0", status=status)["findings"]
        assert [finding["severity"] for finding in found] == severities


@pytest.mark.parametrize(
    ("rule", "cuda", "before", "after"),
    [
        ("deprecates", "12.9", "all-major", "75-real 80-real 90-real 100-real 120"),
        ("cannot build", "13.0", "70-real 80", "75-real 80"),
        ("cannot build", "13.0", "60", "75"),
        ("cannot build", "13.0", "70 75", "75"),
        ("cannot build", "12.6", "90 120", "90"),
    ],
)
def test_a_fix_keeps_the_gpus_that_it_is_not_about(tmp_path, rule, cuda, before, after):
    (finding,) = checked(tmp_path, {"a.cmake": f"set(CUDAARCHS {before})"}, cuda).findings
    assert rule in finding.message
    assert finding.remedy().edits[0].after.decode() == f"set(CUDAARCHS {after})"


def test_a_fix_adds_nothing_to_a_branch_without_the_fault(tmp_path):
    ladder = "if(SMALL)\n  set(CUDAARCHS 90)\nelse()\n  set(CUDAARCHS {}-real 90)\nendif()\n"
    (finding,) = checked(tmp_path, {"a.cmake": ladder.format(70)}, "13.0").findings
    assert finding.remedy().edits[0].after.decode() == ladder.format(75)


IMAGE = "ARG TAG=13.0.1\nFROM nvidia/cuda:${TAG}-devel-ubi9\nARG GPU_ARCHS\n"


@pytest.mark.parametrize(
    ("commands", "is_judged"),
    [
        ('docker build --build-arg GPU_ARCHS="61;80" .', True),
        ('sms="61;80"; podman build -f ./Dockerfile --build-arg GPU_ARCHS="$sms" .', True),
        ('docker build --build-arg GPU_ARCHS="61;80" --build-arg TAG="$1" .', False),
        ('docker build --build-arg GPU_ARCHS="61;80" -f old/Dockerfile .', False),
        ('docker build --build-arg OTHER_GPU_ARCHS="61;80" .', False),
    ],
)
def test_a_build_argument_is_judged_by_the_toolkit_of_its_image(tmp_path, commands, is_judged):
    found = said(checked(tmp_path, {"Dockerfile": IMAGE, "image.sh": commands}))
    assert found == (["error image.sh:1 CUDA 13.0 cannot build sm_61"] if is_judged else [])


def test_a_step_that_chooses_the_image_is_judged_by_the_lists_that_it_leaves(tmp_path):
    steps = """
        steps:
          - label: own
            command: docker build --build-arg CUDA_VERSION=12.4.1 --build-arg GPU_ARCHS=90 .
          - label: default
            command: docker build --build-arg CUDA_VERSION=11.8.0 .
          - label: other
            command: docker build --build-arg CUDA_VERSION=12.1.0 -f old/Dockerfile .
    """
    image = "ARG CUDA_VERSION=12.8.1\nFROM nvidia/cuda:${CUDA_VERSION}\nARG GPU_ARCHS=100-real"
    result = checked(tmp_path, {".buildkite/release.yml": steps, "Dockerfile": image})
    assert said(result) == ["error Dockerfile:3 CUDA 11.8 cannot build sm_100"]
    assert "`--build-arg GPU_ARCHS=...`" in result.findings[0].fix


@pytest.mark.parametrize(("command", "errors"), [("make -C web", 0), ("sh gpu/build.sh", 1)])
def test_an_image_is_judged_only_by_the_scripts_that_it_runs(tmp_path, command, errors):
    script = 'if [ "$CUDA_MAJOR" = 12 ]; then export CUDAARCHS="80;120"; fi'
    image = f"FROM nvidia/cuda:12.0.0-devel-ubuntu22.04\nRUN {command}"
    found = said(checked(tmp_path, {"Dockerfile": image, "gpu/build.sh": script}))
    assert sum(each.startswith("error") for each in found) == errors


def test_a_warning_carries_the_condition_of_its_own_line(tmp_path):
    script = """
        CUDAARCHS=70
        if [ $KIND = small ]; then CUDAARCHS=80; fi
        if [ $KIND = old ]; then CUDAARCHS="70;75"; fi
    """
    (finding,) = checked(tmp_path, {"a.sh": script}, cuda="13.0").findings
    assert ("not ($KIND = old)" in finding.evidence[0]) == (finding.line == 1)


def test_a_branch_that_no_row_builds_gets_a_note_for_a_warning(tmp_path):
    script = CASE.replace("12.9) ", '12.8) TORCH_CUDA_ARCH_LIST="6.0" ;; 12.9) ')
    message = "build.sh:4 CUDA 12.8 deprecates sm_60"
    assert said(checked(tmp_path, {"build.sh": script})) == [f"warning {message}"]
    files = {".github/workflows/w.yml": WORKFLOW.format("./build.sh")}
    assert said(checked(tmp_path, files)) == [f"note {message}"]


@pytest.mark.parametrize(("built", "lists"), [("12.9, 12.8", 1), ("12.9, 12.6, 12.8", 2)])
def test_one_fix_serves_every_toolkit_with_the_fault(relcon, tmp_path, built, lists):
    job = f"{{strategy: {{matrix: {{cuda: [{built}]}}}}, steps: [run: cmake -B b]}}"
    cmake = "if(CUDA_VERSION VERSION_LESS 12.0)\nendif()\nset(CMAKE_CUDA_ARCHITECTURES 70 75)\n"
    write(tmp_path, {".github/workflows/a.yml": f"jobs:\n  a: {job}", "CMakeLists.txt": cmake})

    assert "for CUDA 12.8, 12.9" in relcon("fix", "arch-deprecated").out

    assert (tmp_path / "CMakeLists.txt").read_text().count("CMAKE_CUDA_ARCHITECTURES") == lists
    assert relcon.json("check")["findings"] == []


@pytest.mark.parametrize(
    ("edit", "is_judged"),
    [
        ("sed -i '/compute_120/d' Makefile", False),
        ("perl -pi -e 's/sm_120/sm_90/' \\\n  Makefile", False),
        ("sed -i 's/-O2/-O3/' Makefile", True),
        ("sed -i '/compute_120/d' other.mk", True),
        ("sed -i '/compute_120/d' samples/Makefile", True),
        ("sed -i 's/GPU=0/GPU=1/' Makefile && echo sm_120", True),
        ("sed -E -e '/sm_120/d' -i \"$ROOT/Makefile\"", False),
        ("sed -n '/compute_120/p' Makefile", True),
    ],
)
def test_a_row_whose_job_rewrites_a_list_is_not_judged_by_it(tmp_path, edit, is_judged):
    files = {
        "Makefile": "NVCCFLAGS += -O2 -gencode arch=compute_120,code=sm_120\n",
        "ci/prepare.sh": edit + "\n",
        ".github/workflows/wheels.yml": WORKFLOW.format("ci/prepare.sh && make"),
    }
    found = said(checked(tmp_path, files))
    assert ("error Makefile:1 CUDA 12.6 cannot build sm_120" in found) == is_judged


def test_paths_that_were_not_followed_are_a_skip(tmp_path):
    options = "".join(f"if(WITH_{n})\n  list(APPEND CUDAARCHS 8{n})\nendif()\n" for n in "0679" * 2)
    options = options.replace("WITH_", "ALSO_", 4)
    skipped = checked(tmp_path, {"a.cmake": "set(CUDAARCHS 90)\n" + options}, "13.0").skipped
    assert "the list at a.cmake:1 has more than 64 paths" in skipped[0].why


def test_an_arch_beside_its_familys_code_is_an_error_and_is_not_added(relcon, tmp_path):
    result = checked(tmp_path, {"a.cmake": "set(CUDAARCHS 120 120f-real 121-real)\n"})
    assert said(result) == ["error a.cmake:1 nvcc cannot build sm_120 together with sm_120f"]
    apply(result.findings[0].remedy(), tmp_path)
    assert relcon("arch", "add", "120").status == 0
    assert (tmp_path / "a.cmake").read_text() == "set(CUDAARCHS 120-virtual 120f-real 121-real)\n"
    assert not checked(tmp_path).findings


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("m4/cuda.m4", 'dnl Once sm_35.\nCODE="-gencode=arch=compute_52,code=sm_52"\n'),
        ("ops.vcxproj", "<Project>\r\n<CodeGeneration>compute_52,sm_52</CodeGeneration>\r\n"),
        ("ops.props", "<Project>\n<CodeGeneration>compute_$(CAP),sm_$(CAP)</CodeGeneration>\n"),
        ("kernels/build.rs", '// Once sm_35.\nbuild.flag("-arch=sm_52");\n'),
        ("Cuda.props", "<Project>\n<CudaArch>sm_52</CudaArch>\n"),
        ("a.sh", "cd src\nfind . | xargs sed -i 's/NATIVE/CUDAARCHS 52/'\n"),
        ("mix.exs", '# Was CUDAARCHS=35.\nenv = ~s/TORCH_CUDA_ARCH_LIST="5.2"/\n'),
        ("a.sh", 'echo "Try -arch=sm_35"\necho "FLAGS += -arch=sm_52" >> Makefile.config\n'),
        ("a.sh", "grep -q arch=compute_35 log\nsed -i 's/NATIVE/CUDAARCHS 52/' CMakeLists.txt\n"),
        ("a.sh", "CUDAARCHS=80\nF=$(seq 52 53 | xargs -I{} echo -gencode arch=compute_{})\n"),
    ],
)
def test_archs_that_no_reader_finds_are_a_skip(relcon, tmp_path, path, content):
    files = {path: content, f"examples/{path}": content, "a.cmake": "set(CUDAARCHS 80)\n"}
    result = checked(tmp_path, files, "13.0")
    assert not result.findings
    assert {each.why.partition(" ")[0] for each in result.skipped} == {f"{path}:2"}
    findings = relcon.json("arch", "add", "120", "--dry-run")["findings"]
    assert ("note", path, 2) in [
        (each["severity"], each["path"], each["line"]) for each in findings
    ]


def test_a_mistyped_arch_in_a_test_is_only_a_skip(tmp_path):
    files = {"testing/a.cmake": "set(CUDAARCHS 9000)\n", "a.cmake": "set(CUDAARCHS 80)\n"}
    release = Release.of(Project.open(write(tmp_path, files)))
    assert not release.lists.unreadable
    assert [fault.path for fault in release.lists.skipped] == ["testing/a.cmake"]


def test_a_script_that_says_it_is_not_generated_is_judged(tmp_path):
    script = "#!/bin/sh\n# Hand-made, not auto-generated.\nCUDAARCHS=60\n"
    assert checked(tmp_path, {"configure": script}, "13.0").findings


def test_a_step_that_rewrites_a_list_counts_for_the_rows_that_run_it(tmp_path):
    steps = (
        "sed -i /sm_120/d Makefile\n            if: matrix.cuda == '12.9'\n          - run: make"
    )
    files = {
        "Makefile": "NVCCFLAGS += -gencode arch=compute_120,code=sm_120\n",
        ".github/workflows/wheels.yml": WORKFLOW.format(steps),
    }
    assert "error Makefile:1 CUDA 12.6 cannot build sm_120" in said(checked(tmp_path, files))


def test_the_fix_for_a_pair_spares_the_toolkits_that_get_only_one(tmp_path):
    lists = """
        set(CUDAARCHS 90-real 120-real)
        if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.9)
          list(APPEND CUDAARCHS 120f-real)
        endif()
    """
    (finding,) = checked(tmp_path, {"a.cmake": lists}, "13.0").findings
    apply(finding.remedy(), tmp_path)
    found = [Tree(tmp_path, {}).effective(cuda) for cuda in ("12.8", "13.0")]
    assert found == [["90 120"], ["90 120f"]]


def test_a_list_that_would_be_left_empty_gets_the_oldest_arch(tmp_path):
    script = "COMPUTE_CAP=30\nFLAGS=-gencode=arch=compute_${COMPUTE_CAP},code=sm_${COMPUTE_CAP}\n"
    (finding,) = checked(tmp_path, {"Makefile": script}, cuda="13.0").findings
    assert finding.fix == "Run `relcon arch replace 30 sm_75 --site Makefile:1 --cuda 13.0`."
    apply(finding.remedy(), tmp_path)
    assert (tmp_path / "Makefile").read_text().startswith("COMPUTE_CAP=75\n")


def test_a_fault_that_each_branch_takes_into_a_list_of_its_own_is_one_error(tmp_path):
    script = """
        set(CUDA_ARCH_LIST 60 80)
        foreach(a ${CUDA_ARCH_LIST})
          if(NEW_STYLE)
            list(APPEND CMAKE_CUDA_ARCHITECTURES "${a}-real")
          else()
            list(APPEND NVCC_FLAGS -gencode=arch=compute_${a},code=sm_${a})
          endif()
        endforeach()
    """
    result = checked(tmp_path, {"a.cmake": script}, cuda="13.0")
    assert said(result) == ["error a.cmake:1 CUDA 13.0 cannot build sm_60"]


def test_a_list_that_is_named_like_an_allow_list_is_judged_if_it_is_built(tmp_path):
    script = "set(SUPPORTED_CUDA_ARCHS 60 80)\n"
    assert not said(checked(tmp_path, {"a.cmake": script}, cuda="13.0"))
    script += "set(CMAKE_CUDA_ARCHITECTURES ${SUPPORTED_CUDA_ARCHS})\n"
    result = checked(tmp_path, {"a.cmake": script}, cuda="13.0")
    assert said(result) == ["error a.cmake:1 CUDA 13.0 cannot build sm_60"]


def test_a_list_that_a_script_is_given_as_arch_is_judged(tmp_path):
    files = {"Dockerfile": 'FROM nvidia/cuda:13.0.0-devel\nRUN ./build.sh --arch "70;80;90"\n'}
    result = checked(tmp_path, files, cuda="13.0")
    assert said(result) == ["error Dockerfile:2 CUDA 13.0 cannot build sm_70"]


def test_an_arch_that_is_built_only_when_its_generation_is_asked_for_is_a_note(tmp_path):
    script = """
        if(GPU_NAME STREQUAL "Pascal")
          set(CUDA_ARCHS 60 61)
        else()
          set(CUDA_ARCHS 80 90)
        endif()
    """
    result = checked(tmp_path, {"a.cmake": script}, cuda="13.0")
    assert said(result) == ["note a.cmake:2 CUDA 13.0 cannot build sm_60, sm_61"]


def test_a_workflow_that_has_outgrown_its_name_is_judged_by_its_rows(tmp_path):
    workflow = """
        jobs:
          wheel:
            steps:
              - uses: Jimver/cuda-toolkit@v0
                with:
                  cuda: '13.0.2'
              - run: cmake -DCMAKE_CUDA_ARCHITECTURES=70
    """
    found = checked(tmp_path, {".github/workflows/release-cu12.yml": workflow}).findings
    assert [each.message for each in found] == ["CUDA 13.0 cannot build sm_70"]


def test_a_comment_does_not_change_which_toolkit_a_workflow_is_for(tmp_path):
    workflow = "# As for CUDA 12.4.\nenv:\n  TORCH_CUDA_ARCH_LIST: '3.7;8.0'\n"
    assert not checked(tmp_path, {".github/workflows/cu118.yml": workflow}, "12.8").findings


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("detect(CMAKE_CUDA_ARCHITECTURES)", "code computes the list at CMakeLists.txt:1"),
        (
            'set(GPU_TARGET "" CACHE STRING "")\nif(GPU_TARGET MATCHES Kepler)\n'
            '  set(GPU_TARGET "${GPU_TARGET} sm_30 sm_35")\nendif()\nenable_language(CUDA)\n'
            "foreach(a ${GPU_TARGET})\n  list(APPEND CUDA_NVCC_FLAGS -arch=${a})\nendforeach()",
            "relcon finds no build that gets the list at CMakeLists.txt:3",
        ),
    ],
)
def test_one_sound_list_does_not_vouch_for_another(relcon, tmp_path, script, why):
    result = checked(tmp_path, {"CMakeLists.txt": script, "a.sh": "CUDAARCHS=80\n"}, "13.0")
    assert why in {each.why for each in result.skipped}
    assert "edit-incomplete  CMakeLists.txt" in relcon("arch", "add", "120", "--dry-run").out


def test_a_renamed_arch_is_not_replaced_by_the_toolkits_oldest(tmp_path):
    [finding] = checked(tmp_path, {"a.cmake": "set(CUDAARCHS 101a-real)\n"}, "13.0").findings
    assert "sm_75" not in finding.fix
