import json

from support.repos import commit

KERNEL = "__global__ void scale(float* p) { *p *= 2; } void run(float* p) { scale<<<1, 1>>>(p); }"

FAKE_NVCC = """\
#!/bin/sh
case $1 in
  --version) echo "Cuda compilation tools, release {release}, V{release}.61" ;;
  --help) echo "Allowed values: 'compute_50','sm_50','sm_90','sm_90a'." ;;
  --dryrun) echo "#$ _HERE_={folder}" ;;
esac
"""


def fake_toolkit(root, release):
    """A toolkit that is not installed here: it answers questions, and builds nothing."""
    nvcc = root / "bin" / "nvcc"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text(FAKE_NVCC.format(release=release, folder=nvcc.parent))
    nvcc.chmod(0o755)
    return root


def project(root, files=None, **target):
    """A repository with one target, `lib`."""
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in target.items())
    sources = {"relcon.toml": f"[targets.lib]\n{keys}", ".gitignore": "/out/\n", "k.cu": KERNEL}
    return commit(root, "Start", sources | (files or {}))
