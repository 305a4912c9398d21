import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { consent } from "./glue";
import "./style.css";

const root = createRoot(document.getElementById("root") as HTMLElement);
const tell = (words: string) => root.render(<main className="empty">{words}</main>);

if (consent) {
  consent.then(
    () => tell("Your account is connected. You can close this tab."),
    (error: Error) => tell(error.message),
  );
} else {
  root.render(
    <StrictMode>
      <App />
    </StrictMode>,
  );
}
