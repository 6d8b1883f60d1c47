from contextlib import closing

import pytest

from tests.kafka.daemons import CLIENTS, Site
from tests.pages.browser import chromium, page  # noqa: F401


@pytest.fixture(params=CLIENTS)
def site(broker, tmp_path, request):
    """Once for each client."""
    with closing(Site(broker, tmp_path, client=request.param)) as site:
        yield site
