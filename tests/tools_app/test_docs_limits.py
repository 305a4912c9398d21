"""Each figure in the manual's table of limits is held against the constant that enforces it."""

import re
from datetime import timedelta
from pkgutil import resolve_name

from tests.support.docs import table
from tools_app.api.shapes import PageQuery
from tools_app.calls import timing
from tools_app.chat import window
from tools_app.definition.config import ExuluConfig
from tools_app.pages import access

PAGE = "docs/reference/limits.md"
UNITS = {"": 1, "s": 1, "minute": 60, "hour": 3600, "day": 86400, "KiB": 2**10, "MiB": 2**20, "MB": 10**6}
FIGURE = re.compile(r"(\d+(?:,\d{3})*)(?: (s|minute|hour|day|KiB|MiB|MB)s?\b)?")


def app(module, *names):
    return [resolve_name(f"tools_app.{module}:{name}") for name in names]


def project(module, *names):
    return [resolve_name(f"exulu_platform.{module}:{name}") for name in names]


def in_the_code():
    """The figures of each row, in the order in which the row gives them."""
    [link_minutes] = app("people.sign_on.links", "MINUTES")
    [session_hours] = app("pages.sign_on.sessions", "LINK_HOURS")
    [review_hours] = app("people.sign_on.people", "REVIEW_HOURS")
    [usage_days] = app("admin.usage.scope", "MAX_DAYS")
    page = PageQuery.model_json_schema()["properties"]["limit"]
    token_days = access.TokenForm.base_fields["days"].max_value
    return {
        "A request's line and headers": project("serving.protocol", "MAX_HEAD_BYTES", "HEAD_SECONDS"),
        "Time for a body to arrive": app("api.bodies", "BODY_SECONDS"),
        "Time that a client may stop reading": project("serving.protocol", "UNREAD_SECONDS"),
        "Requests arriving or queued in one process": app("api.bodies", "MAX_REQUESTS"),
        "Memory for their bodies": app("api.bodies", "MAX_BUFFERED_BODIES"),
        "Threads that slow requests may hold": project("serving.threads", "CLIENT_SHARE", "HARD_CAP"),
        "Values in a request ‡": app("definition.plain_json", "MAX_VALUES", "MAX_CONTAINERS"),
        "Nesting of JSON": app("definition.plain_json", "MAX_DEPTH"),
        "`wait`": app("api.shapes", "DEFAULT_WAIT", "MAX_WAIT"),
        "An MCP client's wait": app("mcp.calling", "WAIT_SECONDS"),
        "A page of a list": [page["default"], page["maximum"], *app("api.pagination", "MAX_CHARS")],
        "Tools found by a search": app("api.shapes", "MAX_HITS"),
        "A conversation's id": app("calls.order", "MAX_LABEL_CHARS"),
        "A delegated user's id": app("people.tokens", "MAX_ID_CHARS"),
        "A wait for the user or a worker": [timing.LONGEST_WAIT],
        "A wait for a reviewer": [timing.LONGEST_REVIEW],
        "A remembered approval": [timing.REMEMBERED_FOR],
        "Time without a heartbeat until `interrupted` †": [timing.heartbeat_timeout()],
        "Time until `tool_missing` †": [timing.deployment()],
        "Validators and `needs_approval` after a wait †": [timing.slow_checks()],
        "Pause before a retry †": [timing.backoff(0), timing.backoff(100)],
        "Nested calls": app("calls.submit", "MAX_DEPTH"),
        "Steps of one call": app("calls.running.stepping", "MAX_STEPS"),
        "Resumptions after a dead process": app("calls.running.endings", "MAX_RESUMPTIONS"),
        "Secret inputs": app("definition.secret_inputs", "MAX_SECRETS", "MAX_SECRET_CHARS"),
        "Defaults in one call": app("calls.checking.resolving", "MAX_DEFAULTS"),
        "Errors named in a refusal": app("definition.inputs.tidying", "MAX_ERRORS"),
        "`items` in a reply": app("calls.running.values", "MAX_REPLY_ITEMS_BYTES", "MAX_EVENT_ITEMS_BYTES"),
        "Stored progress of one run": app("calls.running.progress", "MAX_BYTES"),
        "Shortest secret that is masked": app("runtime.masking", "SHORTEST"),
        "Secrets masked in logs after their calls": app("runtime.masking", "REMEMBERED", "REMEMBERED_INPUTS"),
        "A condition": app("agents.rules.expressions", "MAX_CHARS"),
        "Approvals that a rule demands": app("models.rule", "MAX_APPROVALS"),
        "An amount in a total": app("agents.rules.judging", "MAX_AMOUNT"),
        "`after` without a conversation looks back": app("calls.checking.rules", "WITHOUT_A_CONVERSATION"),
        "A rule's trial": app("setup.rule_trials", "CALLS", "MAX_CHARS"),
        "A manifest": app("setup.manifest.reading", "MAX_BYTES"),
        "Files that a call takes, or gives": app("calls.files", "MAX_FILES", "MAX_INLINE_FILES"),
        "One user's uploads at once in one process": app("api.uploads", "AT_ONCE"),
        "Silence during an upload": app("api.uploads", "QUIET_SECONDS"),
        "Life of a file that no call uses": app("files.store", "KEPT_UNUSED"),
        "Pictures and sounds inside an MCP result": app("mcp.files", "SMALL_BYTES", "MAX_INLINE_BYTES"),
        "A file read through MCP": app("mcp.files", "MAX_READ_BYTES"),
        "One conversation": app("chat.clients.sending", "MAX_MESSAGES", "MAX_CHARS"),
        "Messages that await an answer": app("chat.clients.sending", "MAX_QUEUED"),
        "One chat request": app("api.shapes", "MAX_CHAT_PARTS") + app("chat.clients.importing", "MAX_ATTACHMENTS"),
        "Messages that the model gets": [window.LEAST_MESSAGES, window.LEAST_MESSAGES * 1.5],
        "A result that the model gets": app("chat.tool_calls", "BUDGET_CHARS"),
        "The model's wait for a job": app("chat.settling", "JOB_SECONDS"),
        "The model's silence": app("chat.model.assistant", "SILENCE_SECONDS"),
        "Tools before the model must search": app("chat.model.assistant", "MAX_TOOLS"),
        "Found tools that it keeps": app("chat.model.searching", "MAX_AT_HAND"),
        "Tools of one source": app("sources.base", "MAX_TOOLS"),
        "An OpenAPI document": app("sources.base", "MAX_DOCUMENT_BYTES"),
        "A schema shown to models": app("definition.json_schema.shown", "MAX_CHARS"),
        "Time to connect": app("runtime.http", "CONNECT_SECONDS"),
        "Time to list tools": app("sources.base", "LISTING_SECONDS"),
        "Redirects of an API's GET or HEAD": app("sources.openapi.sending", "MAX_REDIRECTS"),
        "Objects and lists in an MCP reply": app("sources.mcp.messages", "MAX_CONTAINERS"),
        "Replies in memory in one process": app("sources.bodies", "LARGE_AT_ONCE", "LARGE_BYTES"),
        "A source's programs in one process": app("sources.mcp.pool", "MAX_PROGRAMS"),
        "A source's SSE connections in one process": app("sources.mcp.pool", "MAX_STREAMS"),
        "Both together, for all sources": app("sources.mcp.pool", "MAX_CHANNELS"),
        "A call's wait for one of those": app("sources.mcp.pool", "WAIT_FOR_ROOM_SECONDS"),
        "Idle time until one is ended": app("sources.mcp.pool", "IDLE_SECONDS_WITH_STATE", "IDLE_SECONDS"),
        "Idle time of a Streamable HTTP session": app("setup.sources.sessions", "IDLE"),
        "A program's silence after a cancelled call": app("sources.mcp.stdio", "RECOVERY_SECONDS"),
        "Failures in a row": app("sources.health", "FAILING_AFTER", "PAUSED_AFTER"),
        "Failed logins for one username and address": project("settings", "AXES_FAILURE_LIMIT", "AXES_COOLOFF_TIME"),
        "Failed logins from one address in one process": project("login_throttle", "FAILURES", "SECONDS_PER_FAILURE"),
        "Passwords checked at once in one process": project("login_throttle", "AT_ONCE", "AT_ONCE_FROM_ONE_ADDRESS"),
        "A link to reset a password": project("settings", "PASSWORD_RESET_TIMEOUT"),
        "A link from `sign_in_link`": [timedelta(minutes=link_minutes), timedelta(hours=session_hours)],
        "Age of a reviewer's single sign-on": [timedelta(hours=review_hours)],
        "Caching of the sign-on provider's keys": app("people.sign_on.provider", "FRESH_SECONDS", "USABLE_SECONDS"),
        "A token that people make themselves": [timedelta(days=token_days)],
        "A delegated user's token": app("api.shapes", "MAX_USER_TOKEN_SECONDS"),
        "MCP clients that register in an hour": app("people.registered_clients", "AN_HOUR", "KEPT_UNUSED"),
        "Time for OAuth consent": app("credentials.attempts", "LIFETIME", "TIME_TO_CONFIRM"),
        "An OAuth provider's answer": app("credentials.provider", "TIMEOUT_SECONDS"),
        "A user's own key": app("credentials.user_keys", "MAX_CHARS"),
        "A receiver's answer": app("calls.notifying.posting", "SECONDS"),
        "Pause between attempts †": [timing.delivery_backoff(0), timing.delivery_backoff(100)],
        "Time until a delivery is given up": app("calls.notifying.outbox", "TRIED_FOR"),
        "Deliveries at once to a webhook from one process": app("calls.notifying.courier", "AT_ONCE"),
        "Deliveries are kept": app("calls.notifying.courier", "KEPT"),
        "Refusals kept": app("calls.refusals", "KEPT", "SHARE"),
        "A schedule's past times kept": app("models", "Occurrence.KEPT"),
        "A period of usage": [timedelta(days=usage_days)],
    }


def as_number(value):
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value


def figures_in(text):
    return [int(digits.replace(",", "")) * UNITS[unit] for digits, unit in FIGURE.findall(text)]


def test_each_limit_in_the_manual_is_the_one_in_the_code(settings):
    settings.EXULU_HEARTBEAT_SECONDS = ExuluConfig.heartbeat_seconds

    printed = {what: figures_in(limit) for what, limit in table(PAGE)}

    assert printed == {what: [as_number(each) for each in values] for what, values in in_the_code().items()}
