"""Sources, and the tools that are imported from them."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone
from simple_history.models import HistoricalRecords

from tools_app.models import changes
from tools_app.models.fields import VerbatimJSONField
from tools_app.models.variable import Variable

VARIABLE = "variable"
FROM_USER = "from_user"


class SourceKind(models.TextChoices):
    MCP = "mcp", "MCP server"
    OPENAPI = "openapi", "HTTP API with an OpenAPI document"


class Auth(models.TextChoices):
    NONE = "none", "No sign-in"
    KEY = "key", "One key for everybody"
    USER_KEY = "user_key", "Each user enters their own key"
    OAUTH = "oauth", "Each user connects their own account (OAuth)"
    CLIENT_CREDENTIALS = "client_credentials", "One token that we fetch (OAuth client credentials)"


class KeyPlace(models.TextChoices):
    HEADER = "header", "In a header"
    QUERY = "query", "In a query parameter"
    BASIC = "basic", "As HTTP Basic"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


class Source(models.Model):
    """An MCP server or HTTP API, as an administrator has set it up. `setup.sources.checking` has the rules."""

    id = models.CharField(
        "name",
        primary_key=True,
        max_length=32,
        validators=[RegexValidator(r"\A[A-Za-z][A-Za-z0-9_-]*\Z", "Use a letter, then letters, digits, '_' and '-'.")],
        help_text="It begins the id of each of its tools, as in notes_search, and can't be changed later.",
    )
    kind = models.CharField(max_length=10, choices=SourceKind, default=SourceKind.MCP)
    url = models.CharField("address", max_length=2000, blank=True)
    server = models.CharField("program", max_length=100, blank=True)  # A name in EXULU_MCP_SERVERS.
    document = models.CharField(max_length=2000, blank=True)  # A URL, or the name of the `SourceDocument`.
    timeout = models.PositiveIntegerField(
        "time limit in seconds", default=300, validators=[MinValueValidator(1), MaxValueValidator(86_400)]
    )
    allowed_origins = models.TextField(
        "other origins",
        blank=True,
        help_text="Where else its operations and redirects may go. One on each line, such as https://files.example.com.",
    )
    shared = models.BooleanField(
        "keeps no state",
        default=False,
        db_default=False,
        help_text="Tick this if no call depends on an earlier one. All conversations then share a session, and no call "
        "fails because it was lost.",
    )
    headers = VerbatimJSONField(default=dict, db_default={}, blank=True)  # See `sources.headers`.

    auth = models.CharField("sign-in", max_length=20, choices=Auth, default=Auth.NONE)
    key = models.ForeignKey(Variable, models.PROTECT, null=True, blank=True, related_name="+")
    key_place = models.CharField("the key is sent", max_length=10, choices=KeyPlace, default=KeyPlace.HEADER)
    key_name = models.CharField("header, parameter or user name", max_length=200, blank=True, default="Authorization")
    key_prefix = models.CharField("text before the key", max_length=200, blank=True, default="Bearer ")
    key_label = models.CharField("what users are asked for", max_length=200, blank=True)
    key_help_url = models.CharField("where users find their key", max_length=2000, blank=True)

    preset = models.CharField("provider", max_length=30, blank=True)
    authorization_url = models.CharField("authorization URL", max_length=2000, blank=True)
    token_url = models.CharField("token URL", max_length=2000, blank=True)
    client_id = models.CharField(max_length=500, blank=True)
    client_secret = models.ForeignKey(Variable, models.PROTECT, null=True, blank=True, related_name="+")
    scopes = models.TextField(blank=True, help_text="Separated by spaces. Empty asks for those that the source names.")

    history = HistoricalRecords(bases=[changes.Record])

    new_document: bytes | None = None  # A file that is to be its `SourceDocument`. Saving the source stores it.
    caller: Mapping[str, str] = MappingProxyType({})  # Whom its headers name in a request that is part of no call.

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.id

    @property
    def fetches_its_document(self) -> bool:
        return self.document.lower().startswith(("http://", "https://"))

    @property
    def header_variable_keys(self) -> dict[str, int]:
        """By the name of each header that holds a variable."""
        return {name: it[VARIABLE] for name, it in self.headers.items() if isinstance(it, dict) and VARIABLE in it}

    def header_variables(self) -> dict[str, Any]:
        """By the header's name, with None for one that is deleted. As with a foreign key, each is read once."""
        keys = self.header_variable_keys
        known = vars(self).setdefault("_header_variables", {})
        known.update(Variable.objects.in_bulk(set(keys.values()) - known.keys()))
        return {name: known.get(key) for name, key in keys.items()}

    def described_headers(self) -> dict[str, Any]:
        """`headers`, with each variable's name in place of its key."""
        named = {name: {VARIABLE: str(variable)} for name, variable in self.header_variables().items()}
        return {**self.headers, **named}

    @property
    def has_credential(self) -> bool:
        return self.auth != Auth.NONE or bool(self.header_variable_keys)

    @property
    def target(self) -> str:
        """A digest of where its calls go. What was approved, stored or fetched for one target is void for another."""
        return digest(self.kind, self.url, self.server, self.auth)


class Health(models.TextChoices):
    UNKNOWN = "unknown", "Not tried yet"
    WORKING = "working"
    FAILING = "failing"
    NEEDS_SIGN_IN = "needs_sign_in", "Needs a sign-in"


class CallProblem(models.TextChoices):
    """Why calls fail. These are our own words, since a source's may repeat a caller's inputs."""

    UNAVAILABLE = "unavailable", "Calls don't reach it, or it turns them away."
    REJECTED = "rejected", "It rejects our credential."
    NO_TOKEN = "no_token", "We get no token for it from its provider."
    ERRORS = "errors", "It answers calls with server errors."
    NO_REPLY = "no_reply", "Calls get no usable reply from it."
    HANGING = "hanging", "Calls wait for it, and get no answer."


class SourceState(models.Model):
    """What we have learned about a source. It is no configuration, so it has no history."""

    source = models.OneToOneField(Source, models.CASCADE, primary_key=True, related_name="state")
    stamp = models.UUIDField(default=uuid.uuid4)  # A new one tells every process to read the source again.
    target = models.CharField(max_length=24, blank=True)  # The source's, when the rest was learned.

    health = models.CharField(max_length=16, choices=Health, default=Health.UNKNOWN)
    problem = models.TextField(blank=True)  # Why the last sync failed.
    call_problem = models.CharField(max_length=16, choices=CallProblem, blank=True, default="", db_default="")
    checked_at = models.DateTimeField(null=True)
    synced_at = models.DateTimeField(null=True)  # Of the last sync that succeeded.
    syncing_until = models.DateTimeField(null=True)  # Until then, a process is syncing it.
    next_sync_at = models.DateTimeField(default=timezone.now)
    synced_as = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    left_out = VerbatimJSONField(default=dict)  # A tool's name at the source: why it can't be imported.
    other_origins = VerbatimJSONField(default=list)  # Those that some of its tools send their requests to.
    routes = VerbatimJSONField(default=list, db_default=[])  # Of all of an HTTP API's operations, also those left out.

    # The OAuth endpoints that the source has named: those that an administrator accepted, and any that differ.
    sign_in = VerbatimJSONField(null=True)
    proposed_sign_in = VerbatimJSONField(null=True)
    ciphertext = models.TextField(blank=True)  # The client that we registered, or the token of client credentials.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.source_id

    @property
    def suspect_variable(self) -> Variable | None:
        """The variable that it signs in with, if it is failing and that may be why."""
        if self.health != Health.FAILING or self.call_problem not in ("", CallProblem.REJECTED, CallProblem.NO_TOKEN):
            return None
        candidates = [self.source.key, self.source.client_secret, *self.source.header_variables().values()]
        return next(filter(None, candidates), None)

    @property
    def is_syncing(self) -> bool:
        return self.syncing_until is not None and self.syncing_until > timezone.now()


class SourceDocument(models.Model):
    """An OpenAPI document that came as a file, and so can't be fetched again.

    It outlives its source, so that the source can be restored. A new source with that name replaces or deletes it.
    """

    source = models.OneToOneField(Source, models.DO_NOTHING, db_constraint=False, primary_key=True, related_name="+")
    content = models.BinaryField()  # Compressed with zlib.
    path = models.TextField(blank=True)  # Where `exulu apply` read it, so that `exulu sync` can read it again.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"The document of {self.source_id}"


class ToolDefinition(models.Model):
    name = models.CharField(max_length=500)  # As the source knows it.
    title = models.CharField(max_length=200)
    description = models.TextField()
    read_only = models.BooleanField(default=False)
    tags = VerbatimJSONField(default=list)
    route = models.CharField(max_length=500, blank=True)  # For an HTTP API's operation, such as "GET /pets/{id}".
    schema = VerbatimJSONField(default=dict)  # Inputs are checked against this one,
    shown = VerbatimJSONField(default=dict)  # and models see this one.
    detail = VerbatimJSONField(default=dict)  # What else this kind of source needs in order to call it.
    digest = models.CharField(max_length=24)

    CONTENT = ("title", "description", "read_only", "tags", "route", "schema", "shown", "detail", "digest")

    class Meta:
        abstract = True

    def content(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.CONTENT}


class SourceTool(ToolDefinition):
    """An accepted definition. The row outlives the tool and its source, so that its id never passes to another."""

    id = models.CharField(primary_key=True, max_length=64)
    source = models.ForeignKey(Source, models.DO_NOTHING, db_constraint=False, related_name="tools")
    is_gone = models.BooleanField(default=False)
    accepted_at = models.DateTimeField(default=timezone.now)
    accepted_by = models.CharField(max_length=255, blank=True)

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["source", "name"], name="exulu_one_id_per_source_tool"),)

    def __str__(self) -> str:
        return self.id


class Difference(models.TextChoices):
    NEW = "new"
    CHANGED = "changed"
    GONE = "gone"


class ProposedTool(ToolDefinition):
    """What the last sync found to differ from the accepted definitions. No model sees it."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="proposals")
    difference = models.CharField(max_length=10, choices=Difference)
    is_declined = models.BooleanField(default=False)  # It no longer asks for attention, unless it changes again.

    class Meta:
        default_permissions = ()
        ordering = ("name",)
        constraints = (models.UniqueConstraint(fields=["source", "name"], name="exulu_one_proposal_per_tool"),)

    def __str__(self) -> str:
        return f"{self.name} ({self.difference})"


class SourceSession(models.Model):
    """That a stateful MCP server or program holds state for one user's conversation. See `sources.mcp.sessions`."""

    id = models.CharField(primary_key=True, max_length=24)  # A digest of the source, credential, user and conversation.
    source = models.ForeignKey(Source, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    # A digest of the source, agent, user and conversation. It stays the same when the address or credential changes.
    conversation = models.CharField(max_length=24, blank=True, default="", db_default="", db_index=True)
    ciphertext = models.TextField()  # The session's id, and what the server said when it began. Empty once it is lost.
    lost_at = models.DateTimeField(null=True)  # When a call last failed because the state was lost.
    used_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"A session of {self.source_id}"
