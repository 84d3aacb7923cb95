"""Whether what a job builds is published, from a workflow's triggers and steps."""

import re
from functools import lru_cache

from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import has_word
from relcon.matrix.actions.workflow import Workflow
from relcon.matrix.calls import files_reached, uncommented
from relcon.matrix.row import any_ships
from relcon.matrix.values import flattened

_PUBLISHES = re.compile(
    r"pypi-publish|action-gh-release|release-action|upload-release-(asset|action)|uploadReleaseAsset"
    r"|\b(twine|anaconda|gh release|hf|huggingface-cli) +(-\S+ +\S+ +)*(upload|create)\b"
    r"|\b(uv|poetry|flit|hatch|cargo|npm|maturin) publish\b|\b(docker|podman|nuget)( \w+)? push\b"
    r"|\s--push\b|\bpush(: *|=)(?![\s\"']*(false|\n))|\b(aws s3|gsutil( -m)?) (cp|sync|rsync) (?!\S+://)"
    r"|uses: *\S*(upload|publish|release)[^/\s]*\.ya?ml@|uploads\.github\.com"
)
_PASSES_ARTIFACTS = re.compile(r"upload-artifact|upload-pages|uses: *\S+\.ya?ml@")
_ONLY_CHECKS = r"[a-z]*(?<!la)tests?|lint|docs?|bench\w*|check|verify|smoke|validate"


@lru_cache(maxsize=4096)
def ships(workflow: Workflow, name: str, depth: int = 0) -> bool | None:
    """Return whether a job's output is published, or None if the files do not show it.

    It ships if it publishes, or passes an artifact to a job that does, or keeps one of a release.
    """
    own = _commands(workflow, name)
    if _PUBLISHES.search(own):
        return True
    if has_word(_ONLY_CHECKS, name) and not has_word("build|wheels?", name):
        return False
    triggers = workflow.root.get("on")
    listed = {event.text for event in flattened(workflow.source, triggers).values()}
    events = set(triggers.fields if triggers else ()) or listed
    for_release = "release" in events or bool(triggers and triggers.get("push", "tags"))
    if not _PASSES_ARTIFACTS.search(own):
        return None if for_release or not events else False
    later = (_commands(workflow, other) for other in workflow.waiting_for(name))
    if for_release or any(map(_PUBLISHES.search, later)):
        return True
    if callers := workflow.callers if depth < 3 else ():
        return any_ships(ships(caller, job, depth + 1) for caller, job in callers)
    only_for_review = events & {"pull_request", "merge_group"} and not events & {"push", "schedule"}
    return False if only_for_review else None


@lru_cache(maxsize=4096)
def _commands(workflow: Workflow, name: str) -> str:
    """Return a job's text with that of the scripts and workflows it calls, but no comments."""
    job = workflow.jobs[name]
    own = Text.at(workflow.source, job.start, job.end)
    called = files_reached(workflow.tree, [own], depth=2)
    return "\n".join(map(uncommented, [own, *map(Text.at, called)]))
