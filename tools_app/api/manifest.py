"""The set-up as a manifest, for promoting it from one installation to another."""

from django.http import HttpResponse
from rest_framework.request import Request

from tools_app.api import shapes
from tools_app.api.base import Endpoint, json_response
from tools_app.api.documentation import operation
from tools_app.definition.errors import Refusal
from tools_app.models import changes
from tools_app.people import scopes
from tools_app.setup import manifest

YAML = "application/yaml"


class InvalidManifest(Refusal):
    status, code = 422, "invalid_manifest"


class Manifest(Endpoint):
    scope = scopes.CONFIGURE

    @operation("export_manifest", {(200, YAML): {"type": "string"}})
    def get(self, request: Request) -> HttpResponse:
        """The whole set-up, with no secret in it. The user must be allowed to view all of it."""
        return HttpResponse(manifest.export(by=self.caller.user), content_type=f"{YAML}; charset=utf-8")

    @operation(
        "apply_manifest",
        {200: shapes.Applied},
        body={YAML: {"type": "string"}, "application/json": {"type": "object"}},
        query=shapes.Applying,
    )
    def post(self, request: Request) -> HttpResponse:
        """Applies all of it or nothing. Each change needs the permissions that it needs in the admin."""
        asked, notes = self.query(shapes.Applying), list[str]()
        try:
            with changes.through(changes.Door.REST):
                made = manifest.apply(
                    self.raw_body(), dry_run=asked.dry_run, prune=asked.prune, by=self.caller.user, say=notes.append
                )
        except manifest.ManifestError as error:
            raise InvalidManifest(str(error)) from None
        return json_response({"dry_run": asked.dry_run, "changes": made, "notes": notes})
