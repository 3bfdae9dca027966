"""What a person does in the browser, and what the log keeps of it."""

from contextlib import asynccontextmanager

from playwright.async_api import expect

from tests.scheduler.web.dashboard import story
from tests.support.waiting import eventually


@asynccontextmanager
async def console(browser, world, **options):
    async with story.served(world) as origin, story.tab(browser, origin, **options) as page:
        yield page


async def press(place, name, **fields):
    """Press a button, and if it asks first, fill its fields in and say yes."""
    button = place.get_by_role("button", name=name, exact=True).first
    if dialog := await button.get_attribute("popovertarget"):
        await button.click()
        place = place.locator(f"#{dialog}")
        button = place.get_by_role("button", name=name, exact=True)
    for field, value in fields.items():
        control = place.locator(f"[name={field}]")
        is_choice = await control.evaluate("element => element.tagName === 'SELECT'")
        await (control.select_option(value) if is_choice else control.fill(value))
    async with button.page.expect_navigation():
        await button.click()


def notice(page):
    return expect(page.get_by_role("status"))


async def take_clock(page):
    """Put the page's timers in the test's hands. Skipping time must not time a request out."""
    await page.clock.install()
    await page.add_init_script("AbortSignal.timeout = () => undefined")


async def refreshed(page, selector, text):
    """Let the page's own time pass until it shows the text."""

    async def shows():
        await page.clock.fast_forward(10_000)
        return text in " ".join(await page.locator(selector).all_inner_texts())

    await eventually(shows)


def acts(world):
    """The name of each event that has an actor, with who acted and why."""
    return [(each.name, str(each.actor)) for each in world.log.records if each.actor]


def by_operator(name, reason=""):
    return (name, f"operator (admin token){reason and ': '}{reason}")
