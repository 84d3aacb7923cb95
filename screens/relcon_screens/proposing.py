"""Reviews a pull request with the user, then pushes its branch and opens it."""

from collections.abc import Callable

from relcon.backport.jobs import JobStore
from relcon.edits.proposal import require_remote
from relcon.git.repository import Repository
from relcon.github.location import locate
from relcon.project import Project
from relcon.pulls.publishing import NeedsUpdate, Proposal, Published, publish
from relcon_screens.base_app import problem_in
from relcon_screens.dialogs.basic import Confirm
from relcon_screens.dialogs.review import ReviewDialog
from relcon_screens.session import Session

PUBLISH = "Publish"


async def review_and_publish(
    session: Session,
    review: ReviewDialog,
    send: Callable[[Project, Proposal], Published] = publish,
) -> Published:
    """Show a review, and publish its proposal with `send` once the user agrees."""
    app, project = session.app, session.project

    def attempt(agreed: Proposal) -> Published:
        published = send(project, agreed)
        JobStore(Repository.of(project)).drop_if_done(agreed.branch)
        return published

    await app.jobs.run("Find the remote", require_remote, project)
    review.only_pushes = not await app.jobs.run("Find the remote", locate, project)
    await app.ask(review)
    proposal = review.proposal
    while True:
        try:
            published = await app.jobs.run(PUBLISH, attempt, proposal)
        except NeedsUpdate as update:
            heading = (
                f"{proposal.branch} was pushed before. These commits of yours would be replaced:"
            )
            text = [heading, "", *update.dropped]
            await app.ask(Confirm("Update the pushed branch?", text, "Replace"))
            proposal = update.confirmed
        except Exception as error:
            await app.ask(Confirm("Not published", problem_in(error), "Try again"))
            proposal = review.proposal
        else:
            app.tell(published.summary, "good")
            return published
