// An independent OAuth provider on loopback. Arguments: its port, and the client's redirect URI.
// It takes any login. One such as "nina+finance" is a person in the group finance.
import Provider from "oidc-provider";

const [port, redirectUri] = process.argv.slice(2);

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "our-id",
      client_secret: "our secret+/:%",
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  pkce: { required: () => true },
  rotateRefreshToken: true,
  claims: { profile: ["preferred_username"], email: ["email"], groups: ["groups"] },
  findAccount(context, sub) {
    const [name, ...groups] = sub.split("+");
    return { accountId: sub, claims: () => ({ sub, preferred_username: name, email: `${name}@example.com`, groups }) };
  },
  features: {
    revocation: { enabled: true },
    // A client that names a resource gets a signed access token for it.
    resourceIndicators: { getResourceServerInfo: () => ({ scope: "tools:read wiki", accessTokenFormat: "jwt" }) },
  },
});

// Its development pages would have the browser fetch a font from the internet.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
});

provider.listen(Number(port), "127.0.0.1", () => console.log("listening"));
