"""Gets a source's document: the file that was given for it, or what its URL answers."""

import dataclasses
import zlib

import httpx2

from tools_app.models import Source, SourceDocument
from tools_app.runtime import addresses, http
from tools_app.sources.base import (
    LISTING_SECONDS,
    MAX_DOCUMENT_BYTES,
    Endpoint,
    OutcomeUnknown,
    SourceUnavailable,
)
from tools_app.sources.headers import Headers
from tools_app.sources.openapi import parsing, sending
from tools_app.sources.openapi.document import Document
from tools_app.sources.openapi.parsing import BadDocument


def load(source: Source, secret: str | None) -> Document:
    """Raises `SourceUnavailable`."""
    if source.fetches_its_document:
        content, url = _fetch(Endpoint.of(source), source.document, secret)
        return Document(content, url)
    if source.new_document is not None:
        return Document(source.new_document)
    stored = SourceDocument.objects.filter(pk=source.pk).first()
    if not stored:
        raise BadDocument("is no longer stored. Give the file again.")
    return Document(zlib.decompress(stored.content))


def _fetch(endpoint: Endpoint, url: str, secret: str | None) -> tuple[bytes, str]:
    origin = addresses.origin_of(url)
    # Until the API's address is known, the document may well be on a stranger's host.
    is_at_the_api = bool(endpoint.url) and origin == addresses.origin_of(endpoint.url)
    if not is_at_the_api:
        secret = None
        endpoint = dataclasses.replace(endpoint, own_headers=Headers())
    endpoint = dataclasses.replace(endpoint, origins=endpoint.origins | {origin})
    request = httpx2.Request("GET", url, headers={"Accept": "application/json, application/yaml, */*;q=0.5"})
    exchange = http.Exchange(seconds=LISTING_SECONDS)
    try:
        with sending.send(request, endpoint, secret, exchange, takes_401=not is_at_the_api) as (response, final_url):
            if not response.is_success:
                raise _refusal(response.status_code, is_at_the_api)
            if int(response.headers.get("Content-Length", 0)) > MAX_DOCUMENT_BYTES:
                raise parsing.too_large()
            return http.read(response.iter_bytes(), MAX_DOCUMENT_BYTES), final_url  # Parsing refuses what is larger.
    except http.TimedOut:
        raise BadDocument(f"did not arrive within {LISTING_SECONDS} s.") from None
    except OutcomeUnknown as error:
        raise SourceUnavailable(str(error)) from None


def _refusal(status: int, is_at_the_api: bool) -> BadDocument:
    problem = f"could not be fetched: its address answers HTTP {status}."
    if status in (401, 403, 404) and not is_at_the_api:  # Some hosts answer a stranger with 404.
        problem += " The credential is sent for it only if the API's address is given, and has the same origin."
    return BadDocument(problem)
