import pytest
from oauth2_provider.models import Application

from tools_app.models import ApplicationGrant


@pytest.fixture
def till(shop):
    """A second backend with users of its own. No agent lists it yet."""
    application = Application.objects.create(
        name="Till", client_type="confidential", authorization_grant_type="client-credentials", client_secret="s" * 128
    )
    ApplicationGrant.objects.create(application=application, may_delegate=True, may_approve=True)
    return application
