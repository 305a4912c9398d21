import { type ChatMessage, cardOf, fileOf, textOf, type Unsent } from "exulu-client/react";
import { useState } from "react";
import type { Chat } from "./App";
import { Attachment } from "./Attachment";
import { CallCard } from "./CallCard";

type Props = { message: ChatMessage; chat: Chat };

export function Message(props: Props) {
  return props.message.role === "user" ? <Question {...props} /> : <Reply {...props} />;
}

function Question({ message, chat }: Props) {
  const [draft, setDraft] = useState<string>();

  if (draft !== undefined) {
    const isReworded = draft.trim() !== "" && draft !== textOf(message);
    const save = () => {
      chat.edit(message, draft);
      setDraft(undefined);
    };
    return (
      <form className="composer" action={save}>
        <textarea aria-label="Your new wording" value={draft} onChange={(event) => setDraft(event.target.value)} />
        <div className="row">
          <small className="spacer">Saving removes all later messages.</small>
          <button type="button" onClick={() => setDraft(undefined)}>
            Cancel
          </button>
          <button type="submit" className="primary" disabled={!isReworded}>
            Save
          </button>
        </div>
      </form>
    );
  }
  return (
    <article className="question">
      {message.parts.map((part) => part.type === "file" && <Attachment key={part.url} file={fileOf(part)} />)}
      {textOf(message) && <p className="text">{textOf(message)}</p>}
      <button type="button" className="quiet" onClick={() => setDraft(textOf(message))}>
        Edit
      </button>
    </article>
  );
}

function Reply({ message, chat }: Props) {
  const { status, notices, error } = message.metadata ?? {};
  const isLast = message === chat.messages.at(-1);
  const isUnfinished = status === "failed" || status === "stopped";
  return (
    <article className="reply">
      {message.parts.map((part, place) => {
        const key = `${message.id} ${place}`; // Parts have no ids, and are only ever added at the end.
        const card = cardOf(message, part);
        if (card) return <CallCard key={card.toolCallId} card={card} chat={chat} />;
        if (part.type !== "text") return null;
        return (
          <p key={key} className="text">
            {part.text}
          </p>
        );
      })}
      {notices?.map((notice) => (
        <p key={notice} className="notice">
          {notice}
        </p>
      ))}
      {status === "stopped" && <p className="notice">Stopped.</p>}
      {error && <p className="problem">{error.message}</p>}
      {isLast && chat.status !== "running" && (
        <div className="row">
          {isUnfinished && (
            <button type="button" onClick={chat.retry}>
              {status === "failed" ? "Try again" : "Go on"}
            </button>
          )}
          <button type="button" className="quiet" onClick={() => chat.regenerate(message)}>
            Regenerate
          </button>
        </div>
      )}
    </article>
  );
}

export function UnsentMessage({ message, chat }: { message: Unsent; chat: Chat }) {
  const names = [...message.uploaded.map((part) => part.filename), ...message.toUpload.map((file) => file.name)];
  return (
    <article className="question unsent">
      <p className="text">{[...names, message.text].join("\n")}</p>
      {!message.error && <small>Sending…</small>}
      {message.error && (
        <>
          <p className="problem" role="alert">
            {message.error}
          </p>
          <div className="row">
            <button type="button" className="quiet" onClick={() => chat.discard(message)}>
              Discard
            </button>
            <button type="button" onClick={() => chat.resend(message)}>
              {message.isEdit ? "Save and remove what follows" : "Send again"}
            </button>
          </div>
        </>
      )}
    </article>
  );
}
