"""Each site is given as its line, its role, its SASS, and its PTX after slashes."""

import pytest

from support.lists import Tree, text
from support.repos import commit

FOUND = {
    "a CMake ladder, quoted or not": (
        "CMakeLists.txt",
        """
        if(CUDAToolkit_VERSION VERSION_LESS 12.8)
          set(CMAKE_CUDA_ARCHITECTURES 75 89-real)
        else()
          SET(CMAKE_CUDA_ARCHITECTURES "89;120" CACHE STRING "Such as 70;80")
        endif()
        list(APPEND CMAKE_CUDA_ARCHITECTURES 120-real)
        """,
        ["2 list 75 89 /75", "4 list 89 120 /89 /120", "6 fragment 120"],
    ),
    "a CMake property": (
        "CMakeLists.txt",
        'set_target_properties(k PROPERTIES CUDA_ARCHITECTURES "80;90a" CXX_STANDARD 20)',
        ["1 list 80 90a /80 /90a"],
    ),
    "a CMake list that is rewritten later": (
        "cuda.cmake",
        """
        set(SMS 75 80)
        list(TRANSFORM SMS APPEND -real)
        set(CMAKE_CUDA_ARCHITECTURES ${SMS})
        """,
        ["1 list 75 80 /?"],
    ),
    "a CMake list whose separators alone are replaced": (
        "cuda.cmake",
        'set(CUDAARCHS "75 80")\nstring(REPLACE " " ";" CUDAARCHS "${CUDAARCHS}")',
        ["1 list 75 80 /75 /80"],
    ),
    "kernel subsets": (
        "CMakeLists.txt",
        """
        set(CUDA_SUPPORTED_ARCHS "7.5;8.0;8.9")
        pick_archs(FP8_SMS "8.9;9.0a" "${ALL_SMS}")
        set_source_files_properties(a.cu PROPERTIES COMPILE_OPTIONS "-arch=compute_90")
        set(CUDA_ALLOW_ARCH "70;80")
        """,
        ["1 subset 75 80 89 /?", "2 subset 89 90a /?", "3 subset /90", "4 subset 70 80 /?"],
    ),
    "numbers that a loop turns into flags": (
        "CMakeLists.txt",
        """
        set(TARGETS 75 89)
        foreach(n ${TARGETS})
          list(APPEND FLAGS -gencode arch=compute_${n},code=sm_${n})
        endforeach()
        """,
        ["1 list 75 89 /?", "3 unresolved /?"],
    ),
    "a shell variable that is known by its consumer": (
        "build.sh",
        """
        case $CU in 12.[0-6]) L="6.1;8.9";; 13.*) L="8.9";; esac
        L="7.5;$L"
        export TORCH_CUDA_ARCH_LIST=$L
        """,
        ["1 list 61 89", "1 list 89", "2 fragment 75"],
    ),
    "a prefix, a default and a command line": (
        "ci/build",
        """
        #!/usr/bin/env bash
        TORCH_CUDA_ARCH_LIST=8.9 make wheel
        : "${CUDAARCHS:=80-real}"
        cmake -B out \\
          -DCMAKE_CUDA_ARCHITECTURES:STRING="89-real;90" -DCUDA_ARCH_BIN="7.5 8.9"
        CMAKE_ARGS="-DFAST=ON -DGPU_COMPUTE_VER=75 -DCUDA_ARCH_PTX=8.9"
        """,
        [
            "2 list 89",
            "3 list 80",
            "5 list 89 90 /90",
            "5 list 75 89",
            "6 list 75 /?",
            "6 list /89",
        ],
    ),
    "a default with several entries": (
        "build.sh",
        'export CUDAARCHS="${CUDAARCHS:-75-real;80}"',
        ["1 list 75 80 /80"],
    ),
    "a table by toolkit, and a function's result": (
        "build.sh",
        """
        declare -A CUDA_ARCHS=(["12.6"]="5.0;9.0" ["12.8"]="7.0;12.0")
        cuda_archs_for() {
          echo "choosing 8.0"
          case $1 in 12.6) echo "5.0;9.0+PTX";; esac
        }
        """,
        ["1 list 50 90 /?", "1 list 70 120 /?", "4 list 50 90 /90"],
    ),
    "a CMake list that a loop gives suffixes": (
        "CMakeLists.txt",
        """
        set(CMAKE_CUDA_ARCHITECTURES 75 80)
        foreach(one IN LISTS CMAKE_CUDA_ARCHITECTURES)
          list(APPEND FINAL "${one}-real")
        endforeach()
        intersect(OUT "8.0;9.0" "${CMAKE_CUDA_ARCHITECTURES}")
        """,
        ["1 list 75 80 /?", "5 subset 80 90 /?"],
    ),
    "Make variables that flags are made from": (
        "Makefile",
        """
        ARCH ?= sm_80
        SMS ?= 50 60
        $(foreach sm,$(SMS),$(eval FLAGS += -gencode arch=compute_$(sm),code=sm_$(sm)))
        all:
        \tnvcc -arch=$(ARCH) k.cu
        """,
        ["1 list 80", "2 list 50 60 /?", "3 unresolved /?", "5 unresolved /?"],
    ),
    "a default in an inline table": (
        "pyproject.toml",
        'CMAKE_CUDA_ARCHITECTURES = {env = "MINE", default = "75-real"}',
        ["1 list 75"],
    ),
    "a shell array": (
        "build.sh",
        """
        MY_SMS=(
          75  # 70 is gone
          89
        )
        """,
        ["1 list 75 89 /?"],
    ),
    "computed values": (
        "build.sh",
        """
        export TORCH_CUDA_ARCH_LIST=$(nvidia-smi --query-gpu=compute_cap --format=csv)
        cmake -DCMAKE_CUDA_ARCHITECTURES=native .
        cmake -DCUDA_ARCH_LIST="Common" .
        """,
        ["1 unresolved /?", "2 unresolved /?", "3 unresolved /?"],
    ),
    "a batch file": (
        "build.bat",
        """
        @rem set TORCH_CUDA_ARCH_LIST=5.0
        if "%V:~0,2%"=="13" (
          set "TORCH_CUDA_ARCH_LIST=7.5;8.9"
        ) else (
          set TORCH_CUDA_ARCH_LIST=%TORCH_CUDA_ARCH_LIST%;6.1+PTX
        )
        """,
        ["3 list 75 89", "5 fragment 61 /61"],
    ),
    "Make fragments": (
        "Makefile",
        """
        TURING = -gencode=arch=compute_75,code=sm_75
        ADA = -gencode=arch=compute_89,code=sm_89 \\
              -gencode=arch=compute_89,code=compute_89 # forward
        GEN ?= $(TURING) $(ADA)
        probe:
        \tnvcc -arch=sm_80 probe.cu
        """,
        ["1 fragment 75", "2 fragment 89 /89", "6 list 80 /80"],
    ),
    "Python": (
        "setup.py",
        '''
        """Set TORCH_CUDA_ARCH_LIST="7.0;7.5" to choose."""
        sms = os.getenv("MY_CUDA_ARCHS", "7.5;8.0")
        sms += ";8.9"
        os.environ["TORCH_CUDA_ARCH_LIST"] = sms
        if ver >= V("11.8"):
            nv.append("-gencode")
            nv.append("arch=compute_89,code=sm_89")
        nv += [f"-gencode=arch=compute_{n},code=sm_{n}" for n in extra]
        run(["cmake", "-DCMAKE_CUDA_ARCHITECTURES=75;80"], env={"CUDAARCHS": "90"})
        ''',
        [
            "2 list 75 80",
            "3 fragment 89",
            "6 fragment 89",
            "8 unresolved /?",
            "9 list 75 80 /75 /80",
            "9 list 90 /90",
        ],
    ),
    "Python pairs": (
        "build.py",
        """
        sms = [
            ("compute_86", "sm_86"),  # ("compute_70", "sm_70")
            "compute_89",
        ]
        if is_arm:
            sms += [("compute_87", "sm_87")]
        """,
        ["1 list 86 /89", "6 fragment 87"],
    ),
    "a Dockerfile": (
        "docker/Dockerfile.gpu",
        """
        ARG sm_list="7.5 8.9"
        FROM base
        ARG sm_list
        ENV TORCH_CUDA_ARCH_LIST=${sm_list}
        RUN apt-get update && \\
            # the kernels
            CUDAARCHS=80 pip install .
        RUN <<EOF
        export CUDAARCHS="90-real"
        EOF
        """,
        ["1 list 75 89", "7 list 80 /80", "9 list 90"],
    ),
    "a workflow": (
        ".github/workflows/wheels.yml",
        """
        on:
          workflow_dispatch:
            inputs:
              cuda_archs:
                description: Such as 70;75
                default: 80;90
        env:
          TORCH_CUDA_ARCH_LIST: ${{ inputs.gpu && '8.9' || '' }}
        jobs:
          build:
            strategy:
              matrix:
                cc: ["7.5", "9.0a"]
                arch: [x64]
            steps:
              - name: Build for CUDAARCHS=70
                run: "cmake -DCMAKE_CUDA_ARCHITECTURES=\\"89-real;90\\" ."
              - run: |
                  echo "TORCH_CUDA_ARCH_LIST=$TORCH_CUDA_ARCH_LIST 12.0" >> $GITHUB_ENV
                  docker build --build-arg sm_list=8.9 .
              - run: TORCH_CUDA_ARCH_LIST=${{ matrix.cc }} make
        """,
        [
            "6 list 80 90 /?",
            "8 list 89",
            "13 list 75",
            "13 list 90a",
            "17 list 89 90 /90",
            "19 fragment 120",
            "20 list 89 /?",
        ],
    ),
    "a conda recipe with Jinja": (
        "recipe/meta.yaml",
        """
        {% set cuda_archs = "7.5;8.0+PTX" %}
        package:
          version: {{ version }}
        build:
        {% if gpu %}
          script_env:
            - CUDAARCHS=80-real;90  # [linux]
        {% endif %}
        """,
        ["1 list 75 80 /80", "7 list 80 90 /90"],
    ),
    "TOML": (
        "wheels.toml",
        """
        [tool.cibuildwheel]
        archs = "x86_64"  # CUDAARCHS = "70"
        environment = { CUDAARCHS = "80;90", CC = "gcc" }
        [tool.cibuildwheel.linux]
        environment = "TORCH_CUDA_ARCH_LIST='7.5 8.0'"
        [tool.scikit-build]
        cmake.args = ["-DCMAKE_CUDA_ARCHITECTURES=89-real"]
        cmake.define.CMAKE_CUDA_ARCHITECTURES = "89"
        """,
        ["3 list 80 90 /80 /90", "5 list 75 80", "7 list 89", "8 list 89 /89"],
    ),
    "presets": (
        "CMakePresets.json",
        """
        {"configurePresets": [
          {"name": "a", "cacheVariables": {"CMAKE_CUDA_ARCHITECTURES": "89"}},
          {"name": "b", "cacheVariables": {"CUDAARCHS": {"type": "STRING", "value": "75-real"}}}
        ]}
        """,
        ["2 list 89 /89", "3 list 75"],
    ),
    "Bazel": (
        ".bazelrc",
        'build:cu13 --repo_env HERMETIC_CUDA_COMPUTE_CAPABILITIES="sm_75,compute_89"',
        ["1 list 75 89 /89"],
    ),
    "a bake file": (
        "docker-bake.hcl",
        'variable "TORCH_CUDA_ARCH_LIST" {\n  default = "8.0 9.0"\n}\n',
        ["2 list 80 90"],
    ),
}

LOOK_ALIKES = {
    "README.md": 'export TORCH_CUDA_ARCH_LIST="7.5;8.0"',
    "kernel.cu": "#if __CUDA_ARCH__ >= 750 // -gencode arch=compute_75,code=sm_75",
    "words.sh": """
        # TORCH_CUDA_ARCH_LIST="7.5;8.0"
        echo "try TORCH_CUDA_ARCH_LIST=8.0"
        cat <<EOF
        cmake -DCMAKE_CUDA_ARCHITECTURES=80
        EOF
        export TORCH_CUDA_ARCH_LIST="" CUDAARCHS=${WANTED} NICE=2-realtime
        export GPU_ARCH_VERSION="12.1" PYTORCH_ROCM_ARCH="gfx90a;gfx1100" CIBW_ARCHS=x86_64
        clang -arch arm64 -march=native --offload-arch=gfx90a
        """,
    "CMakeLists.txt": """
        #[[ set(CMAKE_CUDA_ARCHITECTURES 75) ]]
        message(STATUS "Try -DCMAKE_CUDA_ARCHITECTURES=80")
        set(MUSA_ARCHITECTURES "21;22;31")
        set(MIN_CUDA_ARCH 70)
        set(LATEST_SUPPORTED_CUDA_ARCHITECTURE 120)
        set(CMAKE_CUDA_ARCHITECTURES @sm_list@)
        set_property(TARGET a PROPERTY CUDA_ARCHITECTURES OFF)
        """,
    "matrix.py": """
        CUDA_ARCHES = ["11.0", "12.1"]
        OTHER_CUDA_ARCHES = ["12.6", "12.8"]
        GPU_ARCHS = "native"
        parser.add_argument("--cuda-archs", help="such as -gencode arch=compute_80,code=sm_80")
        print("TORCH_CUDA_ARCH_LIST=8.0")
        raise RuntimeError("protobuf gencode is old; set CUDAARCHS=80")
        """,
    "kernels/dispatch.py": """
        arch_name = "Blackwell SM100"
        sm_min = "9.0a"
        tuned_sms = [80, 90]
        launch(sm=90)
        """,
    "gpu.yml": "with:\n  gpu-arch-type: cuda\n  gpu-arch-version: '13.0'\n  cuda_arch_os: linux",
    "tests/test_flags.py": 'flags = ["-gencode=arch=compute_80,code=sm_80"]',
}


@pytest.mark.parametrize(("path", "content", "sites"), FOUND.values(), ids=FOUND)
def test_a_list_is_found_in(tmp_path, path, content, sites):
    tree = Tree(tmp_path, {path: content})
    assert (tree.sites(), tree.scan().skipped) == (sites, ())


@pytest.mark.parametrize(("path", "content"), LOOK_ALIKES.items(), ids=LOOK_ALIKES)
def test_look_alikes_are_ignored(tmp_path, path, content):
    tree = Tree(tmp_path, {path: content})
    assert (tree.sites(), tree.scan().skipped) == ([], ())


def with_a_stray_byte(content, path):
    comment = b"rem caf\xe9 \xc3\xa9" if path.endswith(".bat") else b"# caf\xe9 \xc3\xa9"
    first = content if path.endswith(".json") else content.replace(b"\n#", b"\n# \xc3\xa9", 1)
    return first if path.endswith(".json") else first + b"\n" + comment + b"\n"


SAVED_AS = {
    "BOM": lambda content, path: b"\xef\xbb\xbf" + content,
    "CRLF": lambda content, path: content.replace(b"\n", b"\r\n"),
    "no final newline": lambda content, path: content.rstrip(b"\n"),
    "tabs": lambda content, path: (
        content.replace(b"\n  ", b"\n\t") if "ml" not in path else content
    ),
    "stray bytes": with_a_stray_byte,
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_how_a_file_was_saved_makes_no_difference(tmp_path, save):
    for number, (path, content, sites) in enumerate(FOUND.values()):
        saved = save(text(content).encode(), path)
        assert Tree(tmp_path / str(number), {path: saved}).sites() == sites, path


def test_vendored_and_generated_files_are_marked(tmp_path):
    line = "TORCH_CUDA_ARCH_LIST: 7.5;8.0\n"
    files = {
        "ci.yml": line,
        "third_party/k/ci.yml": line,
        ".ci_support/linux.yaml": line,
        "configure": "#!/bin/sh\n# Generated by GNU Autoconf 2.71.\nCUDAARCHS=80",
        "nightly.yml": "# @generated from a template\n" + line,
    }
    marks = {s.path: (s.vendored, s.generated) for s in Tree(tmp_path, files).scan().sites}
    assert marks == {
        "ci.yml": (False, False),
        "third_party/k/ci.yml": (True, False),
        ".ci_support/linux.yaml": (False, True),
        "configure": (False, True),
        "nightly.yml": (False, True),
    }


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("CMakeLists.txt", "project(k)\nset(CMAKE_CUDA_ARCHITECTURES 75\n"),
        ("setup.py", 'CUDAARCHS = "75"\nif (:\n'),
        ("build.sh", 'set -e\nif true; then CUDAARCHS="75\n'),
        ("ci.yml", "CUDAARCHS: 75\nb: c: d\n"),
        ("pyproject.toml", 'CUDAARCHS = "75"\nb = = 1\n'),
        ("CMakePresets.json", '{"CUDAARCHS": "75",\n]'),
        ("Dockerfile", "ENV A=1\nRUN <<EOF\nCUDAARCHS=75 make\n"),
    ],
)
def test_a_broken_file_is_skipped_with_its_line_and_the_rest_goes_on(tmp_path, path, content):
    tree = Tree(tmp_path, {path: content, "good.sh": "export CUDAARCHS=80-real"})
    assert [(fault.path, fault.line) for fault in tree.scan().skipped] == [(path, 2)]
    assert tree.sites() == ["1 list 80"]


def test_aliases_that_expand_without_end_are_refused(tmp_path):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    tree = Tree(tmp_path, {"ci.yml": "\n".join(["CUDAARCHS: &a0 75", *levels])})
    assert "expands to more than" in str(tree.scan().skipped[0])


def test_a_file_is_vendored_only_in_another_project_that_is_not_included(tmp_path):
    paths = ["cmake/external/gpu.cmake", "vendor/k/archs.cmake", "vendor/m/archs.cmake"]
    files = dict.fromkeys(paths, "set(CUDAARCHS 75 80)")
    tree = Tree(tmp_path, files | {"CMakeLists.txt": "include(${VENDOR}/k/archs.cmake)"})
    assert [site.path for site in tree.scan().sites if site.vendored] == paths[2:]
    assert tree.edit(remove="75").change.paths == set(paths[:2])


def test_flags_that_only_nvprune_takes_are_a_subset(tmp_path):
    script = """
        KEPT="-gencode arch=compute_80,code=sm_80"
        BOTH="-gencode arch=compute_86,code=sm_86"
        $NVPRUNE $KEPT $BOTH a.a -o a.a
        nvcc $BOTH k.cu
        nvprune -gencode arch=compute_90,code=sm_90 b.a -o b.a
    """
    assert Tree(tmp_path, {"a.sh": script}).sites() == ["1 subset 80", "2 list 86", "5 subset 90"]


def test_a_functions_number_is_a_toolkit_if_its_body_says_so(tmp_path):
    script = """
        setup_126() { CUDA_HOME=/opt/cuda-12.6; CUDAARCHS=50; }
        setup_120() { CUDA_HOME=/opt/cuda-12.8; CUDAARCHS=120; }
    """
    sites = Tree(tmp_path, {"a.sh": script}).scan().sites
    assert [site.condition for site in sites] == ["CUDA == 12.6", "setup_120 runs"]


def test_a_part_that_is_chosen_in_place_is_shown_by_its_variable(tmp_path):
    script = 'CUDAARCHS="80;$([[ $CPU == aarch64 ]] && echo "87;")90"'
    assert [site.name for site in Tree(tmp_path, {"a.sh": script}).scan().sites] == [
        "CUDAARCHS"
    ] * 2


@pytest.mark.parametrize(
    "script",
    [
        '{\n  echo "CUDAARCHS=70;80"\n  echo "JOBS=2"\n} >> "$GITHUB_ENV"',
        'echo "cuda_archs=70;80" >> $GITHUB_OUTPUT',
        "cat >> $GITHUB_ENV <<EOF\nCUDAARCHS=70;80\nEOF",
        'cat <<EOF > env.sh\nexport CUDAARCHS="70;80"\nEOF',
        """echo 'export CUDAARCHS="70;80"' | sudo tee -a /etc/profile.d/cuda.sh""",
    ],
)
def test_a_setting_that_a_script_writes_to_a_file_is_a_list(tmp_path, script):
    tree = Tree(tmp_path, {"a.sh": script + "\n"})
    tree.edit(remove="70")
    assert tree.read("a.sh") == script.replace("70;", "") + "\n"


@pytest.mark.parametrize(
    "script",
    [
        'echo "CUDAARCHS=70;80" >&2',
        'echo "CUDAARCHS=70;80" >> $GITHUB_STEP_SUMMARY',
        'cat <<EOF\nCUDAARCHS="70;80"\nEOF',
    ],
)
def test_one_that_it_only_shows_is_none(tmp_path, script):
    assert not Tree(tmp_path, {"a.sh": script + "\n"}).sites()


@pytest.mark.parametrize(
    "line",
    [
        "for ((i = 0; i < n; i++)); do sizes+=($((total / n))); done",
        "for file do echo $file; done",
        'exec 3<>"$fifo"',
        "size=$(( ((page + 127) / 128) * 128 ))",
        "for((i=0; n > (1 << (2 * i)); i++)); do :; done",
        "if [[ ($A = a && ($B = 'b'*)) || ($C = c/*) ]]; then :; fi",
        'cat >"$dir/env.sh" <<END\nexport PATH="${dir}/bin:\\${PATH:-}"\nEND',
        'cat <<END\nRun:\n\nmerge \\"$old\\" \\"${old}_h\\"\nEND',
        "let 'bit = 1 << width'",
    ],
)
def test_what_the_shell_accepts_is_read(tmp_path, line):
    sites = Tree(tmp_path, {"a.sh": f"{line}\nCUDAARCHS=80-real"}).sites()
    assert sites == [f"{len(line.splitlines()) + 1} list 80"]


@pytest.mark.parametrize(
    "lines", ['echo "notes<<EOF" >>out', 'usage="Run:\ntool <<EOF\n"', 'sh -c "\ncat <<EOF\nEOF"']
)
def test_a_heredoc_mark_in_a_string_hides_no_list(tmp_path, lines):
    script = f"{lines}\nCUDAARCHS=80-real\ncat <<EOF\ndone\nEOF\n"
    assert Tree(tmp_path, {"a.sh": script}).sites() == [f"{len(lines.splitlines()) + 1} list 80"]


def test_a_build_file_with_the_ending_of_code_is_searched(tmp_path):
    line = "ENV CUDAARCHS=80-real\n"
    commit(tmp_path, "Start", {"sub/Dockerfile.cpp": f"FROM a\n{line}", "sub/a.cpp": line})
    assert [site.path for site in Tree(tmp_path / "sub", {}).scan().sites] == ["Dockerfile.cpp"]


@pytest.mark.parametrize("path", ["kernel.CU", "flags.H", "Guide.RST"])
def test_prose_and_code_have_no_strays_in_any_letter_case(tmp_path, path):
    assert not Tree(tmp_path, {path: "nvcc -arch=sm_70 a.cu\n"}).scan().strays
