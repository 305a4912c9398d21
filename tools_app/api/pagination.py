from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce, Length
from django.http import HttpResponse
from rest_framework.exceptions import NotFound
from rest_framework.pagination import CursorPagination

from tools_app.api.base import Endpoint, json_response
from tools_app.api.shapes import PageQuery
from tools_app.definition import plain_json
from tools_app.definition.errors import Refusal

MAX_CHARS = 4 * 2**20  # A page ends early once its rows hold this much.


def page(
    view: Endpoint, rows: QuerySet[Any], ordering: str, describe: Callable[[Any], object], *, large: Sequence[str] = ()
) -> HttpResponse:
    """One page of a list. Paging by cursor costs the same however many rows there are.

    `large` names the columns that can hold megabytes. Their lengths are read first, to see how many rows fit.
    """
    limit = view.query(PageQuery).limit
    if large:
        size = sum((Coalesce(Length(name), 0) for name in large), Value(0))
        sized = _paginate(view, rows.only(ordering.lstrip("-")).annotate(size=size), ordering, limit)[1]
        fitting = sum(total <= MAX_CHARS for total in accumulate(row.size for row in sized))
        if fitting < len(sized):
            limit = max(1, fitting)
    paginator, found = _paginate(view, rows, ordering, limit)
    return json_response({"results": [describe(row) for row in found], "next": paginator.get_next_link()})


def _paginate(view: Endpoint, rows: QuerySet[Any], ordering: str, limit: int) -> tuple[CursorPagination, list[Any]]:
    paginator = CursorPagination()
    paginator.ordering, paginator.page_size = ordering, limit
    try:
        cursor = paginator.decode_cursor(view.request)
        if cursor and not plain_json.is_plain(cursor.position):
            raise NotFound
        return paginator, paginator.paginate_queryset(rows, view.request) or []
    except (NotFound, ValidationError, ValueError, OverflowError):
        raise Refusal("The cursor is not one that this list gave. Follow `next`.") from None
