// Programs on the installed package. test_package.py runs each against a real server.
import assert from "node:assert/strict";
import { Exulu } from "exulu-client";

const [name, url, secret] = process.argv.slice(2);
const scopes = ["tools:read", "tools:call", "tools:approve", "users:delegate"];
const token = { ...JSON.parse(secret), scopes };
const shop = new Exulu({ url, token });
const zoe = shop.forUser("Zoë 李");

async function all(list) {
  const found = [];
  for await (const each of list) found.push(each);
  return found;
}

/** A client whose first request to `route` arrives, and whose reply is lost. */
function losingAReplyOf(route) {
  let isLost = false;
  async function lossy(address, init) {
    const reply = await fetch(address, init);
    if (isLost || !address.endsWith(route)) return reply;
    isLost = true;
    await reply.body?.cancel();
    throw new TypeError("fetch failed");
  }
  return new Exulu({ url, token, fetch: lossy }).forUser("Zoë 李");
}

const cases = {
  async calls() {
    assert.equal((await all(zoe.agents()))[0].id, "support");
    assert.equal((await zoe.search("support", "pay"))[0].id, "pay");
    const waiting = await losingAReplyOf("/execute").execute("support", "pay", { order: 2n ** 60n });
    assert.equal((await zoe.wait(waiting, { forPeople: false })).action.type, "approval");
    await assert.rejects(shop.forUser("bob").approve(waiting), { code: "not_found" });
    await losingAReplyOf("/approve").approve(waiting);
    assert.equal((await zoe.wait(waiting.id)).result, "Paid 1152921504606846976.");

    const pay = () => zoe.execute("support", "pay", { order: 1 });
    assert.equal((await zoe.deny(await pay(), { reason: "No" })).status, "denied");
    assert.equal((await zoe.cancel(await pay())).status, "cancelled");
    assert.equal((await all(zoe.calls({ limit: 2 }))).length, 3);
    assert.deepEqual(await all(zoe.connections()), []);
  },

  async files() {
    const file = await zoe.upload(new File(["a,1"], "zoë.csv"));
    assert.equal(file.name, "zoë.csv");
    assert.equal(await (await zoe.download(file)).text(), "a,1");
    await losingAReplyOf(file.id).deleteFile(file);
    await assert.rejects(losingAReplyOf("/files").upload(new Blob(["b"])), { mayHaveHappened: true });
    assert.equal((await all(zoe.files())).length, 1);
  },

  async tokens() {
    assert.equal((await shop.describeUser("eu/7", { name: "Zoë" })).id, "eu/7");
    const tokens = ["expired", (await shop.userToken("eu/7", "support")).access_token];
    const browser = new Exulu({ url, token: () => tokens.shift() });
    const [tools] = await Promise.all([browser.tools("support"), browser.tools("support")]);
    assert.equal(tools[0].id, "pay");
    assert.equal((await shop.eraseUser("eu/7")).found, true);
    await assert.rejects(new Exulu({ url, token: () => "wrong" }).tools("support"), { code: "unauthenticated" });
    const stranger = new Exulu({ url, token: { ...token, clientSecret: "wrong" } });
    await assert.rejects(stranger.tools("support"), { code: "invalid_client" });
  },

  async conversations() {
    const chats = zoe.conversations("support");
    let heard;
    const onText = (text) => (heard = text);
    const reply = await losingAReplyOf("/chat").conversations("support").say("a/b?", "Hello", { onText });
    assert.deepEqual([heard, reply.parts.at(-1).text], ["Hello", "Hello"]);
    assert.equal((await chats.get("a/b?")).messages.length, 2);
    assert.equal((await chats.stop("a/b?")).status, "idle");
    await chats.delete("a/b?");
    assert.deepEqual(await all(chats.list()), []);
  },

  async deleted() {
    const chats = zoe.conversations("support");
    async function deletingInMidStream(address, init) {
      const reply = await fetch(address, init);
      if (!address.endsWith("/chat")) return reply;
      await reply.text();
      await chats.delete("a");
      return new Response("", { headers: reply.headers });
    }
    const cutOff = new Exulu({ url, token, fetch: deletingInMidStream, retries: 1 }).forUser("Zoë 李");
    const saying = cutOff.conversations("support").say("a", "Hello");
    await assert.rejects(saying, { code: "not_found", mayHaveHappened: true });
  },

  async mistakes() {
    const misspelt = zoe.execute("support", "pay", { odrer: 1 });
    await assert.rejects(misspelt, { name: "Refused", mayHaveHappened: false, modelOutput: /odrer: unknown field/ });
    await assert.rejects(zoe.execute("support", "pay", { order: 2 ** 60 }), /as a string/);
    await assert.rejects(zoe.execute("support", "pay", { order: Number.NaN }), /NaN/);
    await assert.rejects(zoe.get("../files"), { code: "not_found" });
    await assert.rejects(zoe.conversations("support").get("a/stream"), { code: "not_found" });
    await assert.rejects(new Exulu({ url: `${url}/elsewhere`, token: "t" }).tools("a"), { name: "UnexpectedReply" });
    for (const user of ["", " bob", undefined]) assert.throws(() => shop.forUser(user), TypeError);
    assert.throws(() => new Exulu({ url: "tools.example.com", token }), TypeError);
  },
};

await cases[name]();
