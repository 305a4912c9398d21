// All that ties this app to the platform. The other files are markup.
import { Exulu, newId } from "exulu-client";
import { useConversation, useConversations } from "exulu-client/react";

const agent = "support";
const exulu = new Exulu({ url: location.origin, token: async () => (await fetch("/token")).text() });
const query = new URLSearchParams(location.search);
const id = query.get("chat") || newId();
history.replaceState(null, "", `?${new URLSearchParams({ chat: id })}`);

const code = query.get("code"); // With this, a delegated user comes back from connecting an account.
export const consent = code ? exulu.confirmConnection(code) : undefined;
export const download = (file: string) => exulu.download(file);

export function useSupport() {
  const chat = useConversation(exulu, { agent, id });
  return { chat, list: useConversations(exulu, { agent, key: chat.updatedAt }) };
}
