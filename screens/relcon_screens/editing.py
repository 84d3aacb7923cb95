"""The steps from unsaved edits to a pull request: write, fix, undo and propose."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path

from relcon.changes import Change
from relcon.checks.runner import Checked
from relcon.edits.fixing import fix_state, stage_fixes
from relcon.edits.proposal import BaseNeeded
from relcon.edits.session import review
from relcon.findings import Finding
from relcon.project import Project
from relcon.pulls.publishing import Proposal, Published
from relcon.release.model import Release
from relcon.shrink.consequences import Consequences
from relcon.shrink.writing import WriteResult, output_path
from relcon.text import listing
from relcon.units import format_size
from relcon_screens.base_app import require
from relcon_screens.content import Paragraph, finding_lines, marked
from relcon_screens.dialogs.basic import Choose, Confirm, prompt_until
from relcon_screens.diffs import diff
from relcon_screens.proposing import review_and_publish
from relcon_screens.session import Session


async def write(session: Session, change: Change | None = None, *, judge: bool = True) -> bool:
    """Show the unsaved edits with `change` on top, and write them once the user agrees.

    Return False if there is nothing to write. An edit to the configuration needs no `judge`.
    """
    async with session.editing:
        if session.edits.is_outdated:
            session.reload()
        tree = session.release.tree
    if whole := tree.pending.then(tree.rebase(change or Change())):
        await _review_and_write(session, whole, judge or bool(tree.pending))
    return bool(whole)


async def write_copy(
    session: Session, artifact: Path, effects: Consequences, write: Callable[[Path], WriteResult]
) -> None:
    """Ask where a smaller copy goes, and `write` it. Confirm the loss of an arch or of a file."""
    app = session.app

    async def write_to(name: str) -> None:
        path = session.project.root / Path(name).expanduser()
        path = output_path(artifact, f"{path}/" if name.endswith("/") else str(path))
        warnings: list[Paragraph] = []
        if effects.drop:
            warnings += [
                f"{path} gets no {listing(sorted(effects.drop))}: {effects.impact.summary}.",
                "Its host code still assumes the old arch list, so test it on a GPU.",
            ]
        if effects.refusal:
            warnings.append(marked("error", f"Not advised: {effects.refusal}."))
        if path.is_file():
            warnings.append(marked("warning", "That file exists, and is replaced."))
        if warnings:
            await app.ask(Confirm("Write a smaller copy", warnings, "Write"))
        outcome = await app.jobs.run("Write", write, path)
        said = " ".join([f"Wrote {path}: {format_size(outcome.size)}.", *outcome.warnings])
        app.tell(said, "warning" if outcome.warnings else "good")

    await prompt_until(app, "Write the copy to", write_to, f"smaller/{artifact.name}")


async def fix(session: Session, finding: Finding) -> None:
    """Preview and write the edit that fixes a finding, or say why there is none."""
    app, request = session.app, session.request
    if not finding.remedy:
        made = await session.read("Plan the fix", lambda now: fix_state(now, request, finding))
    elif change := await app.jobs.run("Plan the fix", finding.remedy):
        await write(session, change)
        return
    else:
        made = "staged" if session.edits.staged else "written"
    advice = {
        "staged": f"This fix is already staged. Press {app.keys['app.write']} to write it.",
        "written": f"This fix is already written. Press {app.keys['app.build']} to build.",
        None: f"relcon cannot fix this by an edit. {finding.fix}",
    }
    app.tell(advice[made])


async def fix_all(session: Session, rule: str) -> None:
    """Preview and write one edit that fixes every finding of a rule."""
    trial = copy(session.edits)
    request = replace(session.request, select=[rule])
    await session.read("Plan the fixes", lambda _: stage_fixes(trial, request))
    require(trial.pending != session.edits.pending, f"relcon cannot fix {rule} by an edit.")
    await _review_and_write(session, trial.pending)


async def undo(session: Session) -> None:
    """Discard the last unsaved edit. With none, offer to undo a written or a merged one."""
    async with session.editing:
        if session.edits.staged or session.edits.set_aside:
            session.unstage()
            return
    change, apply = await session.app.jobs.run("Undo", session.edits.next_undo)
    await _confirm_and_apply(session, change, apply, Checked())


async def propose(session: Session) -> None:
    """Write the unsaved edits, then open a pull request for all the written ones."""
    await write(session)
    app, edits, last = session.app, session.edits, session.published
    nothing = "There are no edits to propose. Change a list, or fix a finding."
    written = await app.jobs.run("Plan the PR", edits.written)
    require(written.total, f"No edit is new since {last.url or last.branch}" if last else nothing)
    try:
        plan = await app.jobs.run("Plan the PR", edits.plan_proposal)
    except BaseNeeded as error:
        if not error.bases:
            raise
        base = await app.ask(Choose(f"Choose a base: {error.why}", error.bases))
        plan = await app.jobs.run("Plan the PR", edits.plan_proposal, base=base)
    plans = {plan.proposal.base: plan}

    def patch_on(base: str) -> str:
        plans[base] = edits.plan_proposal(base=base)
        return plans[base].change.diff

    def send(_: Project, agreed: Proposal) -> Published:
        return edits.propose(replace(plans[agreed.base], proposal=agreed))

    session.published = await review_and_publish(
        session, plan.proposal, plan.change.diff, plan.bases, patch_on, send
    )
    session.reload()


async def _review_and_write(session: Session, change: Change, judge: bool = True) -> None:
    """Write a change, after showing the findings that it introduces as the commands do."""

    def findings(now: Release) -> Checked:
        return review(now if now.tree.pending == change else now.saved.after(change))

    staged = session.edits.pending
    introduced = await session.read("Review the edit", findings) if judge else Checked()
    async with session.editing:  # The write would discard an edit that was made in the meantime.
        require(session.edits.pending == staged, "The edits have changed. Review them again.")
    await _confirm_and_apply(session, change, session.edits.write, introduced)


async def _confirm_and_apply(
    session: Session, change: Change, apply: Callable[[Change], None], introduced: Checked
) -> None:
    app = session.app
    text = [*finding_lines(introduced.findings), *diff(change.diff)]
    await app.ask(Confirm(change.summary, text, "Write"))
    try:
        async with session.editing:
            await app.jobs.run("Write", apply, change)
    finally:
        session.reload()  # A failure usually means that a file changed since the preview.
    app.jobs.log("Write", f"{listing(sorted(change.paths), 3)}: {change.summary}")
    if introduced.failed():
        app.tell(f"Written: {change.summary}, and errors remain", "warning")
    else:
        app.tell(f"Written: {change.summary}", "good")
    session.reopen()
    if commands := session.edits.generators:
        question = Confirm("Regenerate the generated files?", commands, "Run")
        if await app.push_screen_wait(question):
            await app.jobs.run("Regenerate", session.edits.regenerate)
            session.reload()
