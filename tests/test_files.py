import pytest

from relcon import files
from relcon.errors import RelconError


def test_stored_data_opens_only_in_a_version_that_relcon_knows(tmp_path):
    path = tmp_path / "state" / "sizes.json"
    assert files.load(path, list[int], version=1) is None
    files.save(path, [1, 2], version=2)
    assert files.load(path, list[int], version=2) == [1, 2]
    with pytest.raises(RelconError, match=r"format version 2\. Upgrade relcon"):
        files.load(path, list[int], version=1)


def test_damaged_data_is_named_and_kept(tmp_path):
    path = tmp_path / "sizes.json"
    path.write_text('{"version": 1, "da')
    with pytest.raises(RelconError, match=r"sizes\.json is damaged"):
        files.load(path, list[int], version=1)
    assert path.exists()
