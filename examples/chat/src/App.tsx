import { type MouseEvent, useState } from "react";
import { Composer } from "./Composer";
import { useSupport } from "./glue";
import { Message, UnsentMessage } from "./Message";

export type Chat = ReturnType<typeof useSupport>["chat"];

/** The second click of a double click would press whatever the first has put there, such as the next "Approve". */
function ignoreSecondClick(event: MouseEvent) {
  if (event.detail < 2) return;
  event.preventDefault();
  event.stopPropagation();
}

export function App() {
  const { chat, list } = useSupport();
  const [showsList, setShowsList] = useState(false);
  const error = chat.error ?? list.error;
  const isEmpty = chat.status !== "loading" && !chat.messages.length && !chat.unsent.length;

  async function remove() {
    const question = "Delete this conversation? That doesn't cancel what you have asked for in it.";
    if (confirm(question) && (await list.remove(chat.id))) location.replace("?");
  }

  return (
    <div className="app" onClickCapture={ignoreSecondClick}>
      <header>
        <button type="button" className="menu" aria-expanded={showsList} onClick={() => setShowsList(!showsList)}>
          Chats
        </button>
        <h1>{chat.title || "Support"}</h1>
        {chat.title && (
          <button type="button" className="quiet" onClick={remove}>
            Delete
          </button>
        )}
      </header>
      <nav aria-label="Conversations" data-open={showsList}>
        <a className="button new" href="?">
          New conversation
        </a>
        {list.conversations.map(({ id, title, status }) => (
          <a key={id} href={`?${new URLSearchParams({ chat: id })}`} aria-current={id === chat.id && "page"}>
            <span>{title || "Untitled"}</span>
            {status !== "idle" && <small>{status}</small>}
          </a>
        ))}
      </nav>
      <main>
        <div className="scroller">
          <div className="messages" role="log" aria-label="Messages" aria-busy={chat.status === "running"}>
            {isEmpty && <p className="empty">How can we help?</p>}
            {chat.messages.map((message) => (
              <Message key={message.id} message={message} chat={chat} />
            ))}
            {chat.unsent.map((message) => (
              <UnsentMessage key={message.id} message={message} chat={chat} />
            ))}
            {chat.status === "running" && <p className="typing">Writing…</p>}
          </div>
        </div>
        <footer>
          {error && (
            <p className="problem" role="alert">
              {error.message}
            </p>
          )}
          <Composer chat={chat} />
        </footer>
      </main>
    </div>
  );
}
