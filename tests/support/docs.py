import re

from tests.support.environment import CHECKOUT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.MULTILINE | re.DOTALL)


def table(page):
    """The cells of each row of the page's table, without its head and the bold rows that divide it."""
    lines = [line for line in (CHECKOUT / page).read_text().splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:] if not line.startswith("| **")]
