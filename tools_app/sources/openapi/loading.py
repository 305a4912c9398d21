"""Gets a source's document: the file that was given for it, or what its URL answers."""

import asyncio
import dataclasses
import zlib

import httpx2

from tools_app.models import Source, SourceDocument
from tools_app.runtime import addresses, bridge
from tools_app.sources import http
from tools_app.sources.base import (
    LISTING_SECONDS,
    MAX_DOCUMENT_BYTES,
    Endpoint,
    OutcomeUnknown,
    SourceUnavailable,
)
from tools_app.sources.openapi import parsing
from tools_app.sources.openapi.document import Document
from tools_app.sources.openapi.parsing import BadDocument


def load(source: Source, secret: str | None) -> Document:
    """Raises `SourceUnavailable`."""
    if source.fetches_its_document:
        return Document(*bridge.wait_for(_fetch(Endpoint.of(source), source.document, secret), bridge.sources_loop()))
    if source.new_document is not None:
        return Document(source.new_document)
    stored = SourceDocument.objects.filter(pk=source.pk).first()
    if not stored:
        raise BadDocument("is no longer stored. Give the file again.")
    return Document(zlib.decompress(stored.content))


async def _fetch(endpoint: Endpoint, url: str, secret: str | None) -> tuple[bytes, str]:
    origin = addresses.origin_of(url)
    # Until the API's address is known, the document may well be on a stranger's host.
    is_at_the_api = bool(endpoint.url) and origin == addresses.origin_of(endpoint.url)
    request = httpx2.Request("GET", url, headers={"Accept": "application/json, application/yaml, */*;q=0.5"})
    reach = dataclasses.replace(endpoint, origins=endpoint.origins | {origin})
    client = http.Client(reach, secret if is_at_the_api else None, takes_401=not is_at_the_api)
    try:
        async with asyncio.timeout(LISTING_SECONDS), client:
            response, url = await client.following_redirects(request)
            if not response.is_success or int(response.headers.get("Content-Length", 0)) > MAX_DOCUMENT_BYTES:
                await response.aclose()
                raise parsing.too_large() if response.is_success else _refusal(response.status_code, is_at_the_api)
            return (await http.whole(response, MAX_DOCUMENT_BYTES, endpoint)).content, url
    except TimeoutError:
        raise BadDocument(f"did not arrive within {LISTING_SECONDS} s.") from None
    except http.TooLarge:
        raise parsing.too_large() from None
    except OutcomeUnknown as error:
        raise SourceUnavailable(str(error)) from None


def _refusal(status: int, is_at_the_api: bool) -> BadDocument:
    advice = " The credential is sent for it only if the API's address is given, and has the same origin."
    needs_it = status in (401, 403, 404) and not is_at_the_api  # Some hosts answer a stranger with 404.
    return BadDocument(f"could not be fetched: its address answers HTTP {status}.{advice * needs_it}")
