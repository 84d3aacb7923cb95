"""Which rows build with which list."""

import pytest

from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree
from relcon.matrix.docker_builds import dockerfiles_built
from relcon.matrix.scan import rows
from relcon.project import Project
from relcon.release.lists.rows import rows_by_list
from support.repos import commit

WORKFLOW = """\
on: push
jobs:
  build:
    runs-on: ubuntu-22.04
    env: {CUDA_VERSION: "12.8"}
    steps:
      - run: |
          %s
"""


def opened(root, command, files):
    commit(root, "Start", {".github/workflows/a.yml": WORKFLOW % command} | files)
    project = Project.open(root)
    return project, Worktree.of(project)


@pytest.mark.parametrize(
    ("command", "is_reached"),
    [("make", True), ("cd ci && ./build.sh", True), ("pytest  # make sure that it works", False)],
)
def test_a_row_builds_what_its_commands_and_their_scripts_read(tmp_path, command, is_reached):
    files = {
        "Makefile": "NVCCFLAGS = -gencode arch=compute_80,code=sm_80",
        "ci/build.sh": "sh ci/a.sh",
        "ci/a.sh": "sh ci/b.sh",
        "ci/b.sh": "make",
    }

    (reaching,) = rows_by_list(*opened(tmp_path, command, files)).values()

    assert bool(reaching) is is_reached


LIST = "set(CMAKE_CUDA_ARCHITECTURES 80)"
FLAGS = "NVCCFLAGS = -gencode arch=compute_80,code=sm_80"


def under(test):
    parent = f"if({test})\n  add_subdirectory(src/gpu)\nendif()"
    return {"CMakeLists.txt": parent, "src/gpu/CMakeLists.txt": LIST}


@pytest.mark.parametrize(
    ("command", "files", "is_reached"),
    [
        ("cmake -S cpp -B build", {"cpp/CMakeLists.txt": LIST}, True),
        ("cmake -S objcpp -B build", {"cpp/CMakeLists.txt": LIST}, False),
        ("cmake cpp -DCMAKE_CUDA_ARCHITECTURES=$ASKED", {"cpp/CMakeLists.txt": LIST}, False),
        ("cd $GITHUB_WORKSPACE/src && make", {"src/makefile": FLAGS}, True),
        ("make && ls src", {"src/Makefile": FLAGS}, False),
        ("make", {"Makefile": "include mk/cuda.mk", "mk/cuda.mk": FLAGS}, True),
        ("python -m build py/", {"py/setup.py": "", "py/CMakeLists.txt": LIST}, True),
        ("cmake .", {"CMakeLists.txt": "include(Cuda)", "cmake/Cuda.cmake": LIST}, True),
        ("cmake .", {"CMakeLists.txt": "", "cmake/Cuda.cmake": LIST}, False),
        ("cmake .", under("WITH_CUDA"), True),
        ("cmake .", under("CUDA_VERSION VERSION_LESS 13"), True),
        ("cmake .", under("CUDA_VERSION VERSION_LESS 12"), False),
        ("cmake .", under("WITH_LEGACY_CUDA"), False),
        ("cmake . -DWITH_LEGACY_CUDA=ON", under("WITH_LEGACY_CUDA"), True),
        ("cmake . -DWITH_CUDA=OFF", under("WITH_CUDA"), False),
        ("mkdir -p cpp/b && cd cpp/b && cmake ..", {"cpp/CMakeLists.txt": LIST}, True),
        ("apt install cmake cpp", {"cpp/CMakeLists.txt": LIST}, False),
        ("cmake .", under("NOT LEGACY)\nreturn()\nendif()\nif(ON"), False),
        ("cmake .", {"CMakeLists.txt": "add_subdirectory(a)", "a/CMakeLists.txt": LIST}, True),
        ("pushd old; ls; popd; make", {"old/Makefile": FLAGS}, False),
        ("(cd old && ls); make", {"old/Makefile": FLAGS}, False),
        ("cd /tmp/dep/src; make", {"src/Makefile": FLAGS}, False),
        ("cmake -S . -B build/old", {"old/CMakeLists.txt": LIST}, False),
        ("cmake --build build --target old", {"old/CMakeLists.txt": LIST}, False),
        ("cmake -G Ninja -DA=1 cpp", {"cpp/CMakeLists.txt": LIST}, True),
        ("pip install . old", {"old/CMakeLists.txt": LIST}, False),
        ("cmake . -DOLD_CUDA=OFF || cmake . -DOLD_CUDA=ON", under("OLD_CUDA"), False),
        ("make -j$(nproc) -C cuda", {"cuda/Makefile": FLAGS}, True),
        ("make cuda", {"cuda/Makefile": FLAGS}, False),
        ("make; cd tools && python plot.py", {"tools/Makefile": FLAGS}, False),
        ("make", {"Makefile": "include mk/new/cuda.mk", "mk/old/cuda.mk": FLAGS}, False),
    ],
)
def test_a_row_builds_what_its_tools_read_below_the_root(tmp_path, command, files, is_reached):
    (reaching,) = rows_by_list(*opened(tmp_path, command, files)).values()
    assert bool(reaching) is is_reached


def test_a_default_below_the_root_gives_way_to_its_parents_list(tmp_path):
    default = f"if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)\n{LIST}\nendif()"
    files = {"CMakeLists.txt": f"{LIST}\nadd_subdirectory(gpu)", "gpu/CMakeLists.txt": default}
    reached = rows_by_list(*opened(tmp_path, "cmake .", files))
    assert [each.path for each in reached if reached[each]] == ["CMakeLists.txt"]


@pytest.mark.parametrize(
    "files",
    [
        {
            ".ci_support/linux_64_.yaml": "cuda_compiler_version:\n- '13.0'\n",
            "recipe/build.sh": "export CUDAARCHS=70",
        },
        {
            ".github/workflows/a.yml": "jobs:\n  a:\n    env: {CUDA: '13.0'}\n    steps:\n"
            "      - uses: ./.github/actions/build\n",
            ".github/actions/build/action.yml": "runs:\n  steps:\n    - run: CUDAARCHS=70 make\n",
        },
    ],
)
def test_a_recipe_and_an_action_bring_their_toolkit_to_a_list(relcon, tmp_path, files):
    commit(tmp_path, "Start", files)
    findings = relcon.json("check", "--select", "arch-unsupported", status=1)["findings"]
    assert [each["message"] for each in findings] == ["CUDA 13.0 cannot build sm_70"]


@pytest.mark.parametrize("bounds", ["<13", "<=12.6", ">=12.4, <13.0", "12.*"])
def test_a_recipe_is_judged_by_the_arm_that_each_variant_takes(relcon, tmp_path, bounds):
    recipe = f"""\
build:
  script:
    - if: match(cuda_compiler_version, "{bounds}")
      then: export CUDAARCHS="50;120"
      else: export CUDAARCHS="75;120"
"""
    variants = "cuda_compiler_version: ['12.6', '13.0']"
    commit(tmp_path, "Start", {"recipe/recipe.yaml": recipe, "recipe/variants.yaml": variants})
    findings = relcon.json("check", "--select", "arch-unsupported", status=1)["findings"]
    assert [each["message"] for each in findings] == ["CUDA 12.6 cannot build sm_120"]


def test_a_row_takes_its_image_from_the_dockerfile_that_it_builds(tmp_path):
    command = "docker build -f ci/Dockerfile --build-arg CUDA_VERSION=12.8.1 . && rm -f x"
    image = "ARG CUDA_VERSION\nFROM nvidia/cuda:$CUDA_VERSION-devel-ubuntu24.04\n"

    (row,) = rows(*opened(tmp_path, command, {"ci/Dockerfile": image}))

    assert row.os == "ubuntu24.04"


@pytest.mark.parametrize(
    ("command", "built"),
    [
        ("docker build --build-arg A='1;2' . && rm -f x", ["Dockerfile"]),
        ("cd build && rm -f x; docker build . -t gpu  # not gpu/Dockerfile", ["Dockerfile"]),
        ("hadolint Dockerfile; docker buildx build --build-arg A=1 gpu", ["gpu/Dockerfile"]),
        ("docker build \\\n  -f $workdir/Dockerfile .", ["Dockerfile"]),
        ("podman build --file=${{ github.workspace }}/gpu/Dockerfile .", ["gpu/Dockerfile"]),
        ("docker build --memory 16g -t gpu . 2>&1 | tee log", ["Dockerfile"]),
        ("docker build -t x gpu -o dist", ["gpu/Dockerfile"]),
        ('F=gpu/Dockerfile; docker build -f "${F}" .', ["gpu/Dockerfile"]),
        ("with:\n  context: git", ["Dockerfile"]),
        ("docker build -f old/Dockerfile .", []),
        ("docker build -f Dockerfile.$KIND .", []),
        ("with:\n  context: gpu", ["gpu/Dockerfile"]),
        ("with:\n  context: .\n  file: ./gpu/Dockerfile", ["gpu/Dockerfile"]),
        ("./image.sh --dockerfile gpu/Dockerfile", ["gpu/Dockerfile"]),
    ],
)
def test_the_dockerfile_that_is_built_is_the_one_that_docker_takes(tmp_path, command, built):
    _, tree = opened(tmp_path, "true", dict.fromkeys(["Dockerfile", "gpu/Dockerfile"], "FROM a"))

    assert [file.path for file in dockerfiles_built(tree, [Text(command)])] == built


def test_a_runner_is_judged_by_the_script_that_its_row_runs(relcon, tmp_path):
    job = WORKFLOW.replace("ubuntu-22.04", "linux.g4dn.xlarge.nvidia.gpu") % "bash ci/new.sh"
    lists = {f"ci/{n}.sh": f"export CUDAARCHS={arch}" for n, arch in (("new", 90), ("old", 75))}
    commit(tmp_path, "Start", {".github/workflows/a.yml": job} | lists)

    (finding,) = relcon.json("check", status=1)["findings"]

    assert finding["rule"] == "runner-gpu-unsupported"


@pytest.mark.parametrize("cuda", ["12.x", "12.X"])
def test_a_toolkit_with_any_minor_is_a_row_of_its_major(tmp_path, cuda):
    files = {".github/workflows/a.yml": (WORKFLOW % "make").replace("12.8", cuda)}
    assert [(r.cuda, r.toolkit) for r in rows(*opened(tmp_path, "", files))] == [("12", None)]


def test_an_entry_of_a_table_keeps_its_list_to_itself(tmp_path):
    table = "builds:\n  - {cuda: '13.0'}\n  - {cuda: clang, cuda_archs: '70;80'}\n"
    (reaching,) = rows_by_list(*opened(tmp_path, "", {"ci/matrix.yaml": table})).values()
    assert reaching == []


def test_a_default_is_not_built_by_a_script_that_passes_its_own(tmp_path):
    default = "if(NOT CMAKE_CUDA_ARCHITECTURES)\n  set(CMAKE_CUDA_ARCHITECTURES 50)\nendif()\n"
    files = {"CMakeLists.txt": default, "a.sh": "cmake -DCMAKE_CUDA_ARCHITECTURES=80 ."}
    reached = rows_by_list(*opened(tmp_path, "sh a.sh", files))
    assert [each.path for each in reached if reached[each]] == ["a.sh"]


@pytest.mark.parametrize(
    ("command", "is_built"),
    [
        ("make TARGET_CUDA_ARCH=x86_64", True),
        ('echo "CUDA_ARCH=$CUDA_ARCH" && make', True),
        ("make CUDA_ARCH=sm_80", False),
        ("make CUDA_ARCH=own", False),
        ("SM=sm_80; make CUDA_ARCH=$SM", False),
        ("make CUDA_ARCH=${{ inputs.arch }}", False),
    ],
)
def test_a_default_is_built_unless_the_job_gives_a_list(tmp_path, command, is_built):
    files = {"Makefile": "CUDA_ARCH ?= sm_60\nall:\n\tnvcc -arch=$(CUDA_ARCH) a.cu\n"}
    reached = rows_by_list(*opened(tmp_path, command, files))
    assert [bool(reached[each]) for each in reached if each.path == "Makefile"] == [is_built]


def test_a_list_that_gets_an_arch_has_no_note_that_it_does_not(relcon, tmp_path):
    script = "if(CUDA_VERSION VERSION_GREATER_EQUAL 13.0)\n  set(CUDAARCHS 80 90)\nendif()\n"
    opened(tmp_path, "cmake .", {"CMakeLists.txt": script})
    done = relcon.json("arch", "add", "110")
    assert (len(done["edits"]), done["findings"]) == (1, [])


def test_a_computed_list_is_not_called_done_because_rows_use_another_toolkit(relcon, tmp_path):
    opened(tmp_path, "cmake .", {"CMakeLists.txt": "set(CMAKE_CUDA_ARCHITECTURES native)\n"})
    assert "no entry to edit" in relcon.refuses("arch", "remove", "70", "--cuda", "13.0")
