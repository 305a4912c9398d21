"""What the client raises. A call that fails is no error: it is a `Call` whose status is `failed`."""

from collections.abc import Sequence

from exulu_client.shapes import FieldProblem


class ExuluError(Exception):
    may_have_happened = False
    """Whether the platform may have carried the request out all the same."""
    idempotency_key: str | None = None
    """For `execute` and `chat`, the key with which to ask again without making a second call or turn."""
    status: int | None = None
    """The HTTP status, if there was a reply."""
    retry_after: float | None = None
    """How many seconds the reply asked the client to wait."""

    def __str__(self) -> str:
        if not self.may_have_happened:
            return super().__str__()
        if self.idempotency_key:
            return (
                f"{super().__str__()} The call may have been made. "
                f"To find out without making it twice, repeat it with idempotency_key={self.idempotency_key!r}."
            )
        return f"{super().__str__()} The request may have taken effect."


class Refused(ExuluError):
    """The platform answered with a problem. `code` says which, and `errors` names any fields that are wrong."""

    code = ""
    detail = ""
    errors: Sequence[FieldProblem] = ()
    model_output = ""

    @classmethod
    def of(
        cls, status: int, code: str, detail: str, errors: Sequence[FieldProblem] = (), model_output: str = ""
    ) -> "Refused":
        unnamed = [f"{each.field}: {each.message}" for each in errors if each.message not in detail]
        refusal = cls(" ".join([f"{code} ({status}):", detail, *unnamed]))
        refusal.status, refusal.code, refusal.detail, refusal.errors = status, code, detail, errors
        refusal.model_output = model_output or f"The request was refused, and nothing was run. {detail}"
        return refusal


class Unreachable(ExuluError):
    """No whole reply came: the platform is down, the address is wrong, or the connection broke."""


class UnexpectedReply(ExuluError):
    """The reply is not the platform's. It may be a proxy's page, a redirect, or another site."""
