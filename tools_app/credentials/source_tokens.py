"""The one token of a source that signs in with client credentials. All processes share it, through its row."""

import threading
import time
from collections import defaultdict
from typing import Any

from tools_app.credentials import provider
from tools_app.definition import plain_json
from tools_app.definition.oauth import OAuthConfig
from tools_app.models import SourceState, encryption
from tools_app.runtime import database

MARGIN_SECONDS = 60

_held: dict[str, dict[str, Any]] = {}
_turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def fresh(source_id: str, client: OAuthConfig, *, rejected: str | None = None) -> str:
    """A token that should work, other than the `rejected` one. Raises `ProviderError` or `Refusal`."""

    def serves(token: dict[str, Any]) -> bool:
        is_ours = token.get("bound_to") == client.bound_to and token["value"] != rejected
        return is_ours and (token["renew_at"] is None or time.time() < token["renew_at"])

    token = _held.get(source_id, {})
    if serves(token):
        return str(token["value"])
    database.release()
    # If the provider hangs, each caller waits for one attempt of another's at most, and then makes its own.
    has_turn = _turns[source_id].acquire(timeout=provider.TIMEOUT_SECONDS + 1)
    try:
        token = _stored(source_id)
        if not serves(token):
            token = _fetch(source_id, client)
        _held[source_id] = token
        return str(token["value"])
    finally:
        if has_turn:
            _turns[source_id].release()


def _stored(source_id: str) -> dict[str, Any]:
    sealed = SourceState.objects.filter(pk=source_id).values_list("ciphertext", flat=True).first()
    try:
        if sealed:
            return dict(plain_json.loads(encryption.decrypt(sealed, what="a source's token")))
        return {}
    except encryption.EncryptionKeyError:
        return {}  # A new one costs one request.


def _fetch(source_id: str, client: OAuthConfig) -> dict[str, Any]:
    grant = provider.Client(client).own_token()
    renew_at = grant.lifetime and time.time() + grant.lifetime - min(MARGIN_SECONDS, grant.lifetime / 2)
    token = {"value": grant.access_token, "renew_at": renew_at, "bound_to": client.bound_to}
    SourceState.objects.filter(pk=source_id).update(ciphertext=encryption.encrypt(plain_json.dumps(token)))
    return token
