import re

from tests.support.environment import CHECKOUT
from tools_app.calls.order import ORIGINS
from tools_app.models import Origin


def test_every_file_that_the_architecture_page_names_exists():
    named = set(re.findall(r"`([\w/]+\.py)`", (CHECKOUT / "docs/design/architecture.md").read_text()))

    assert len(named) > 15
    for name in named:
        assert (CHECKOUT / "tools_app" / name).exists() or (CHECKOUT / name).exists(), name


def test_every_origin_has_its_rules():
    assert set(ORIGINS) == set(Origin)
