import os
from contextlib import ExitStack, closing

from django.db import connections
from playwright.sync_api import sync_playwright

from tests.support.environment import find_program


class Chromium(ExitStack):
    """The machine's Chromium, until it is closed."""

    def __init__(self):
        super().__init__()
        program = find_program("chromium", "chromium-browser", "google-chrome", package="chromium")
        # Playwright keeps an event loop running on this thread, which Django takes for async code.
        os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
        self.callback(os.environ.pop, "DJANGO_ALLOW_ASYNC_UNSAFE", None)
        playwright = self.enter_context(sync_playwright())
        self.callback(connections.close_all)  # Those opened under the event loop are out of reach once it ends.
        self.browser = self.enter_context(closing(playwright.chromium.launch(executable_path=program)))


def sign_in(page, username):
    """On a login page, as one of the cast."""
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(f"{username}'s password")
    page.get_by_label("Password").press("Enter")
