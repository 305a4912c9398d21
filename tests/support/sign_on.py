"""An OpenID Connect provider on loopback that signs whatever a test tells it to."""

import base64
import hashlib
import secrets
import time
from urllib.parse import parse_qsl, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

from tests.support.loopback import LoopbackServer, Replying

CLIENT_ID, CLIENT_SECRET, AUDIENCE = "our-id", "our secret+/:%", "https://tools.example"


def new_key():
    return ECKey.generate_key("P-256", auto_kid=True)


class Issuer(LoopbackServer):
    """A claim that is given as None is left out. `answers` maps a path to the `(status, body)` that it gives."""

    def __init__(self):
        super().__init__(self._handler())
        self.name = (
            f"{self.url}/{secrets.token_hex(4)}"  # Ports are used again, and what an issuer publishes is cached.
        )
        self.keys, self.asked, self.answers, self.is_silent = [new_key()], [], {}, False
        self.profile, self._codes, self._subject = {}, {}, None
        self.takes_only_basic = False
        self.document = {
            "issuer": self.name,
            **{f"{each}_endpoint": f"{self.name}/{each}" for each in ("authorization", "token", "userinfo")},
            "jwks_uri": f"{self.name}/keys",
        }

    @property
    def settings(self):
        ours = {"ISSUER": self.name, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": CLIENT_SECRET}
        return {f"EXULU_OIDC_{name}": value for name, value in ours.items()}

    def signed(self, claims, header=None, key=None):
        key, now = key or self.keys[-1], int(time.time())
        header = {"alg": "ES256", "kid": key.kid, **(header or {})}
        usual = {"iss": self.name, "sub": "id-of-nina", "preferred_username": "nina", "iat": now, "exp": now + 600}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(header, claims, key, algorithms=[header["alg"]])

    def access_token(self, *, header=None, key=None, **claims):
        return self.signed({"aud": AUDIENCE, "scope": "tools:read tools:call", **claims}, header, key)

    def agree(self, authorization_url, *, sign=None, **claims):
        """The query that the browser comes back with, once the person has signed in."""
        asked = dict(parse_qsl(urlsplit(authorization_url).query))
        usual = {"aud": CLIENT_ID, "nonce": asked["nonce"], "email": "nina@example.com", "groups": []}
        self._codes[code := secrets.token_hex(8)] = asked, (sign or self.signed)(usual | claims)
        self._subject = claims.get("sub", "id-of-nina")
        return {"code": code, "state": asked["state"]}

    def _tokens(self, body):
        asked, id_token = self._codes.pop(body["code"], ({}, None))
        proof = base64.urlsafe_b64encode(hashlib.sha256(body["code_verifier"].encode()).digest()).decode().rstrip("=")
        if (asked.get("code_challenge"), asked.get("redirect_uri")) != (proof, body["redirect_uri"]):
            return 400, {"error": "invalid_grant"}
        return 200, {"id_token": id_token, "access_token": "opaque", "token_type": "Bearer"}

    def _answer(self, path, body):
        if path == "token" and self.takes_only_basic and "client_secret" in body:
            return 401, {"error": "invalid_client"}
        if path in self.answers:
            return self.answers[path]
        if path == "token":
            return self._tokens(body)
        published = {"openid-configuration": self.document, "keys": KeySet(self.keys).as_dict()}
        return 200, published.get(path) or {"sub": self._subject, **self.profile}

    def _handler(issuer):  # noqa: N805
        class Handler(Replying):
            def answer(self):
                body = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
                issuer.asked.append(path := self.path.rpartition("/")[2])
                if issuer.is_silent:
                    issuer.closing.wait()
                    self.close_connection = True
                else:
                    self.reply(*issuer._answer(path, body))

            do_GET = do_POST = answer  # noqa: N815

        return Handler
