from support.fatbins import library
from support.repos import commit, write

SCRIPT = 'export CUDAARCHS="75;80;86;90"\n'
WORKFLOW = """
    jobs:
      test:
        strategy:
          matrix:
            include:
              - cuda: "12.8"
                runner: linux.g4dn.xlarge
        runs-on: ${{ matrix.runner }}
        steps:
          - run: sh build.sh
    """
CONFIG = """
    [targets.cu128]
    cuda = "12.8"
    artifacts = ["libkernels.so"]
    limit = "20 KiB"
    gpus = ["A100"]
    """


def kernels(folder):
    """A repository whose library is over its limit, and is tested on a T4."""
    root = folder / "kernels"
    files = {"build.sh": SCRIPT, ".github/workflows/ci.yml": WORKFLOW, ".gitignore": "*.so"}
    commit(root, "Start", files | {"relcon.toml": CONFIG})
    codes = ",".join(f"sm_{number},compute_{number}" for number in (75, 80, 86, 90))
    return write(root, {"libkernels.so": library(*[codes] * 10)})
