"""What a token may do."""

from typing import Any

READ = "tools:read"
CALL = "tools:call"
APPROVE = "tools:approve"
DELEGATE = "users:delegate"
CONFIGURE = "config:manage"

DESCRIPTIONS = {
    READ: "See your agents and their tools",
    CALL: "Call tools as you, and read and cancel your calls",
    APPROVE: "Approve and deny calls in your name",
    DELEGATE: "Act for the application's own users",
    CONFIGURE: "Read and change the set-up, as far as your permissions allow",
}
DEFAULT = (READ, CALL)
FOR_OWN_USERS = (*DEFAULT, APPROVE)  # Those that an application can pass on in a token for one of its own users.
FOR_AGENT = "agent:"  # Such a token has one more, which is this followed by its agent's id.
PERSONAL = (*DEFAULT, APPROVE, CONFIGURE)  # Those that a token without an application can be given.


def is_made_by_an_admin(application: Any) -> bool:
    """Whether an administrator made it. A client that registered itself never gets more than the default scopes."""
    return application is not None and application.registration_source == "manual"


def granted_to(application: Any) -> list[str]:
    """The default scopes, and those that an admin has granted to the application."""
    if application and not is_made_by_an_admin(application) and not application.allows_grant_type("authorization-code"):
        return []  # A client can change its own registration, but must never act without a person.
    grant = None
    if is_made_by_an_admin(application):
        grant = getattr(application, "exulu_grant", None)
    if grant:
        extra = {APPROVE: grant.may_approve, DELEGATE: grant.may_delegate, CONFIGURE: grant.may_configure}
    else:
        extra = {}
    return [*DEFAULT, *(scope for scope, granted in extra.items() if granted)]
