from tests.pages.browser import chromium, page, phone  # noqa: F401
from tests.pages.feeding import live, worker  # noqa: F401
