import pytest

from relcon.config.backport import GitHubSettings
from relcon.errors import RelconError
from relcon.github.location import Location, Remote, locate, pull_number, resolve
from relcon.project import Project
from support.repos import commit, git

PUBLIC = "https://api.github.com"


def located(url, env=None, fork=None, **settings):
    fork = fork and Remote.parse(fork)
    return resolve(GitHubSettings(**settings), Remote.parse(url), fork, env or {})


@pytest.mark.parametrize(
    ("url", "api_url"),
    [
        ("https://github.com/acme/kernels", PUBLIC),
        ("https://GitHub.com/acme/kernels.git/\n", PUBLIC),
        ("https://x-access-token:secret@github.com/acme/kernels.git", PUBLIC),
        ("git@github.com:acme/kernels.git", PUBLIC),
        ("git@github.com:/acme/kernels", PUBLIC),
        ("git@github.com-work:acme/kernels.git", PUBLIC),
        ("github-work:acme/kernels.git", PUBLIC),
        ("ssh://git@ssh.github.com:443/acme/kernels.git", PUBLIC),
        ("ssh://git@git.corp.example:2222/acme/kernels.git", "https://git.corp.example/api/v3"),
        ("https://git.corp.example:8443/acme/kernels", "https://git.corp.example:8443/api/v3"),
        ("git@github.corp.example:acme/kernels", "https://github.corp.example/api/v3"),
        ("https://github.com.example/acme/kernels", "https://github.com.example/api/v3"),
        ("acme@acme.ghe.com:acme/kernels.git", "https://api.acme.ghe.com"),
    ],
)
def test_a_remote_says_where_the_repository_lives(url, api_url):
    assert located(url) == Location(api_url, "acme/kernels")


@pytest.mark.parametrize("url", ["", "/srv/acme/kernels.git", "../a/b", "a/b", "file:///srv/a/b"])
def test_a_folder_names_no_repository(url):
    assert located(url) is None


def test_the_environment_names_what_a_folder_cannot():
    env = {"GITHUB_REPOSITORY": "acme/kernels", "GH_HOST": "git.corp.example"}
    assert located("/srv/a.git", env) == Location("https://git.corp.example/api/v3", "acme/kernels")
    assert located("git@github.com:acme/other", env) == Location(PUBLIC, "acme/other")


def test_the_configuration_comes_first():
    env = {"GITHUB_API_URL": PUBLIC}
    location = located("git@github.com:a/b", env, repository="c/d", api_url="https://e.example/v3/")
    assert location == Location("https://e.example/v3", "c/d")


@pytest.mark.parametrize("url", ["https://me:secret@e.example", "e.example", "http://e:99999"])
def test_a_malformed_address_is_refused_and_not_shown(url):
    with pytest.raises(RelconError, match="not a plain") as refusal:
        located("git@github.com:a/b", {"GITHUB_API_URL": url})
    assert "secret" not in str(refusal.value)


def test_the_compare_link_names_the_fork_and_quotes_the_branch():
    location = located("git@github.com:acme/kernels", fork="git@github.com:releng/kernels")
    assert location.compare_url("release/1.0", "fix#1") == (
        "https://github.com/acme/kernels/compare/release/1.0...releng:fix%231?expand=1"
    )


@pytest.fixture
def clone(tmp_path):
    commit(tmp_path, "Start", {"a": "a"})
    git(tmp_path, "remote", "add", "origin", "hub:acme/kernels")
    git(tmp_path, "config", "url.https://github.com/.insteadOf", "hub:")
    return Project.open(tmp_path)


def test_a_shorthand_is_expanded_but_a_mirror_is_not_followed(clone):
    assert locate(clone) == Location(PUBLIC, "acme/kernels")
    git(clone.root, "remote", "set-url", "origin", "git@github.com:acme/kernels")
    git(clone.root, "config", "url./srv/mirror/.insteadOf", "git@github.com:")
    assert locate(clone) == Location(PUBLIC, "acme/kernels")


def test_a_pull_request_is_named_by_number_or_by_its_own_url(clone):
    for reference in ("12", "#12", "https://github.com/Acme/kernels/pull/12/files"):
        assert pull_number(clone, reference) == 12
    with pytest.raises(RelconError, match="does not belong to acme/kernels"):
        pull_number(clone, "https://github.com/acme/other/pull/12")
    with pytest.raises(RelconError, match="not a pull request"):
        pull_number(clone, "main")
