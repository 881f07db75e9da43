// A real OpenID provider on loopback, which signs in whoever types a name. It prints its issuer once it listens.
// Usage: node provider.js REDIRECT_URI CLIENT_SECRET RS256|ES256

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

const [redirectUri, secret, algorithm] = process.argv.slice(2);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// To a browser, localhost is another site than the relay's 127.0.0.1, so SameSite applies on the way back.
const issuer = `http://localhost:${server.address().port}`;

const { privateKey } =
  algorithm === "ES256"
    ? generateKeyPairSync("ec", { namedCurve: "P-256" })
    : generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: "signoff",
      client_secret: secret,
      redirect_uris: [redirectUri],
      id_token_signed_response_alg: algorithm,
    },
  ],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  // With RS256 the claims come only from the UserInfo endpoint, and with ES256 they are in the ID token.
  conformIdTokenClaims: algorithm === "RS256",
  // The package's own pages load a font from another host.
  features: { devInteractions: { enabled: false } },
  renderError: (context, error) => {
    context.body = error;
  },
  ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
  findAccount: (_, name) => ({
    accountId: name,
    claims: () => ({
      sub: name,
      email: `${name.replace("unverified-", "")}@example.com`,
      email_verified: !name.startsWith("unverified-"),
      groups: name === "audit" ? ["compliance"] : [],
    }),
  }),
});

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    response.end('<!DOCTYPE html><form method="post"><label>Name <input name="name"></label><button>Log in</button>');
    return;
  }
  const accountId = new URLSearchParams(await text(request)).get("name");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

const serve = provider.callback();
server.on("request", (request, response) =>
  (request.url.startsWith("/interaction/") ? interact : serve)(request, response),
);
console.log(issuer);
