"""HTTP APIs with an OpenAPI document as a kind of source: Swagger 2.0, and OpenAPI 3.0 to 3.2.

To list the tools, `loading` gets the bytes, `parsing` reads them, and `document` looks things up. `operations` makes a
tool of each operation, with `parameters` and `schemas` for its inputs, `subtypes` for discriminators, and `quirks` for
what real documents get wrong. To call one, `requests` writes the request with `styles` and `multipart`, `routing`
checks that it is no other operation's, `sending` sends it, and `replies` makes a result of the answer.
"""

from tools_app.sources.openapi.calling import call
from tools_app.sources.openapi.listing import sign_in, tools

__all__ = ["call", "sign_in", "tools"]
