"""A browser's trip to an OAuth provider and back. A `state` value that works once ties the two ends together."""

import dataclasses
import hashlib
import secrets
from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.utils import timezone

from tools_app.credentials import connections, issuer, provider
from tools_app.definition import plain_json
from tools_app.definition.errors import NotFound
from tools_app.definition.oauth import OAuthConfig
from tools_app.models import Connection, ConsentAttempt, encryption
from tools_app.models.fields import User

LIFETIME = timedelta(minutes=30)
TIME_TO_CONFIRM = timedelta(minutes=10)
OPEN_AT_ONCE = 20


def begin(user: User, configs: Sequence[OAuthConfig], call_ids: list[str], *, browser: str, redirect_uri: str) -> str:
    """Start an attempt, and return the provider's URL. It asks for all that `configs` need and all granted before."""
    config = configs[0]
    held = connections.active(user.pk, config.provider)
    wanted: list[str] = []
    if held and held.bound_to == config.bound_to:
        wanted += held.scopes
    for each in configs:
        wanted += each.scopes
    wanted += config.quirks.always_ask
    asked = list(dict.fromkeys(wanted))
    state = secrets.token_urlsafe(32)
    verifier = secrets.token_urlsafe(48)
    extra = {name: value for one in reversed(configs) for name, value in one.extra_auth_params.items()}
    url = provider.Client(config).authorization_url(
        redirect_uri=redirect_uri, asked=asked, state=state, verifier=verifier, extra=extra
    )
    mine = ConsentAttempt.objects.filter(user=user)
    mine.filter(pk__in=list(mine.order_by("-expires_at").values_list("pk", flat=True)[OPEN_AT_ONCE:])).delete()
    ConsentAttempt.objects.create(
        state_hash=_hash(state),
        browser_hash=_hash(browser),
        user=user,
        provider=config.provider,
        bound_to=config.bound_to,
        scopes=asked,
        call_ids=call_ids,
        ciphertext=encryption.encrypt(verifier),
        expires_at=timezone.now() + LIFETIME,
    )
    return url


def find(*, state: str, browser: str) -> ConsentAttempt | None:
    attempts = ConsentAttempt.objects.filter(expires_at__gt=timezone.now())
    return attempts.filter(state_hash=_hash(state), browser_hash=_hash(browser)).first()


def use_up(attempt: ConsentAttempt) -> bool:
    """Spend the attempt's state. If it is brought back several times, only one request gets True."""
    return bool(ConsentAttempt.objects.filter(pk=attempt.pk, returned=False).update(returned=True, ciphertext=""))


def exchange(attempt: ConsentAttempt, answer: Mapping[str, str], *, redirect_uri: str) -> provider.Grant:
    """Trade the code in the provider's `answer` for tokens. Raises `ProviderError`."""
    config = connections.config_of(attempt.provider)
    if config and config.bound_to != attempt.bound_to:
        raise provider.ProviderError(f"An administrator has changed {attempt.provider} meanwhile. Connect again.")
    if config:
        issuer.check(config, answer.get("iss"))
    error = answer.get("error")
    if error:
        said = provider.quoted(f"{error} {answer.get('error_description', '')}")
        raise provider.ProviderError(f"{attempt.provider} said: {said}")
    if config is None or not answer.get("code"):
        raise provider.ProviderError(f"{attempt.provider} sent no code that can be used.")
    verifier = encryption.decrypt(attempt.ciphertext, what="a consent in progress")
    return provider.Client(config).exchange(
        answer["code"], redirect_uri=redirect_uri, verifier=verifier, asked=attempt.scopes
    )


def hold(attempt: ConsentAttempt, grant: provider.Grant) -> str:
    """Set the tokens aside until the application confirms the user, and return the one-time code for that."""
    code, sealed = secrets.token_urlsafe(32), encryption.encrypt(plain_json.dumps(dataclasses.asdict(grant)))
    ConsentAttempt.objects.filter(pk=attempt.pk).update(
        code_hash=_hash(code), ciphertext=sealed, expires_at=timezone.now() + TIME_TO_CONFIRM
    )
    return code


def unconfirmed(user: User) -> list[Connection]:
    """The tokens that `hold` has set aside, as unsaved connections."""
    held = ConsentAttempt.objects.filter(user=user).exclude(code_hash="")
    return [Connection(user=user, **each) for each in held.values("provider", "bound_to", "ciphertext")]


def release(code: str, user: User) -> tuple[ConsentAttempt, provider.Grant]:
    """Trade the code for the tokens. If the wrong user brings it, it is spent too, since the link was passed on."""
    held, now = ConsentAttempt.objects.filter(code_hash=_hash(code)), timezone.now()
    attempt = held.first()
    if not (attempt and held.delete()[0] and attempt.user_id == user.pk and attempt.expires_at > now):
        raise NotFound("The code is unknown, used, expired, or another user's. Nothing was connected.")
    grant = provider.Grant(**plain_json.loads(encryption.decrypt(attempt.ciphertext, what="a consent in progress")))
    age = (now - (attempt.expires_at - TIME_TO_CONFIRM)).total_seconds()
    return attempt, dataclasses.replace(grant, lifetime=grant.lifetime and grant.lifetime - age)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
