"""The products and handbook pages of the demo's shop."""

from decimal import Decimal
from pathlib import Path

from django.http import HttpRequest
from django.utils.crypto import constant_time_compare, salted_hmac

DOCUMENT = Path(__file__).with_name("shop_api.yaml")

PRODUCTS = {
    "PROD-001": ("Espresso grinder", Decimal("200.00")),
    "PROD-002": ("Gooseneck kettle", Decimal("64.50")),
    "PROD-003": ("Paper filters, 100", Decimal("4.90")),
}

# The card numbers are those that payment services publish for tests, and no such social security number is issued.
CUSTOMERS = {
    "C-1001": {
        "name": "Mara Lindqvist",
        "email": "mara@example.com",
        "notes": "Prefers a coarse grind. Paid by phone with the card 4111 1111 1111 1111.",
        "card_number": "4111111111111111",
        "ssn": "000-12-3456",
    },
    "C-1002": {
        "name": "Tomas Okafor",
        "email": "tomas@example.com",
        "notes": "Sent back a kettle. The refund went to 5555-5555-5555-4444.",
        "card_number": "5555555555554444",
        "ssn": "000-65-4321",
    },
}

EURO_RATES = {"EUR": Decimal(1), "USD": Decimal("1.10")}

PAGES = {
    "shipping": ("Shipping", "Orders leave within two working days. Shipping is free above 50 EUR."),
    "returns": ("Returns", "Send back unused goods within 30 days. We pay for the return label."),
    "refunds": ("Refunds", "A refund reaches the original payment method within five working days of a return."),
    "warranty": ("Warranty", "Grinders and kettles have a two-year warranty, which doesn't cover limescale."),
    "payment": ("Payment", "We take cards and bank transfers, in EUR or USD. An invoice comes by email."),
    "care": ("Care", "Brush the grinder's burrs weekly, and descale the kettle monthly."),
}


def catalog_key() -> str:
    """Derives the catalog's API key from `SECRET_KEY`, so all processes of one installation agree on it."""
    return salted_hmac("exulu demo catalog", "key", algorithm="sha256").hexdigest()[:32]


def has_key(request: HttpRequest) -> bool:
    return constant_time_compare(request.headers.get("X-Api-Key", ""), catalog_key())
