"""Calls a tool's function, whether sync, async or a generator, with a fresh credential if it needs one."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Generator, Iterator
from typing import Any, Protocol

from tools_app.calls.gate import Plan
from tools_app.credentials import connections, kinds, provider, refresh, scopes, source_tokens
from tools_app.definition import context as contexts
from tools_app.definition import errors
from tools_app.definition.context import ToolContext
from tools_app.definition.errors import Refusal
from tools_app.definition.oauth import OAuthConfig, OAuthToken, TokenRejected
from tools_app.definition.tool import Credential
from tools_app.models import Connection
from tools_app.models.encryption import EncryptionKeyError
from tools_app.models.source import CallProblem
from tools_app.runtime import bridge, database
from tools_app.sources import health
from tools_app.sources.base import NeedsScopes

Values = Generator[object, None, object]  # Yields the tool's progress, and returns what it returns.


class NoToken(Exception):
    """The token could not be renewed this time. The tool has done nothing."""


class Stepping(contexts.Stepping, contextlib.AbstractContextManager[Any], Protocol):
    """The steps of one call of the function, which runs inside it as a block."""


@dataclasses.dataclass(frozen=True)
class Invocation:
    plan: Plan
    context: ToolContext
    when_stopped: Callable[[Callable[[], None]], None]
    hide: Callable[[str], None]
    new_steps: Callable[[], Stepping]

    def values(self) -> Values:
        """Run the function. Raises `NeedsConsent`, `NoToken`, or whatever the tool raises."""
        tool, connection = self.plan.tool, self.plan.connection
        if tool.credential and connection:
            return (yield from self._as_the_user(tool.credential, connection))
        if tool._own_client:
            return (yield from self._as_the_source(tool._own_client))
        return (yield from self._function(self.context))

    def _as_the_user(self, credential: Credential, connection: Connection) -> Values:
        kind = kinds.of(credential)
        for rejected in (False, True):
            with _renewing("user's"):
                connection = kind.fresh(connection, credential, rejected=rejected)
                tokens = connection.tokens()
            self.hide(tokens["access_token"])
            with _unless_rejected(), _asking_for_scopes(credential, connection):
                context = dataclasses.replace(self.context, **kind.for_context(connection, tokens))
                return (yield from self._function(context))
        with database.platform_connection():
            connections.end(connection, "The service rejected a token that had just been renewed.")
        raise refresh.NeedsConsent

    def _as_the_source(self, client: OAuthConfig) -> Values:
        token = None
        for _ in range(2):
            token = self._sources_token(client, rejected=token)
            self.hide(token)
            with _unless_rejected():
                return (yield from self._function(dataclasses.replace(self.context, oauth=OAuthToken(token))))
        raise NoToken("The source rejected a token that had just been fetched, so the tool did not run.")

    def _sources_token(self, client: OAuthConfig, *, rejected: str | None) -> str:
        tool, user = self.plan.tool, self.context.user
        try:
            with _renewing("source's"):
                return source_tokens.fresh(tool.source, client, rejected=rejected)
        except NoToken:
            assert self.context._run
            self.context._run.may_be_sent_again = True
            health.of(tool.source).note(health.Failure(CallProblem.NO_TOKEN), user and user.pk, tool.id)
            raise

    def _function(self, context: ToolContext) -> Values:
        if not self.plan.tool.resumable:
            return (yield from self._called(context))
        with self.new_steps() as steps:
            return (yield from self._called(dataclasses.replace(context, _steps=steps)))

    def _called(self, context: ToolContext) -> Values:
        if context.cancelled:
            return None
        database.release()
        given: Any = self.plan.tool._invoke(self.plan.inputs, context)
        if inspect.isawaitable(given):
            [given] = bridge.iterate(bridge.once(given), bridge.tools_loop(), self.when_stopped)
        if inspect.isasyncgen(given):
            yield from bridge.iterate(given, bridge.tools_loop(), self.when_stopped)
            return None
        return (yield from given) if inspect.isgenerator(given) else given


@contextlib.contextmanager
def _renewing(whose: str) -> Iterator[None]:
    try:
        with database.platform_connection():
            yield
    except (provider.ProviderError, Refusal, EncryptionKeyError) as error:
        raise NoToken(f"The {whose} token could not be renewed, so the tool did not run. {error}") from None


@contextlib.contextmanager
def _asking_for_scopes(credential: Credential, connection: Connection) -> Iterator[None]:
    """If the user has granted the scopes already, asking again would change nothing, so the call fails."""
    try:
        yield
    except NeedsScopes as error:
        if isinstance(credential, OAuthConfig) and scopes.missing(credential, connection.scopes, error.scopes):
            raise refresh.NeedsConsent(error.scopes) from None
        raise


@contextlib.contextmanager
def _unless_rejected() -> Iterator[None]:
    """The code after this block runs only if the tool raised `TokenRejected`."""
    try:
        yield
    except Exception as error:
        if not isinstance(errors.unwrapped(error, (TokenRejected,)), TokenRejected):
            raise
