import { type KeyboardEvent, type SyntheticEvent, useEffect, useRef, useState } from "react";
import type { Chat } from "./App";

/** Storage can be full or forbidden. The draft then lasts as long as the page. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}

export function Composer({ chat }: { chat: Chat }) {
  const draftKey = `draft ${chat.id}`;
  const [text, setText] = useState(() => withStorage((storage) => storage.getItem(draftKey)) ?? "");
  useEffect(() => withStorage((storage) => storage.setItem(draftKey, text)), [draftKey, text]);
  const [files, setFiles] = useState<File[]>([]);
  const picker = useRef<HTMLInputElement>(null);

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    chat.send(text, files);
    setText("");
    setFiles([]);
  }

  function submitOnEnter(event: KeyboardEvent) {
    if (event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing) submit(event);
  }

  function attach(input: HTMLInputElement) {
    setFiles([...files, ...(input.files ?? [])]);
    input.value = "";
  }

  return (
    <form className="composer" onSubmit={submit}>
      <textarea
        aria-label="Message"
        placeholder="Write a message"
        rows={1}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={submitOnEnter}
      />
      <div className="row">
        <input ref={picker} type="file" multiple hidden onChange={(event) => attach(event.target)} />
        <button type="button" className="quiet" onClick={() => picker.current?.click()}>
          Attach
        </button>
        {files.map((file) => (
          <button
            type="button"
            key={`${file.name} ${file.lastModified}`}
            aria-label={`Remove ${file.name}`}
            onClick={() => setFiles(files.filter((each) => each !== file))}
          >
            {file.name} ×
          </button>
        ))}
        <span className="spacer" />
        {chat.status === "running" && (
          <button type="button" onClick={chat.stop}>
            Stop
          </button>
        )}
        <button type="submit" className="primary" disabled={!text.trim() && !files.length}>
          Send
        </button>
      </div>
    </form>
  );
}
