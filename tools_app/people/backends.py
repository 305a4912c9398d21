from typing import Any

from asgiref.sync import sync_to_async
from django.core.exceptions import PermissionDenied

from tools_app.models import ApplicationUser
from tools_app.models.fields import User


class NoPermissionsForDelegatedUsers:
    """An entry for `AUTHENTICATION_BACKENDS`, before `ModelBackend`. It signs nobody in.

    An application chooses its own users' groups, so those groups' permissions must not become theirs.
    """

    def authenticate(self, request: Any, **credentials: Any) -> None:
        return None

    async def aauthenticate(self, request: Any, **credentials: Any) -> None:
        return None

    def has_perm(self, user: User, perm: str, obj: Any = None) -> bool:
        if getattr(user, "is_staff", False):  # Only an administrator makes staff, and the admin is spared a query.
            return False
        owner = ApplicationUser.of(user)
        if owner and owner.external_id:
            raise PermissionDenied  # Django then asks no other backend.
        return False

    def has_module_perms(self, user: User, app_label: str) -> bool:
        return self.has_perm(user, app_label)

    async def ahas_perm(self, user: User, perm: str, obj: Any = None) -> bool:
        return await sync_to_async(self.has_perm)(user, perm)

    async def ahas_module_perms(self, user: User, app_label: str) -> bool:
        return await self.ahas_perm(user, app_label)
