"""One example of each way to write a tool. The platform imports this module because of its name."""

import json
import re
import time
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any, Literal

import httpx2
from django.conf import settings
from pydantic import BaseModel, Field

from exulu_platform.demo import calendar, shop
from exulu_platform.demo.models import IndexedPage, Refund
from tools_app import ConfigParam, ExuluTool, File, Item, TokenRejected, ToolContext, ToolError, ToolResult, exulu

SHOP_URL = f"{settings.SERVED_URL}/demo"

# The tools share one client, since making one costs more than a request. The shop is local, so it needs no proxy.
http = httpx2.Client(timeout=10, trust_env=False)


def fetch(url: str, **options: Any) -> httpx2.Response:
    try:
        return http.get(url, **options)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ToolError(f"Can't reach {url}: {error}") from error


# The long form, with settings that an administrator fills in.


class PriceQuery(BaseModel):
    sku: str = Field(pattern=r"^[A-Za-z0-9-]{1,32}$", description="Product number, from PROD-001 to PROD-003.")
    currency: Literal["EUR", "USD"] = Field("EUR", description="The currency to quote in.")


def look_up_price(inputs: PriceQuery, ctx: ToolContext) -> dict[str, Any]:
    response = fetch(
        f"{ctx.config['catalog_api_endpoint'].rstrip('/')}/prices/{inputs.sku}",
        params={"currency": inputs.currency},
        headers={"X-Api-Key": ctx.config["catalog_api_key"]},
    )
    if response.status_code == 401:
        raise ToolError("The catalog refused the key. An administrator must correct 'catalog_api_key'.")
    if response.status_code == 404:
        raise ToolError(f"The catalog has no product {inputs.sku}.")
    product: dict[str, Any] = response.raise_for_status().json()
    product["price"] = round(product["price"] * (1 - ctx.config["discount_percent"] / 100), 2)
    if not ctx.config["include_name"]:
        del product["name"]
    return product


price_lookup = ExuluTool(
    id="price_lookup",
    name="Price lookup",
    description="Asks the catalog what a product costs.",
    category="catalog",
    input_schema=PriceQuery,
    config=[
        ConfigParam("catalog_api_endpoint", "Where the catalog is.", "string", default=f"{SHOP_URL}/catalog"),
        ConfigParam("catalog_api_key", "The catalog's key. The demo keeps it in demo_catalog_key.", "variable"),
        ConfigParam("discount_percent", "Taken off every price that this agent quotes.", "number", default=0),
        ConfigParam("include_name", "Give the product's name with its price.", "boolean", default=True),
    ],
    needs_approval=False,
    execute=look_up_price,
)
exulu.register(price_lookup)


# A job that yields its progress.

ContextId = Annotated[str, Field(min_length=1, max_length=64, description="The name of the index.")]


class IndexRequest(BaseModel):
    urls: list[str] = Field([], max_length=100, description="Pages such as /demo/docs/returns. Empty takes them all.")
    context_id: ContextId = "handbook"


def slug_of(url: str) -> str:
    """A caller chooses the URLs, so anything but the shop's own pages is refused."""
    slug = url.rpartition("/")[2]
    origins = ("", settings.SERVED_URL, exulu.config.public_url)
    if slug not in shop.PAGES or url.removesuffix(f"/demo/docs/{slug}") not in origins:
        raise ToolError(f"{url} is not one of the demo's pages: {', '.join(f'/demo/docs/{s}' for s in shop.PAGES)}.")
    return slug


def index_pages(inputs: IndexRequest, ctx: ToolContext) -> Iterator[dict[str, Any]]:
    slugs = [slug_of(url) for url in inputs.urls] or list(shop.PAGES)
    for done, slug in enumerate(slugs, start=1):
        time.sleep(max(0, ctx.config["seconds_per_page"]))
        title, _, text = fetch(f"{SHOP_URL}/docs/{slug}").raise_for_status().text.partition("\n")
        IndexedPage.objects.update_or_create(
            context_id=inputs.context_id, slug=slug, defaults={"title": title, "text": text.strip()}
        )
        yield {"url": f"/demo/docs/{slug}", "indexed": done, "of": len(slugs)}


batch_index_docs = ExuluTool(
    id="batch_index_docs",
    name="Index the handbook",
    description="Fetches pages of the shop's handbook and makes them searchable.",
    category="handbook",
    input_schema=IndexRequest,
    config=[ConfigParam("seconds_per_page", "A pause, so that you can watch the progress.", "number", default=1)],
    needs_approval=False,
    background=True,
    retries=2,  # Indexing a page twice does no harm.
    execute=index_pages,
)
exulu.register(batch_index_docs)


# The short form: the signature is the schema, the docstring is the description.


@exulu.tool(
    name="Search the handbook",
    type="context",
    category="handbook",
    config=[ConfigParam("max_results", "The most pages to give.", "number", default=3)],
    needs_approval=False,
)
def search_docs(
    query: Annotated[str, Field(description="Words to look for.")], ctx: ToolContext, context_id: ContextId = "handbook"
) -> ToolResult:
    """Finds the pages of the shop's handbook that best match some words."""
    pages = list(IndexedPage.objects.filter(context_id=context_id))
    if not pages:
        return ToolResult(result=f"Nothing is indexed in {context_id!r} yet. Run batch_index_docs first.", items=[])
    words = re.findall(r"\w{3,}", query.lower())

    def score(page: IndexedPage) -> int:
        return sum(f"{page.title} {page.text}".lower().count(word) for word in words)

    best = sorted(filter(score, pages), key=score, reverse=True)[: max(0, int(ctx.config["max_results"]))]
    return ToolResult(
        result=json.dumps({page.title: page.text for page in best}),
        items=[Item(id=page.slug, title=page.title, text=page.text) for page in best],
    )


@exulu.tool(category="orders")  # `needs_approval` is True by default, so the user must approve each call.
def refund_order(
    order_id: Annotated[str, Field(min_length=1, max_length=64, description="Order number, such as ORD-1001.")],
    amount: Annotated[float, Field(ge=0.01, le=10_000, description="How much to pay back, in EUR.")],
    ctx: ToolContext,
    reason: Annotated[str, Field(max_length=200, description="Why the customer gets the money back.")] = "",
) -> str:
    """Pays money back to a customer."""
    refund = Refund.objects.create(
        order_id=order_id, amount=Decimal(f"{amount:.2f}"), reason=reason, call_id=ctx.call_id
    )
    return f"Refunded {refund}. This is entry {refund.pk} in the ledger."


@exulu.tool(needs_approval=False)
def add_numbers(a: int, b: int = 0) -> int:
    """Adds two numbers."""
    return a + b


# A tool with steps. It waits as a row while the refund waits for its approval, and no step ever runs twice.


@exulu.tool(category="orders", needs_approval=False, resumable=True)
def return_order(
    order_id: Annotated[str, Field(min_length=1, max_length=64, description="Order number, such as ORD-1001.")],
    sku: Annotated[str, Field(description="The product that comes back, from PROD-001 to PROD-003.")],
    ctx: ToolContext,
) -> str:
    """Takes a product back: looks up its price, refunds that, and finds the handbook's page on returns."""
    product = json.loads(ctx.step("price_lookup", {"sku": sku}).result or "")
    refund = ctx.step("refund_order", {"order_id": order_id, "amount": product["price"], "reason": f"Return of {sku}"})
    advice = ctx.step("search_docs", {"query": "returns"})
    return f"{refund.result} From the handbook: {advice.result}"


# A tool that takes a file and gives one.


@exulu.tool(category="reports", needs_approval=False)
def chart(data: File) -> ToolResult:
    """Draws the first 50 lines of a CSV file as a bar chart.

    Args:
        data: A line of headings, and then lines with a label and a number.
    """
    try:
        from exulu_platform.demo import charts
    except ModuleNotFoundError:
        raise ToolError("Drawing needs the extra demo: pip install 'exulu-platform[demo]'") from None
    table = charts.read(data.read())
    legend = ", ".join(f"{label[:50]} ({number:.15g})" for label, number in table.bars)
    text = f"The bars show {table.heading[:50]}, from the top: {legend}."
    if charts.is_a_year(table.heading):
        text += f" The line that begins {table.label_heading[:50]!r} was taken for the headings."
    if table.has_more_lines:
        text += " The file has more lines, which are left out."
    return ToolResult(text, files=[File(charts.draw(table), name="chart.png")])


# A tool that acts with its user's account at another service.


def calendar_events(
    days: Annotated[int, Field(ge=1, le=30, description="How many days ahead to look.")], ctx: ToolContext
) -> Any:
    """Lists what is coming up in the user's calendar."""
    assert ctx.oauth
    headers = {"Authorization": f"Bearer {ctx.oauth.access_token}"}
    response = fetch(f"{SHOP_URL}/calendar/events", params={"days": days}, headers=headers)
    if response.status_code == 401:
        raise TokenRejected
    return response.raise_for_status().json()


if calendar.IS_AVAILABLE:
    exulu.tool(calendar_events, category="calendar", oauth=calendar.OAUTH, needs_approval=False)
