"""The shop's catalog, handbook and calendar. They imitate the outside services that real tools would call."""

from decimal import Decimal

import pydantic
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods
from oauth2_provider.oauth2_backends import get_oauthlib_core

from exulu_platform.demo import calendar, shop
from exulu_platform.demo.models import Refund, Reservation


def price(request: HttpRequest, sku: str) -> HttpResponse:
    if not shop.has_key(request):
        return JsonResponse({"error": "Wrong API key."}, status=401)
    if sku not in shop.PRODUCTS:
        return JsonResponse({"error": "No such product."}, status=404)
    currency = request.GET.get("currency", "EUR")
    if currency not in shop.EURO_RATES:
        return JsonResponse({"error": "No such currency."}, status=400)
    name, euros = shop.PRODUCTS[sku]
    amount = round(euros * shop.EURO_RATES[currency], 2)
    return JsonResponse({"sku": sku, "name": name, "price": float(amount), "currency": currency})


def products(request: HttpRequest) -> HttpResponse:
    wanted = request.GET.get("name", "").casefold()
    found = [{"sku": sku, "name": name} for sku, (name, _) in shop.PRODUCTS.items() if wanted in name.casefold()]
    return JsonResponse({"products": found})


def customer(request: HttpRequest, customer_id: str) -> HttpResponse:
    if not shop.has_key(request):
        return JsonResponse({"error": "Wrong API key."}, status=401)
    if customer_id not in shop.CUSTOMERS:
        return JsonResponse({"error": "No such customer."}, status=404)
    return JsonResponse({"id": customer_id, **shop.CUSTOMERS[customer_id]})


@csrf_exempt
@require_http_methods(["DELETE"])
def reservations(request: HttpRequest, sku: str) -> HttpResponse:
    if not shop.has_key(request):
        return JsonResponse({"error": "Wrong API key."}, status=401)
    return JsonResponse({"cancelled": Reservation.objects.filter(sku=sku).delete()[0]})


class Credit(pydantic.BaseModel):
    order: str = pydantic.Field(max_length=64)
    amount: Decimal = pydantic.Field(ge=Decimal("0.01"), le=10_000, decimal_places=2)


@csrf_exempt
@require_http_methods(["POST"])
def credit(request: HttpRequest) -> HttpResponse:
    if not shop.has_key(request):
        return JsonResponse({"error": "Wrong API key."}, status=401)
    try:
        asked = Credit.model_validate_json(request.body)
    except pydantic.ValidationError:
        return JsonResponse({"error": "Give an order, and an amount in whole cents."}, status=400)
    refund = Refund.objects.create(order_id=asked.order, amount=asked.amount, reason="Credit")
    return JsonResponse({"entry": refund.pk, "amount": float(asked.amount)})


def document(request: HttpRequest) -> HttpResponse:
    return HttpResponse(shop.DOCUMENT.read_bytes(), content_type="application/yaml")


def page(request: HttpRequest, slug: str) -> HttpResponse:
    if slug not in shop.PAGES:
        raise Http404
    title, text = shop.PAGES[slug]
    return HttpResponse(f"{title}\n\n{text}\n", content_type="text/plain; charset=utf-8")


def events(request: HttpRequest) -> HttpResponse:
    is_valid, checked = get_oauthlib_core().verify_request(request, scopes=[calendar.SCOPE])
    if not (is_valid and checked.user and checked.user.is_active):
        return JsonResponse({"error": f"This needs a user's token with the scope {calendar.SCOPE}."}, status=401)
    days = request.GET.get("days", "")
    if days not in map(str, range(1, 31)):
        return JsonResponse({"error": "days must be from 1 to 30."}, status=400)
    return JsonResponse({"owner": checked.user.get_username(), "events": calendar.events(int(days))})
