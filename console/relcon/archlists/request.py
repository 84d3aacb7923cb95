"""What an edit asks of one list, and the ways in which it may be refused."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from packaging.version import Version

from relcon.archlists.model import Site
from relcon.buildfiles.environment import Environment, builds_in_words
from relcon.buildfiles.values import Text
from relcon.errors import RelconError
from relcon.gpu.arch import Arch
from relcon.gpu.facts import Facts


@dataclass(frozen=True)
class EditRequest:
    """The archs to add to one list and remove from it, and the builds that this is for."""

    add: frozenset[Arch]
    remove: frozenset[Arch]
    builds: Sequence[Environment]
    """Those that are to change."""
    others: Sequence[Environment] = ()
    """Those that must stay as they are."""
    followers: Sequence[Environment] = ()
    """Those with a newer toolkit, which should go the way of the builds if a branch is split."""
    only: Collection[str] = ()
    """The places of the only statements that may change, if that is limited."""
    through: Collection[str] = ()
    """Places that a path must go through to take new archs, if some path does."""
    spared: Collection[str] = ()
    """The places of statements that must not change."""
    everywhere: bool = False
    """Remove from every branch, also from one that no known toolkit takes."""
    any_toolkit: bool = False
    """None was named, so an arch is added only for those that can build it."""
    guarded: frozenset[Arch] = frozenset()
    """The new archs for which a branch is split, so that no toolkit which rejects one gets it."""
    in_place: bool = False
    """Add only where something is removed, and carry its PTX over."""
    toolkit: Version | None = None
    """The one toolkit that it is for. It keeps out of branches that may be another's."""
    model: Version | None = None
    """The toolkit whose branch is copied, where the build has none."""
    written: frozenset[Arch] = frozenset()
    """What the edit has already written, for another list that has the same statements."""

    def may_change(self, site: Site) -> bool:
        if site.removes or (site.role and site.place in self.spared):
            return False
        return not self.only or site.place in self.only


class Refusal(RelconError):
    """A list that must stay as it is. If other lists change, `why` and `fix` make an omission."""

    is_doubtful = False
    """The edit may well not have been meant for this list."""

    def __init__(self, message: str, advice: str, *, site: Site, why: str, fix: str = "") -> None:
        super().__init__(message, advice)
        self.site, self.why, self.fix = site, why, fix or advice


class Shared(Refusal):
    """The edit would change builds that it was not meant for, and cannot be kept from them."""

    def __init__(
        self,
        site: Site,
        builds: Collection[Environment],
        facts: Facts,
        obstacle: str = "relcon finds no test to tell these builds apart there.",
    ) -> None:
        self.builds = builds_in_words(builds, facts)
        super().__init__(
            f"the list at {site.place} is shared, so {self.builds} would change too",
            f"{obstacle} Write the branch, or add `--whole-branch` to change them all.",
            site=site,
            why=f"it also serves {self.builds}",
            fix="Add `--whole-branch` to change it for all of them.",
        )


class OneValue(Refusal):
    """The value is a single arch, and would become several or none."""

    def __init__(self, site: Site, *, grows: bool) -> None:
        why = "is a single arch, and what reads it may not take a list"
        advice = "Edit it by hand, or put another arch in its place with `relcon arch replace`."
        super().__init__(f"the value at {site.place} {why}", advice, site=site, why=f"it {why}")
        self.is_doubtful = grows and not site.among_flags


def undecided(site: Site, test: str) -> Refusal:
    why = f"relcon cannot tell which toolkits meet `{test}`"
    advice = "Edit it by hand, or add `--whole-branch` to change it whichever they are."
    return Refusal(f"{why}, at {site.place}", advice, site=site, why=why)


def not_followed(site: Site, gap: str) -> Refusal:
    return _unsafe(site, gap, why=f"relcon cannot tell what becomes of its entries: {gap}")


def never_used(site: Site, command: Text) -> Refusal:
    what = f"comes after CMake has set the variable at {command.place}, and is never used"
    return _of_the_list(site, what, "Move it above that line first.")


def taken_out(site: Site, arch: Arch) -> Refusal:
    what, advice = f"takes {arch} out of the list", "Change that statement by hand."
    return Refusal(f"{site.place} {what}", advice, site=site, why=f"this line {what}")


def beside_its_family(site: Site, family: Arch) -> Refusal:
    what = f"has sm_{family.number}, and nvcc rejects {family} beside that"
    return _of_the_list(site, what, f"Run `relcon arch replace {family.number} {family.name}`.")


def no_branch(site: Site, toolkit: Version) -> Refusal:
    return _of_the_list(site, f"has no branch for CUDA {toolkit}", "Write a branch for it first.")


def no_ptx(site: Site) -> Refusal:
    lack, advice = "does not say which of its archs get PTX", "Change the code that reads it."
    refusal = _of_the_list(site, lack, advice)
    refusal.is_doubtful = True
    return refusal


def one_output(site: Site) -> Refusal:
    what = "goes into bare PTX or a cubin, which nvcc makes for one arch only"
    refusal = _of_the_list(site, what, "Put another arch in its place with `relcon arch replace`.")
    refusal.is_doubtful = True
    return refusal


def unproved(site: Site) -> Refusal:
    return _unsafe(site, "once edited, it did not say what was asked")


def paired(site: Site) -> Refusal:
    return _unsafe(site, "its entries go with another list's by position")


def cut_off(site: Site) -> Refusal:
    cause = "it goes into a command where it has to stay one word"
    return _unsafe(site, cause, "Change the quotes there, or edit it by hand.")


def only_a_fragment(site: Site) -> Refusal:
    what, fix = "only adds to a list that code computes", f"Add `--site {site.place}` to change it."
    is_asked_for = site.is_on_demand or site.switched_archs
    what = "is only for builds that ask for its GPUs" if is_asked_for else what
    return Refusal(f"{site.place} {what}", fix, site=site, why=f"it {what}")


def _of_the_list(site: Site, what: str, advice: str) -> Refusal:
    return Refusal(f"the list at {site.place} {what}", advice, site=site, why=f"it {what}")


def _unsafe(site: Site, cause: str, advice: str = "Edit it by hand.", *, why: str = "") -> Refusal:
    message = f"the list at {site.place} cannot be edited safely: {cause}"
    return Refusal(message, advice, site=site, why=why or cause)
