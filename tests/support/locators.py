"""Finding the parts of a report's page with Playwright."""


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def row(page, name):
    return page.locator("#aspects .list > details", has=page.locator(f"summary strong:text-is('{name}')"))


def names(page):
    return page.locator("#aspects summary.row .name strong")
