import asyncio
from contextlib import asynccontextmanager

from textual.events import Key

from relcon_screens.app import RelconApp


class User:
    """Someone at the keyboard, who waits for the console to settle after each key."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    def burst(self, *keys):
        """All at once, as from a fast typist over a slow link."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))

    async def type(self, text):
        """Replace what a prompt holds, and submit it."""
        await self.pilot.press("end", "ctrl+u", *text)
        await self.press("enter")

    async def go_to(self, text):
        """Move down the focused list to the first row that holds the text."""
        await self.press("g")
        rows = self.app.focused
        found = [index for index, item in enumerate(rows.items) if text in rows.words(item)]
        assert found, f"no row holds {text!r}:\n{self.screen}"
        await self.press(*"j" * found[0])

    async def settle(self):
        async with asyncio.timeout(240):
            await self.pilot.pause()
            while busy := [worker for worker in self.app.workers if not worker.is_finished]:
                await asyncio.gather(*(worker.wait() for worker in busy), return_exceptions=True)
                await self.pilot.pause()

    @property
    def screen(self):
        """The text on the screen, and after it the notices."""
        strips = self.app.screen._compositor.render_strips()
        notices = [notice.message for notice in self.app._notifications]
        return "\n".join([*(strip.text for strip in strips), *notices])

    def sees(self, *texts):
        screen = self.screen
        for text in texts:
            assert text in screen, f"{text!r} is not on the screen:\n{screen}"


@asynccontextmanager
async def console(folder, opened=None, size=(120, 36)):
    async with RelconApp(folder, opened).run_test(size=size) as pilot:
        user = User(pilot)
        await user.settle()
        yield user
