// A real OpenID Connect provider on loopback, whose ID tokens a test can spoil.

const crypto = require("node:crypto");
const { once } = require("node:events");
const http = require("node:http");

const CLIENT = { client_id: "autobus", client_secret: "a secret for tests" };
/** The claims of each account. As in Entra ID, an app role has a name and a group has an id. */
const PEOPLE = {
  owner: { roles: ["Autobus.Reader", "Autobus.Owner"] },
  operator: { groups: ["7d1b6f0e-on-call"] },
  reader: { roles: ["Autobus.Reader"] },
  outsider: { roles: ["owner"], groups: ["sales"] },
};
/** The provider's own page loads fonts from elsewhere. */
const LOGIN = '<!doctype html><title>Provider</title><form><input name="account" aria-label="Account"><button>Continue</button></form>';

const newKey = () => ({ id: crypto.randomUUID(), ...crypto.generateKeyPairSync("rsa", { modulusLength: 2048 }) });

class Provider {
  /** Claims to put into each ID token, and a key to sign it with in place of the provider's. */
  spoil = undefined;
  #key;
  #answer;

  /** Takes a port, and gives the options that make `serve` use it. */
  async listen() {
    const server = http.createServer((request, reply) => this.#answer(request, reply));
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    this.issuer = `http://127.0.0.1:${server.address().port}`;
    return ["--oidc-issuer", this.issuer, "--oidc-client-id", CLIENT.client_id, "--oidc-client-secret", CLIENT.client_secret,
      "--owners", "Autobus.Owner", "--operators", "7d1b6f0e-on-call", "--readers", "Autobus.Reader"];
  }

  /** Starts to answer for the portal at `origin`, with a new signing key and no other. */
  async start(origin) {
    const { default: Oidc } = await import(require.resolve("oidc-provider"));
    this.#key = newKey();
    const oidc = new Oidc(this.issuer, {
      clients: [{ ...CLIENT, redirect_uris: [`${origin}/sign-in/callback`] }],
      jwks: { keys: [{ ...this.#key.privateKey.export({ format: "jwk" }), kid: this.#key.id }] },
      claims: { profile: ["preferred_username", "roles", "groups"], email: ["email"] },
      conformIdTokenClaims: false,
      pkce: { required: () => true },
      cookies: { keys: ["for tests"] },
      features: { devInteractions: { enabled: false } },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      renderError: (context, problem) => (context.body = problem),
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, preferred_username: `${sub}@example.com`, ...PEOPLE[sub] }) }),
    });
    oidc.use(async (context, next) => {
      if (context.path.startsWith("/interaction/")) return this.#interact(oidc, context);
      await next();
      if (this.spoil && context.body?.id_token) context.body.id_token = this.#spoiled(context.body.id_token);
    });
    this.#answer = oidc.callback();
  }

  async #interact(oidc, context) {
    const accountId = context.query.account;
    if (!accountId) return void (context.body = LOGIN);
    const grant = new oidc.Grant({ accountId, clientId: CLIENT.client_id });
    grant.addOIDCScope("openid profile email");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    context.redirect(await oidc.interactionResult(context.req, context.res, result));
  }

  #spoiled(token) {
    const { key = this.#key, ...claims } = this.spoil;
    const [header, payload] = token.split(".");
    const changed = JSON.stringify({ ...JSON.parse(Buffer.from(payload, "base64url")), ...claims });
    const signed = `${header}.${Buffer.from(changed).toString("base64url")}`;
    return `${signed}.${crypto.sign("sha256", Buffer.from(signed), key.privateKey).toString("base64url")}`;
  }
}

module.exports = { Provider, newKey };
