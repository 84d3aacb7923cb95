"""The steps that Picks and Release share: choose the branch, decline a change, and rerun CI."""

from collections.abc import Sequence

from relcon.backport import overview
from relcon.backport.declining import Candidate, decision, plan_accept, plan_decline
from relcon.changes import Change
from relcon.pulls.ci import Checks
from relcon.pulls.reruns import Failure, plan_rerun, rerun
from relcon.text import in_words
from relcon_screens import editing
from relcon_screens.dialogs.basic import Choose, Confirm, Notice, prompt_until
from relcon_screens.session import Session

READ_LOGS = "Read logs"


async def find_branch(session: Session, label: str) -> str:
    """Return the chosen release branch. If there is none, or it is gone, choose the likeliest."""
    bases = await session.app.jobs.run(label, overview.bases, session.project)
    if session.onto not in bases:
        session.onto = bases[0]
    return session.onto


async def choose_branch(session: Session) -> None:
    bases = await session.app.jobs.run("List branches", overview.bases, session.project)
    session.onto = await session.app.ask(Choose("Release branch", bases))


async def decline(session: Session, items: Sequence[Candidate]) -> None:
    """Record that these changes stay out of the branch. If they already do, undo that."""
    app, project, onto = session.app, session.project, session.onto

    async def plan(why: str) -> Change:
        return await app.jobs.run("Decline", plan_decline, project, onto, items, why)

    if all(decision(project, onto, item) for item in items):
        change = await app.jobs.run("Decline", plan_accept, project, onto, items)
    else:
        names = in_words(item.name for item in items)
        change = await prompt_until(app, f"Why does {onto} go without {names}?", plan)
    await editing.write(session, change, judge=False)
    share = f"commit it, or press {app.keys['app.propose']} in Release ({app.keys['go.release']})"
    app.tell(f"Written: {change.summary}. To share that, {share}.", "good")


async def rerun_ci(session: Session, checks: Checks) -> None:
    """Show why each job failed, and offer to rerun those that the infrastructure broke."""
    app, project = session.app, session.project
    failures = await app.jobs.run(READ_LOGS, plan_rerun, project, checks)
    if not any(each.is_rerun for each in failures):
        await app.ask(Notice("Running CI again would not help", _reasons(failures, "")))
        return
    await app.ask(Confirm("Run CI again", _reasons(failures, "Rerun"), "Rerun"))
    done = await app.jobs.run("Rerun", rerun, project, failures)
    app.tell("\n".join(_reasons(done, "Reran")))


def _reasons(failures: Sequence[Failure], verb: str) -> list[str]:
    return [f"{verb if f.is_rerun else 'Not rerun:'} {f.check.name}: {f.why}" for f in failures]
