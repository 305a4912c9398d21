import type { Card, CardState } from "exulu-client/react";
import { useTransition } from "react";
import type { Chat } from "./App";
import { Attachment } from "./Attachment";

const LABELS: Record<CardState, string> = {
  running: "Running",
  approval: "Needs your approval",
  consent: "Needs your account",
  waiting: "Waiting for approval",
  succeeded: "Done",
  failed: "Failed",
  denied: "Denied",
  cancelled: "Cancelled",
  expired: "Expired",
  unknown: "No outcome",
};

export function CallCard({ card, chat }: { card: Card; chat: Chat }) {
  const [isAnswering, startAnswering] = useTransition();
  const answer = (approved: boolean) => startAnswering(() => chat.answer(card, approved));
  const isWithAReviewer = card.action?.approver === "reviewer";
  return (
    <section className="card" data-state={card.state} aria-label={card.tool}>
      <div className="row">
        <strong>{card.tool.replaceAll("_", " ")}</strong>
        <span className="spacer" />
        <span className="badge">{isWithAReviewer ? "Waiting for a reviewer" : LABELS[card.state]}</span>
      </div>
      <dl>
        {Object.entries(card.input ?? {}).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{typeof value === "string" ? value : JSON.stringify(value)}</dd>
          </div>
        ))}
      </dl>
      {card.action?.reasons?.map((reason) => (
        <p key={reason} className="notice">
          {reason}
        </p>
      ))}
      {isWithAReviewer && <p className="notice">You can close this page. The answer will be here when you return.</p>}
      {card.text && card.state !== "succeeded" && <p className="text">{card.text}</p>}
      {card.text && card.state === "succeeded" && (
        <details>
          <summary>Result</summary>
          <p className="text">{card.text}</p>
        </details>
      )}
      {card.files.map((file) => (
        <Attachment key={file.id} file={file} />
      ))}
      {card.action && (
        <div className="row">
          {card.state === "approval" && (
            <button type="button" className="primary" disabled={isAnswering} onClick={() => answer(true)}>
              Approve
            </button>
          )}
          {card.state !== "approval" && !isWithAReviewer && card.actionUrl && (
            <a className="button primary" href={card.actionUrl} target="_blank" rel="noreferrer">
              {card.state === "consent" ? "Connect" : "Open"}
            </a>
          )}
          <button type="button" disabled={isAnswering} onClick={() => answer(false)}>
            {card.state === "waiting" ? "Withdraw" : "Deny"}
          </button>
        </div>
      )}
    </section>
  );
}
