import pytest

from relcon.archlists.resolution import resolve
from relcon.buildfiles.environment import Environment
from relcon.gpu.facts import Facts
from support.lists import Tree

FORMS = {
    "a.cmake": "if({})\n  set(CUDAARCHS 80-real)\nelse()\n  set(CUDAARCHS 90-real)\nendif()\n",
    "a.sh": "if {}; then\n  CUDAARCHS=80-real\nelse\n  CUDAARCHS=90-real\nfi\n",
    "a.py": "if {}:\n    CUDAARCHS = '80-real'\nelse:\n    CUDAARCHS = '90-real'\n",
    "a.mk": "ifeq ($(shell {}; echo $$?),0)\nCUDAARCHS=80-real\nelse\nCUDAARCHS=90-real\nendif\n",
    "a.bat": "if {} (\n  set CUDAARCHS=80-real\n) else (\n  set CUDAARCHS=90-real\n)\n",
    "a.ps1": "if ({}) {{\n  $CUDAARCHS = '80-real'\n}} else {{\n  $CUDAARCHS = '90-real'\n}}\n",
    ".github/workflows/a.yml": "env:\n  CUDAARCHS: ${{{{ {} && '80-real' || '90-real' }}}}\n",
    "meta.yaml": "CUDAARCHS: 80-real  # [{0}]\nCUDAARCHS: 90-real  # [not ({0})]\n",
}
HOLDING = {
    "a.cmake": [
        "CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8",
        "CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER 12.8",
        'NOT CUDA_VERSION VERSION_LESS "12.1" AND CUDA_VERSION VERSION_LESS 13',
        "${CUDA_MAJOR} EQUAL 12 AND ${CUDA_MINOR} LESS 10",
        'CMAKE_CUDA_COMPILER_VERSION MATCHES "^12\\\\.[89]"',
        "CUDA_VERSION VERSION_LESS 12.10",
        "UNIX AND NOT WIN32",
        "USE_FAST OR CUDA_VERSION VERSION_EQUAL 12.8",
    ],
    "a.sh": [
        "[[ $CU == 12.[89] ]]",
        '[[ "$DESIRED_CUDA" == "cu128" || $DESIRED_CUDA == cpu ]]',
        '[ "${cuda_compiler_version}" = 12.8.1 ]',
        "[[ $CUDA_VERSION == 12.8.* ]] && [ ${CUDA_VERSION%%.*} -lt 13 ]",
        "(( CUDART_VERSION >= 12080 ))",
        '(( $(echo "$CUDA_VERSION >= 12.4" | bc -l) ))',
        '[[ "$GPU_ARCH_VERSION" == *"12.8"* ]]',
        '[[ $nvcc_output == *"V12"* && $nvcc_output != *"V12.6"* ]]',
        '[[ "$(nvcc --version)" == *"release 12.8"* ]]',
        "[[ $nvcc_output =~ V1[23] ]]",
        "[[ $CUDA_VERSION != 9.2 && $CUDA_VERSION != 14.* && $CUDA_VERSION != rocm6.2 ]]",
        '[ "$(uname -m)" != aarch64 ]',
        "[[ $KIND == wheel ]]",
    ],
    "a.mk": ['test "0$(CUDA_MAJOR)" -eq 12 -a "0$(CUDA_MINOR)" -ge 8 -o "0$(CUDA_MAJOR)" -gt 12'],
    "a.bat": ['"%V:~0,2%"=="12"', "%CUDA_VER% GEQ 126"],
    "a.py": [
        'found >= Version("11.8")',
        "ver()[0] == 12",
        "(12, 0) <= nvcc < (13, 0)",
        'cuda.startswith("12") and cuda not in ("12.4", "12.6")',
        "not is_arm",
        'sys.platform == "linux"',
    ],
    "a.ps1": ['[version]$nvccVersion -ge [version]"12.0" -and [int]$cudaMajor -lt 13'],
    ".github/workflows/a.yml": ["startsWith(matrix.cuda, '12.')"],
    "meta.yaml": ["linux and not aarch64"],
}
OPEN = {
    "a.cmake": [
        "USE_FAST",
        "CMAKE_VERSION VERSION_LESS 3.23",
        "CMAKE_CXX_COMPILER_VERSION VERSION_GREATER 12.1",
    ],
    "a.sh": [
        '[[ "$CUDA_ARCH" == 12.0 ]]',
        "[[ $CUDNN_VERSION == 12* ]]",
        "[[ $CUDA_VERSION == $OLDEST ]]",
        "[[ $CUDA_VERSION == toolkit@12* ]]",
        "[[ $CUDA_VERSION != 12.8-devel ]]",
        "[ -d /usr/lib/aarch64-linux-gnu ]",
    ],
}


def pairs(conditions):
    return [(path, condition) for path, each in conditions.items() for condition in each]


def chosen_by(folder, path, condition):
    tree = Tree(folder, {path: FORMS[path].format(condition)})
    os = "windows" if path.endswith(".bat") else "linux"
    return tree.effective("12.8", cpu="x86_64", os=os, variables={"KIND": "wheel"})


@pytest.mark.parametrize(("path", "condition"), pairs(HOLDING))
def test_a_condition_that_holds(tmp_path, path, condition):
    assert chosen_by(tmp_path, path, condition) == ["80"]


@pytest.mark.parametrize(("path", "condition"), pairs(OPEN))
def test_a_condition_on_something_else_is_unknown(tmp_path, path, condition):
    assert chosen_by(tmp_path, path, condition)[0].startswith("it depends on")


def test_a_name_from_an_unpacked_tuple_is_the_whole_version(tmp_path):
    script = "_, bare_metal_version = probe()\n" + FORMS["a.py"]
    tree = Tree(tmp_path, {"a.py": script.format('bare_metal_version >= Version("11.8")')})
    assert (tree.effective("11.7"), tree.effective("13.0")) == (["90"], ["80"])


def test_a_variable_by_which_the_caller_replaces_the_list_is_taken_as_unset(tmp_path):
    script = 'archs = os.getenv("MY_CUDA_ARCHS")\nif archs is None:\n    archs = "75;80"\n'
    assert Tree(tmp_path, {"setup.py": "# cuda\n" + script}).effective() == ["75 80 /?"]


def test_cmake_may_give_the_last_entry_its_ptx(tmp_path):
    script = r"""
        set(CUDAARCHS 75 90)
        list(TRANSFORM CUDAARCHS APPEND "-real")
        list(TRANSFORM CUDAARCHS REPLACE "([0-9]+)-real" "\\0;\\1-virtual" AT -1)
    """
    assert Tree(tmp_path, {"a.cmake": script}).effective() == ["75 90 /90"]


def test_checks_that_give_up_do_not_multiply_the_paths(tmp_path):
    checks = "".join(f"  have tool{n} || return 1\n" for n in range(70))
    script = f"configure() {{\n{checks}  export CUDAARCHS=80-real\n}}\nconfigure\n"
    assert Tree(tmp_path, {"a.sh": script}).effective() == ["80"]


def test_appends_compose_along_a_cmake_ladder(tmp_path):
    lists = """
        if(USE_CUDA AND NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
          set(CMAKE_CUDA_ARCHITECTURES 60-real 75-real)
          if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13)
            list(REMOVE_ITEM CMAKE_CUDA_ARCHITECTURES 60-real)
          endif()
          if(CUDAToolkit_VERSION VERSION_LESS 11.8)
            list(APPEND CMAKE_CUDA_ARCHITECTURES 80)
          elseif(CUDAToolkit_VERSION VERSION_LESS 12.8)
            list(APPEND CMAKE_CUDA_ARCHITECTURES 90)
          else()
            list(APPEND CMAKE_CUDA_ARCHITECTURES 120)
          endif()
        endif()
    """
    tree = Tree(tmp_path, {"CMakeLists.txt": lists})
    assert tree.effective("11.7") == ["60 75 80 /80"]
    assert tree.effective("12.6") == ["60 75 90 /90"]
    assert tree.effective("13.0") == ["75 120 /120"]
    assert "it depends on `CUDAToolkit_VERSION" in tree.effective()[0]


def test_an_else_is_not_taken_because_its_if_set_the_list(tmp_path):
    script = 'if [ -z "$CUDAARCHS" ]; then CUDAARCHS=80-real; else CUDAARCHS=90-real; fi'
    assert Tree(tmp_path, {"a.sh": script}).effective() == ["80"]


def test_a_switch_that_sounds_like_a_list_is_not_taken_for_an_unset_one(tmp_path):
    ladder = "if({})\n  set(CUDAARCHS {})\nelse()\n  set(CUDAARCHS 90-real)\nendif()"
    files = {
        "a.cmake": ladder.format("WANT_EVERY_GPU_ARCH", "70-real"),
        "b.cmake": ladder.format("USER_GPU_ARCHS", "${USER_GPU_ARCHS}"),
    }
    assert Tree(tmp_path, files).effective() == ["it depends on `WANT_EVERY_GPU_ARCH`", "90"]


@pytest.mark.parametrize("name", ["MY_DISABLE_CUDA", "SKIP_CUDA", "STATIC_CUDA", "AVOID_CUDA"])
def test_a_switch_that_ends_in_cuda_is_not_taken_for_the_toolkits_version(tmp_path, name):
    files = {
        "a.cmake": f"if(NOT DEFINED ENV{{{name}}})\n  set(CUDAARCHS 80-real)\nendif()",
        "b.sh": f'if [ -z "${name}" ]; then CUDAARCHS=90-real; fi',
    }
    assert Tree(tmp_path, files).effective("12.8") == ["80", "90"]


def test_reading_a_cmake_property_does_not_set_a_variable_of_its_name(tmp_path):
    script = "set(CUDA_ARCHITECTURES 80-real)\nget_target_property(shown app CUDA_ARCHITECTURES)"
    assert Tree(tmp_path, {"a.cmake": script}).effective() == ["80"]


def test_a_function_that_names_a_bound_is_for_no_one_toolkit(tmp_path):
    tree = Tree(tmp_path, {"a.py": 'def archs_before_cu13():\n    CUDA_ARCHS = "70-real"'})
    assert tree.effective("12.6") == ["70"]


def test_the_keyword_of_rapids_leaves_the_list_open(tmp_path):
    tree = Tree(tmp_path, {"a.sh": "cmake -DCMAKE_CUDA_ARCHITECTURES=RAPIDS ."})
    assert tree.sites() == ["1 unresolved /?"]
    assert tree.effective("13.0") == ["`RAPIDS` at a.sh:1 depends on the version of rapids-cmake"]


def test_the_first_match_wins_in_a_case_and_the_last_in_a_chain(tmp_path):
    files = {
        "a.sh": "case $CU in 12.8) CUDAARCHS=80-real;; 12.*) CUDAARCHS=70-real;; esac",
        "b.sh": "[[ $CU == 12.8 ]] && CUDAARCHS=80-real\n[[ $CU == 12.* ]] && CUDAARCHS=70-real",
    }
    assert Tree(tmp_path, files).effective("12.8") == ["80", "70"]


def test_numbers_that_a_loop_turns_into_flags_still_resolve(tmp_path):
    script = 'SMS="75 89"\nfor s in $SMS; do F="$F -gencode arch=compute_$s,code=sm_$s"; done'
    assert Tree(tmp_path, {"a.sh": script}).effective() == ["75 89"]


def test_a_cut_by_expansion_misses_an_entry_that_comes_last(tmp_path):
    script = """
        TORCH_CUDA_ARCH_LIST="6.1;7.5;8.9"
        TORCH_CUDA_ARCH_LIST=${TORCH_CUDA_ARCH_LIST/6.1;/}
        TORCH_CUDA_ARCH_LIST=${TORCH_CUDA_ARCH_LIST/8.9;/}
    """
    assert Tree(tmp_path, {"build.sh": script}).effective() == ["75 89"]


def test_make_fragments_join_across_an_include(tmp_path):
    files = {
        "mk/cuda.mk": """
            OLD = -gencode=arch=compute_60,code=sm_60
            NEW = -gencode=arch=compute_90,code=sm_90
        """,
        "Makefile": """
            include mk/cuda.mk
            ifeq ($(shell test "0$(CUDA_MAJOR)" -ge 13; echo $$?),0)
              GENCODE ?= $(NEW)
            else
              GENCODE ?= $(OLD) $(NEW)
            endif
            FLAGS := -O3 $(GENCODE)
        """,
    }
    tree = Tree(tmp_path, files)
    assert (tree.effective("12.8"), tree.effective("13.0")) == (["60 90"], ["90"])


def test_what_is_unknown_is_said_and_can_be_settled(tmp_path):
    script = """
        CUDAARCHS="80-real;$MORE"
        if [ "$(uname -m)" = aarch64 ]; then CUDAARCHS=90-real; fi
        if [ "$KIND" = debug ]; then CUDAARCHS=75-real; fi
    """
    tree = Tree(tmp_path, {"build.sh": script})
    assert tree.effective(cpu="aarch64") == ['it depends on `"$KIND" = debug`']
    wheel = {"KIND": "wheel"}
    assert tree.effective(cpu="aarch64", variables=wheel) == ["90"]
    assert tree.effective(cpu="x86_64", variables=wheel) == ["build.sh:1 takes MORE from outside"]
    assert tree.effective(cpu="x86_64", variables=wheel | {"MORE": "86-real"}) == ["80 86"]


def test_a_flood_of_unknown_conditions_is_cut_short(tmp_path):
    lines = [
        f"if(OPTION_{n})\nlist(APPEND CMAKE_CUDA_ARCHITECTURES 80)\nendif()" for n in range(40)
    ]
    tree = Tree(tmp_path, {"CMakeLists.txt": "\n".join(lines)})
    assert tree.effective() == ["it has more than 64 paths through its conditions"]


BESIDE = {
    "cuda126.bat": "set CUDAARCHS=70-real",
    "Dockerfile": "FROM nvidia/cuda:12.6.3-devel-ubuntu22.04\nENV CUDAARCHS=70-real",
    "ci.yml": "- parameters: {cuda_version: '12.6', cuda_architectures: 70-real}",
    "steps.yml": "steps:\n- command: build --build-arg CUDA_VERSION=12.6.3 -DCUDAARCHS=70-real",
    "conda_build_config.yaml": "cuda_compiler_version: [None, 12.6]\ncuda_archs: ['', 70-real]",
    ".bazelrc": "build:a --repo_env=CUDA_VERSION=12.6.3\nbuild:a --repo_env=CUDAARCHS=70-real",
    "Makefile": "wheel-cuda126: CUDAARCHS = 70-real",
    "prune.sh": "function prune_cuda126 { export CUDAARCHS=70-real; }",
    "setup.py": 'CUDA_ARCHS = {"12.6": "70-real"}',
    "flags.py": 'def archs_cu12():\n    CUDA_ARCHS = "70-real"',
    "build.py": 'match cuda:\n    case "12.4" | "12.6":\n        CUDA_ARCHS = "70-real"',
    "one_line.bat": 'if "%V%"=="130" (set A=1) else (set CUDAARCHS=70-real)',
    "build.ps1": "if ($cuda -like '12.6*') {\n  $env:CUDAARCHS = '70-real'\n}",
    "CMakePresets.json": """{"configurePresets": [{"name": "CUDA 12.6"},
        {"name": "ship", "inherits": "CUDA 12.6", "environment": {"CUDAARCHS": "70-real"}}]}""",
}


@pytest.mark.parametrize(("path", "content"), BESIDE.items(), ids=BESIDE)
def test_a_version_beside_a_list_is_its_toolkit(tmp_path, path, content):
    tree = Tree(tmp_path, {path: content})
    assert (tree.effective("12.6"), tree.effective("13.0")) == (["70"], [])


def test_unquoted_12_10_is_not_12_1(tmp_path):
    tree = Tree(tmp_path, {"ci.yml": "cuda: 12.10\nCUDAARCHS: 80-real"})
    assert (tree.effective("12.10"), tree.effective("12.1")) == (["80"], [])


def test_workflow_steps_append_under_their_conditions(tmp_path):
    workflow = """
        jobs:
          build:
            env:
              TORCH_CUDA_ARCH_LIST: 7.5 8.0+PTX
            steps:
              - if: fromJSON(inputs.toolkit_version) >= 128
                run: echo "TORCH_CUDA_ARCH_LIST=$TORCH_CUDA_ARCH_LIST 12.0" >> $GITHUB_ENV
    """
    tree = Tree(tmp_path, {"ci.yml": workflow})
    assert (tree.effective("12.6"), tree.effective("12.8")) == (["75 80 /80"], ["75 80 120 /80"])


def test_a_step_whose_shell_is_python_is_read_as_python(tmp_path):
    step = """
        steps:
          - shell: python
            run: |
              if ${{ inputs.all }}:
                  combos = [dict(os = "linux",
                                 cuda_arch = "8.0 8.6")]
    """
    tree = Tree(tmp_path, {".github/workflows/a.yml": step})
    assert tree.plan(remove="86").change.edits[0].after.rstrip().endswith(b'= "8.0")]')


def test_a_list_that_starts_from_a_build_tools_variable_is_followed(tmp_path):
    lists = """
        set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}")
        list(APPEND CMAKE_CUDA_ARCHITECTURES
             75-real # Turing
             80-real)
    """
    tree = Tree(tmp_path, {"CMakeLists.txt": lists})
    assert tree.effective("12.8") == ["75 80"]
    assert [site.text for site in tree.scan().sites] == ["75-real 80-real"]


@pytest.mark.parametrize(("cuda", "archs"), [("13.0", "75 90"), ("12.8", "60 90"), ("12.4", "50")])
def test_mesons_branches_are_followed(tmp_path, cuda, archs):
    meson = """
        if nvcc.version().version_compare('>=13.0')
          cuda_arch_list = '75,90'
        elif not nvcc.version().version_compare('< 12.6')  # Pascal's last.
          cuda_arch_list = '60,90'
        else
          cuda_arch_list = '50'
        endif
    """
    assert Tree(tmp_path, {"meson.build": meson}).effective(cuda) == [f"{archs} /?"]


@pytest.mark.parametrize(
    "switch",
    [
        """switch ( $CUDA_VERSION ) {
            "12.6" { $CUDA_CC = 50,90 } # Maxwell's last.
            # Blackwell
            '12.9' {
                $CUDA_CC = 75,120
            }
            default { $CUDA_CC = 80,90 }
        }""",
        """switch -Wildcard ($env:CUDA_VERSION)
        {
            default { $CUDA_CC = 80,90 }
            "12.*" { $CUDA_CC = 75,120 }
            "12.6" { $CUDA_CC = 50,90 }
        }""",
        """switch ($CUDA_VERSION) {
            12.6 { $CUDA_CC = 50,90; break }
            { $_ -like "12.*" } { $CUDA_CC = 75,120 }
            Default { $CUDA_CC = 80,90 }
        }""",
    ],
)
def test_powershells_switch_runs_each_arm_that_matches_up_to_a_break(tmp_path, switch):
    tree = Tree(tmp_path, {"deploy.ps1": switch})
    found = [tree.effective(cuda) for cuda in ("12.6", "12.9", "13.0")]
    assert found == [["50 90 /?"], ["75 120 /?"], ["80 90 /?"]]


def test_a_meson_list_grows(tmp_path):
    meson = """
        cuda_args = ['-gencode=arch=compute_80,code=sm_80']
        if nvcc.version().version_compare('>=12.0')
          cuda_args += ['-gencode=arch=compute_90,code=sm_90']
        endif
    """
    assert Tree(tmp_path, {"meson.build": meson}).effective("12.8") == ["80 90"]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("make.inc", "GPU=0\nifeq ($(GPU),1)\nCUDAARCHS = 80-real\nendif\n"),
        ("a.cmake", "set(FOUND NO)\ninclude(Detect)\nif(FOUND)\nset(CUDAARCHS 80-real)\nendif()\n"),
        (
            "a.cmake",
            'set(WAY CACHE STRING "")\nif(WAY STREQUAL "CUDA")\nset(CUDAARCHS 80-real)\nendif()\n',
        ),
    ],
)
def test_a_list_that_the_file_switches_off_is_for_the_caller_to_switch_on(tmp_path, path, content):
    assert Tree(tmp_path, {path: content}).effective("12.8") == ["80"]


def test_a_script_that_ends_early_for_new_toolkits_gives_them_no_list(tmp_path):
    script = """
        SM_LIST="60 70"
        if [ "$CUDA_VERSION" -ge 126 ]; then echo all; exit 0; fi
        for sm in $SM_LIST; do FLAGS="$FLAGS -gencode arch=compute_$sm,code=sm_$sm"; done
    """
    tree = Tree(tmp_path, {"flags.sh": "FLAGS=\n" + script})
    assert [tree.effective(cuda) for cuda in ("12.4", "13.0")] == [["60 70"], []]


def test_a_list_in_groovys_switch_is_found(tmp_path):
    script = "switch (cuda) {\n  case '13.0':\n    CUDAARCHS = '75-real;90-real'\n    break\n}\n"
    assert Tree(tmp_path, {"Jenkinsfile": script}).sites() == ["3 list 75 90"]


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("a.mk", "SMS_12 = 70 80\nSMS_13 = 80 90\nCUDA_ARCHS := $(SMS_$(CUDA_MAJOR))\n"),
        ("a.cmake", "set(SMS_12 70 80)\nset(SMS_13 80 90)\nset(CUDA_ARCHS ${SMS_${CUDA_MAJOR}})\n"),
    ],
)
def test_a_variable_may_be_chosen_by_the_toolkit_in_its_name(tmp_path, path, script):
    tree = Tree(tmp_path, {path: script})
    assert tree.effective("12.8") == ["70 80 /?"]
    assert tree.effective("13.0") == ["80 90 /?"]


@pytest.mark.parametrize(
    ("test", "holds_for"),
    [
        ("[[ $(uname -m) == arm* ]]", []),
        ("[[ $(uname -m) == *64 ]]", ["x86_64", "aarch64"]),
        ("! uname -m | grep -q x86", ["aarch64"]),
        ('echo $CUDA_VERSION | grep -q "^12"', ["x86_64", "aarch64"]),
    ],
)
def test_the_cpu_has_the_name_that_linux_gives_it(tmp_path, test, holds_for):
    tree = Tree(tmp_path, {"a.sh": f"CUDAARCHS=80\nif {test}; then CUDAARCHS=90; fi\n"})
    for cpu in ("x86_64", "aarch64"):
        expected = "90 /90" if cpu in holds_for else "80 /80"
        assert tree.effective("12.8", cpu=cpu, os="linux") == [expected]


def test_a_switch_that_turns_a_cpu_off_is_no_test_for_that_cpu(tmp_path):
    tree = Tree(tmp_path, {"a.sh": 'CUDAARCHS=80\n[ "$SKIP_AARCH64" = 1 ] && CUDAARCHS=90\n'})
    assert tree.effective(cpu="aarch64") == ['it depends on `"$SKIP_AARCH64" = 1`']


@pytest.mark.parametrize(
    "steps",
    [
        """[{shell: cmd, run: 'if "%CUDA%"=="11.8" (set SMS=70 75) else (set SMS=80 90)'}]""",
        """[{if: "env.CUDA_VERSION == '11.8'", uses: a/b@v1, with: {cuda-archs: 70;75}},
            {uses: a/b@v1, with: {cuda-archs: 80;90}}]""",
    ],
)
def test_a_step_is_read_in_its_own_shell_and_under_its_own_condition(tmp_path, steps):
    tree = Tree(tmp_path, {".github/workflows/a.yml": f"jobs:\n  a:\n    steps: {steps}\n"})
    assert tree.effective("12.8") == ["80 90 /?"]


def test_a_list_that_is_handed_to_a_function_with_an_output_is_still_a_list(tmp_path):
    script = """
        function(make_flags out archs)
          foreach(a ${archs})
            list(APPEND flags "-gencode=arch=compute_${a},code=sm_${a}")
          endforeach()
          set(${out} ${flags} PARENT_SCOPE)
        endfunction()
        set(CUDA_ARCHS 70 80)
        make_flags(CUDA_NVCC_FLAGS "${CUDA_ARCHS}")
    """
    assert "70 80 /?" in Tree(tmp_path, {"a.cmake": script}).effective("13.0")


def test_a_default_that_every_call_replaces_is_no_list(tmp_path):
    script = 'def build(cuda_archs="7.0;8.0"):\n    setup(cuda_archs)\nbuild({})\n'
    assert Tree(tmp_path, {"setup.py": script.format("")}).effective() == ["70 80 /?"]
    assert not Tree(tmp_path, {"setup.py": script.format("wanted")}).effective()


def test_the_compilers_version_equals_none_without_a_patch_level(tmp_path):
    script = "set(CUDAARCHS 80)\nif(CMAKE_CUDA_COMPILER_VERSION VERSION_EQUAL 12.8)\n"
    tree = Tree(tmp_path, {"a.cmake": script + "  set(CUDAARCHS 90)\nendif()\n"})
    assert tree.effective("12.8") == ["80 /80"]


@pytest.mark.parametrize(
    "files",
    [
        {
            "archs.cmake": "set(CUDAARCHS 75)\nreturn()\nset(CUDAARCHS 70)",
            "CMakeLists.txt": "include(archs.cmake)\nlist(APPEND CUDAARCHS 90)",
        },
        {
            "archs.sh": "CUDAARCHS=75\nfor a in 1; do return; done\nCUDAARCHS=70",
            "build.sh": 'source archs.sh\nCUDAARCHS="$CUDAARCHS;90"',
        },
        {"b.mk": "CUDAARCHS = 75", "Makefile": "include a.mk b.mk\nCUDAARCHS := $(CUDAARCHS);90"},
    ],
)
def test_a_file_goes_on_after_those_that_it_reads_in(tmp_path, files):
    assert Tree(tmp_path, files).effective("12.8") == ["75 90 /75 /90"]


def test_a_loop_over_options_takes_one_turn(tmp_path):
    script = """
        CUDAARCHS=80
        while [ : ]; do
          case "$1" in
            --more) CUDAARCHS="$CUDAARCHS;90"; shift ;;
            --) break ;;
          esac
        done
    """
    (found,) = Tree(tmp_path, {"a.sh": script}).scan().lists
    outcomes = resolve(found, Environment(), Facts()).outcomes
    assert max(len(outcome.items) for outcome in outcomes) == 2


def test_a_part_of_the_toolkits_version_is_never_empty(tmp_path):
    script = """
        NVCC_MAJOR=$(nvcc --version | grep -oE 'release [0-9]+' | awk '{print $2}')
        if [ -n "$NVCC_MAJOR" ] && [ "$NVCC_MAJOR" -ge 13 ]; then CUDAARCHS=75
        else CUDAARCHS=52; fi
    """
    assert Tree(tmp_path, {"a.sh": script}).effective("13.0") == ["75 /75"]


def test_a_function_calls_itself_for_as_long_as_its_tests_are_decided(tmp_path):
    script = """
        def flags(archs):
            if not archs:
                return []
            return [f"-gencode=arch=compute_{archs[0]},code=sm_{archs[0]}"] + flags(archs[1:])
        cuda_archs = ["70", "75", "80", "90"]
        nvcc_flags = flags(cuda_archs)
    """
    assert Tree(tmp_path / "a", {"setup.py": script}).effective() == ["70 75 80 90"]
    script = 'walk() { CUDAARCHS=90; if [ -d "$1" ]; then walk a; walk b; fi; }\nwalk .'
    assert Tree(tmp_path / "b", {"a.sh": script}).effective() == ["90 /90"]


def test_a_json_table_in_an_expression_is_looked_up_by_the_toolkit(tmp_path):
    table = """fromJSON('{"12.8": "70;80", "13.0": "80"}')[matrix.cuda]"""
    tree = Tree(tmp_path, {"ci.yml": f"env:\n  CUDAARCHS: >-\n    ${{{{ {table} }}}}\n"})
    tree.edit(add="120", cuda="13.0")
    assert [*tree.effective("12.8"), *tree.effective("13.0")] == ["70 80 /70 /80", "80 120 /80"]


@pytest.mark.parametrize(
    ("path", "script", "effective"),
    [
        ("Makefile", "ARCH ?= sm_70\nall:\n\tnvcc -arch=$(ARCH) a.cu", "70 /70"),
        ("a.sh", 'CUDA_ARCH=sm_80\nnvcc -arch "$CUDA_ARCH" a.cu', "80 /80"),
        ("setup.py", 'CUDA_ARCH = "sm_80"\nnvcc_flags = [f"-arch={CUDA_ARCH}"]', "80 /80"),
        ("Makefile", "V = compute_70\nR = sm_72\na:\n\tnvcc -gencode arch=$(V),code=$(R)", "72"),
        ("a.sh", "for a in 70 80; do nvcc -arch=sm_$a a.cu; done", "70 80 /70 /80"),
        ("a.sh", "for a in sm_70 sm_80; do nvcc -arch=$a a.cu; done", "70 80 /70 /80"),
        (
            "a.sh",
            'NVCC_FLAGS=-arch=sm_70\nif [ -n "$G" ]; then NVCC_FLAGS=-arch=$G; fi',
            'it depends on `-n "$G"`',
        ),
        ("a.bat", "call VsDevCmd.bat -arch=%ARCH%\nset TORCH_CUDA_ARCH_LIST=8.0", "80"),
    ],
)
def test_an_arch_option_that_is_filled_in(tmp_path, path, script, effective):
    assert Tree(tmp_path, {path: script}).effective() == [effective]


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("setup.py", 'nvcc_flags = ["-arch=sm_80"]\nbuild(nvcc_flags=nvcc_flags)'),
        ("meson.build", "cuda_args = ['-arch=sm_80']\nexecutable('a', cuda_args: cuda_args)"),
        ("a.sh", 'GENCODE=-arch=sm_80\nmake GENCODE="$GENCODE"'),
        ("a.sh", 'FLAGS=-arch=sm_80\nFLAGS="$FLAGS -O3" make'),
    ],
)
def test_flags_that_are_handed_on_under_their_own_name(tmp_path, path, script):
    assert Tree(tmp_path, {path: script}).effective() == ["80 /80"]


def test_a_setting_inside_a_longer_value_is_one_list(tmp_path):
    choice = "${{ matrix.label == 'cuda12' && '75-real;80' || '80-real;90' }}"
    tree = Tree(tmp_path, {"a.yml": f"build-args: |\n  CUDA_ARCHS={choice}\n  A=b\n"})
    assert [tree.effective(cuda) for cuda in ("12.8", "13.0")] == [["75 80 /80"], ["80 90 /90"]]


def test_flags_that_a_function_takes_under_their_own_name_are_still_a_list(tmp_path):
    script = """
        def extension(nvcc_flags):
            nvcc_flags = nvcc_flags + ["-O3"]
            return CUDAExtension(extra_compile_args={"nvcc": nvcc_flags})

        nvcc_flags = ["-arch=sm_80"]
        setup(ext_modules=[extension(nvcc_flags)])
    """
    assert Tree(tmp_path, {"setup.py": script}).effective() == ["80 /80"]


def test_all_is_spelled_out_only_for_a_build_tool(tmp_path):
    tree = Tree(tmp_path, {"a.sh": "export OWN_CUDA_ARCH_LIST=all\n"})
    assert tree.effective("12.8") == ["`all` at a.sh:1 depends on the code that reads it"]


def test_a_list_behind_a_keyword_from_another_file_is_followed(tmp_path):
    script = """
        set(CUDA_ARCHITECTURES ${DEFAULT_CUDA_ARCH} CACHE STRING "")
        if(CUDA_ARCHITECTURES STREQUAL All)
          set(CUDA_ARCHITECTURES 70 80)
        endif()
    """
    tree = Tree(tmp_path, {"CMakeLists.txt": script})
    assert tree.effective("12.8", variables={"DEFAULT_CUDA_ARCH": "All"}) == ["70 80 /70 /80"]
    assert "it depends on `CUDA_ARCHITECTURES STREQUAL All`" in tree.effective("12.8")


def test_both_parts_of_a_version_are_followed_through_a_tuple(tmp_path):
    script = """
        major, minor = torch.version.cuda.split(".")
        major, minor = int(major), int(minor)
        os.environ["TORCH_CUDA_ARCH_LIST"] = "8.0" if major == 12 and minor <= 6 else "12.0"
    """
    tree = Tree(tmp_path, {"setup.py": script})
    assert [*tree.effective("12.4"), *tree.effective("12.8")] == ["80", "120"]


def test_a_list_stays_one_when_its_last_entry_goes_into_another(tmp_path):
    script = "set(CUDA_ARCH_BIN 75 80)\nset(CUDA_ARCH_PTX 90)\n"
    script += "if(AUTO)\n  list(GET CUDA_ARCH_BIN -1 CUDA_ARCH_PTX)\nendif()\n"
    assert Tree(tmp_path, {"a.cmake": script}).effective("12.8")[0] == "75 80"


def test_a_bake_variable_on_one_line_is_a_list(tmp_path):
    tree = Tree(tmp_path, {"docker-bake.hcl": 'variable "CUDAARCHS" { default = "70;86" }\n'})
    assert tree.effective() == ["70 86 /70 /86"]


def test_each_record_of_a_python_table_has_its_own_toolkit(tmp_path):
    records = [{"cuda": cuda, "CUDAARCHS": f"{a}-real"} for cuda, a in [("11.8", 70), ("12.8", 90)]]
    tree = Tree(tmp_path, {"a.py": f"BUILDS = {records}"})
    assert (tree.effective("11.8"), tree.effective("12.8")) == (["70"], ["90"])


def test_a_padded_test_for_an_empty_value_asks_whether_it_is_set(tmp_path):
    script = 'set(CUDA_ARCHS "${GIVEN}")\nif("X${CUDA_ARCHS}" STREQUAL "X")\n'
    tree = Tree(tmp_path, {"a.cmake": script + "  set(CUDA_ARCHS 70 80)\nendif()"})
    assert tree.effective("12.8") == ["70 80 /?"]


def test_a_parameter_that_is_pasted_into_a_string_is_not_that_text(tmp_path):
    step = "if ('${{ parameters.ep }}' -eq 'cuda') { $env:CUDAARCHS = '80-real' }"
    tree = Tree(tmp_path, {"a.yml": f"steps:\n- powershell: |\n    {step}\n"})
    assert tree.effective("12.8") == ["80"]
