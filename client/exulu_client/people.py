"""The routes for a user's connections, and for an application's own users."""

from collections.abc import AsyncGenerator, Sequence
from urllib.parse import quote

from exulu_client.routes import Routes, check_user, json_request, path_of
from exulu_client.session import Request
from exulu_client.shapes import Connected, Connection, Erasure, User, UserToken


class PeopleRoutes(Routes):
    # A user's accounts at other services

    def connections(self) -> AsyncGenerator[Connection]:
        """The services at which the user has connected an account or entered a key."""
        return self._pages("/connections", Connection)

    async def set_key(self, provider: str, key: str) -> Connected:
        """Store the user's own key for a service. The calls that wait for it go on."""
        return await self._session.ask(json_request("PUT", path_of("connections", provider), key=key), Connected)

    async def confirm_connection(self, code: str) -> Connected:
        """Complete a delegated user's consent, with the code that their browser brought to your return URL."""
        request = json_request("POST", "/connections/confirm", code=code)
        request.is_repeatable = False
        return await self._session.ask(request, Connected)

    async def disconnect(self, provider: str) -> None:
        """Forget the user's key or tokens for a service. Tokens are revoked there, if it allows that."""
        await self._delete(path_of("connections", provider))

    # An application's own users

    async def describe_user(self, user: str, *, name: str = "", email: str = "", groups: Sequence[str] = ()) -> User:
        """Say who one of the application's own users is. What is left out is emptied."""
        return await self._session.ask(
            json_request("PUT", _user_path(user), name=name, email=email, groups=groups), User
        )

    async def user_token(self, user: str, agent: str, *, expires_in: int | None = None) -> UserToken:
        """A token for that user and agent alone, as for their browser. It lasts an hour, or `expires_in` seconds."""
        request = json_request("POST", f"{_user_path(user)}/tokens", agent=agent, expires_in=expires_in)
        return await self._session.ask(request, UserToken)

    async def erase_user(self, user: str) -> Erasure:
        """Erase one of the application's own users for good, with their conversations, files and connections."""
        return await self._session.ask(Request("DELETE", _user_path(user)), Erasure)


def _user_path(user: str) -> str:
    """A proxy may resolve the steps of a path, and `a/../b` would then be another user."""
    check_user(user)
    if {"", ".", ".."} & set(user.split("/")):
        raise ValueError(f"The id {user!r} can't be written into an address.")
    return f"/users/{quote(user, safe='')}"
