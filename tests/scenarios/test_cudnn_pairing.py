"""A new toolkit has no cuDNN of its own yet, so a row pins the build for the one before."""

from support.repos import commit, git
from support.workflows import IMAGES


def test_cudnn_8_9_3_with_cuda_12_2_gets_a_warning_and_8_9_5_clears_it(relcon, tmp_path):
    commit(tmp_path, "Build images for CUDA 12.2", IMAGES)

    (warning,) = relcon.json("check")["findings"]
    assert (warning["rule"], warning["severity"]) == ("cudnn-unsupported", "warning")
    assert (warning["path"], warning["line"]) == (".github/workflows/images.yml", 19)
    assert "cuDNN 8.9.3 does not support CUDA 12.2" in warning["message"]
    assert relcon("check", "--strict").status == 1

    assert relcon.json("matrix", "set", "12.2", "--cudnn", "8.9.5")["findings"] == []
    assert git(tmp_path, "diff", "--numstat") == "1\t1\t.github/workflows/images.yml"
    assert relcon.json("check", "--strict")["findings"] == []
