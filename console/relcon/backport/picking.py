"""Runs the plan of a pick or a revert.

Clean steps are made in the object store, and the branch appears only with its last commit, so
an interrupted run leaves nothing half done. A conflict gets a worktree of its own.
"""

import itertools
from dataclasses import replace

from relcon import activity
from relcon.backport.jobs import JobStore, PickJob
from relcon.backport.model import PickOutcome
from relcon.backport.plans import PickPlan, PlannedCommit, PublishOptions
from relcon.git.diffs import patch_text
from relcon.git.merging import pick_onto
from relcon.git.objects import short
from relcon.git.repository import Repository


def run(repository: Repository, plan: PickPlan) -> PickOutcome:
    """Make the plan's branch, or add what it lacks to the work of an earlier run."""
    if not (plan.steps or plan.joins):
        return plan.outcome("present")
    job, store = _job_for(repository, plan), JobStore(repository)
    if not job.is_done and store.find(job.plan.branch) and store.checkout(job).exists:
        store.save(job)
        return store.outcome(job)
    repository.objects.identity()
    return advance(repository, job)


def preview(repository: Repository, plan: PickPlan) -> tuple[PickOutcome, str]:
    """Return the result that `run` would have, and the branch's diff up to the first conflict."""
    if not (plan.steps or plan.joins):
        return plan.outcome("present"), ""
    job, objects = _job_for(repository, plan), repository.objects
    plan, tree, remaining = job.plan, objects.commit(job.tip).tree, job.plan.steps[job.position :]
    start = objects.commit(repository.merge_base(plan.base, job.tip)).tree
    outcome = replace(plan.outcome(plan.success, [*job.made, *remaining]), branch=plan.branch)
    for step in remaining:
        merged = pick_onto(repository, tree, [objects.commit(step.source)])
        if not merged.tree:
            outcome = replace(outcome, status="conflict", conflicts=merged.conflicts)
            break
        tree = merged.tree
    if outcome.status != "conflict" and tree == start:
        return plan.outcome("present"), ""
    return replace(outcome, start=start, tree=tree), patch_text(objects, start, tree)


def rebuild(repository: Repository, branch: str, onto: str) -> PickOutcome:
    """Replay a branch's commits on the tip of `onto`, keeping what was resolved by hand."""
    base, tip = repository.branch(onto), repository.branch(branch)
    steps, options = _steps_of(repository, tip.commit, base.commit), PublishOptions(update=True)
    plan = PickPlan("pick", base.name, base.commit, tip.name, (), steps, wishes=options)
    return run(repository, plan)


def advance(repository: Repository, job: PickJob) -> PickOutcome:
    """Make the remaining steps, up to the next conflict."""
    objects, jobs = repository.objects, JobStore(repository)
    while not job.is_done:
        activity.progress("Picking", job.position, len(job.plan.steps), "commits")
        source, tip = objects.commit(job.step.source), objects.commit(job.tip)
        if not (tree := pick_onto(repository, tip.tree, [source]).tree):
            checkout = jobs.checkout(job)
            activity.progress("Checking out the conflict")
            checkout.create(repository, job.tip)
            # The branch's own .gitattributes, unseen until now, may settle the conflict.
            if not checkout.pick(source):
                untouched = tuple(map(checkout.digest, checkout.unmerged()))
                jobs.save(job := replace(job, untouched=untouched, choices=()))
                return jobs.outcome(job)
            tree = checkout.write_tree()
        job = commit_step(repository, job, tree)
    return _finish(repository, job)


def commit_step(repository: Repository, job: PickJob, tree: str) -> PickJob:
    """Commit `tree` as the job's current step, and return the job after it."""
    objects, step = repository.objects, job.step
    if tree == objects.commit(job.tip).tree:
        return job.skipping("left out, since it changes nothing")
    return job.having_made(objects.record(tree, job.tip, step.message, step.author))


def _job_for(repository: Repository, plan: PickPlan) -> PickJob:
    """Return the job to run. It continues an earlier run's branch if that has some of the plan.

    If the branch holds other work, the job gets the same name with a number.
    """
    repository.check_branch_name(plan.branch)
    keys, moved = {step.key for step in plan.steps}, list[str]()
    for number in itertools.count(1):
        name = plan.branch if number == 1 else f"{plan.branch}-{number}"
        placed = replace(plan, branch=name, notes=(*plan.notes, *moved))
        job = JobStore(repository).find(name)
        if not job or (job.is_done and job.tip == _local_tip(repository, name)):
            branch = repository.find_branch(name)
            if not (tip := plan.joins or (branch and branch.commit)):
                return PickJob(placed, plan.base)
            job = _job_from_branch(repository, placed, tip)
        if plan.joins or any(step.key in keys for step in job.plan.steps):
            return job.extended(plan)
        moved = [f"{plan.branch} holds other work, and is left alone"]
    raise AssertionError


def _job_from_branch(repository: Repository, plan: PickPlan, tip: str) -> PickJob:
    """Describe an existing branch as a finished job or, for `--update`, as one yet to run."""
    places: dict[str, int | None] = {id: at for at, i in enumerate(plan.items) for id in i.commits}
    places |= {step.key: step.item for step in plan.steps}
    steps = tuple(replace(s, item=places.get(s.key)) for s in _steps_of(repository, tip, plan.base))
    notes = [f"{plan.branch} is kept from an earlier run"]
    notes += [f"it also has {short(s.source)}: {s.subject}" for s in steps if s.key not in places]
    is_stale = not repository.is_ancestor(plan.base, tip)
    if is_stale and not plan.wishes.update:
        notes.append(f"{plan.onto} has moved since; --update rebuilds the branch")
    plan, local = replace(plan, steps=steps), _local_tip(repository, plan.branch)
    if is_stale and plan.wishes.update:
        return PickJob(replace(plan, notes=(*plan.notes, *notes[1:])), plan.base, replaces=local)
    return PickJob(replace(plan, notes=(*plan.notes, *notes)), tip, len(steps), steps, (), local)


def _finish(repository: Repository, job: PickJob) -> PickOutcome:
    """Point the branch at the last commit. A saved job stays until its pull request is open."""
    jobs, plan = JobStore(repository), job.plan
    had_conflicts = jobs.find(plan.branch) is not None
    if not job.made:
        jobs.drop(plan.branch)
        return plan.outcome("present")
    if had_conflicts:
        jobs.save(job)  # From here on, a kill cannot lose the resolutions.
    if _local_tip(repository, plan.branch) != job.tip:
        note = f"{plan.kind} {plan.onto}"
        repository.set_branch(plan.branch, job.tip, expected=job.replaces, note=note)
    if not (had_conflicts and plan.wishes.open_pr):
        jobs.drop(plan.branch)
    return jobs.outcome(job)


def _steps_of(repository: Repository, tip: str, base: str) -> tuple[PlannedCommit, ...]:
    """Return the steps that would replay the commits of `base..tip`."""
    commits = repository.objects.commits_between(base, tip)
    return tuple(PlannedCommit(commit.id, commit.message, commit.author) for commit in commits)


def _local_tip(repository: Repository, branch: str) -> str | None:
    return repository.find(f"refs/heads/{branch}")
