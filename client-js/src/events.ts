import { type EventSourceMessage, EventSourceParserStream } from "eventsource-parser/stream";

/** A reply's server-sent events. The connection is closed when the caller stops reading. */
export async function* eventsOf(reply: Response): AsyncGenerator<EventSourceMessage> {
  if (!reply.body) return;
  const reader = reply.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  try {
    while (true) {
      const { done, value } = await reader.read();
      if (done) return;
      yield value;
    }
  } finally {
    await reader.cancel().catch(() => {}); // It repeats the error of a stream that has broken.
  }
}
