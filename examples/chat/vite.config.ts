import { type Connect, defineConfig } from "vite";

const { EXULU_URL = "http://127.0.0.1:8000", EXULU_TOKEN = "" } = process.env;

// This stands in for your backend, which would answer with `exulu.userToken` for the user who is signed in.
function serveToken({ middlewares }: { middlewares: Connect.Server }) {
  if (!EXULU_TOKEN) throw new Error("Set EXULU_TOKEN, as examples/chat/README.md shows.");
  middlewares.use("/token", (request, response) => {
    const isLocal = /^(localhost|127\.0\.0\.1)(:\d+)?$/.test(request.headers.host ?? "");
    response.writeHead(isLocal ? 200 : 403, { "Content-Type": "text/plain", "Cache-Control": "no-store" });
    response.end(isLocal ? EXULU_TOKEN : "");
  });
}

export default defineConfig({
  plugins: [{ name: "token", configureServer: serveToken, configurePreviewServer: serveToken }],
  server: { host: "127.0.0.1", cors: false, proxy: { "/api": { target: EXULU_URL, changeOrigin: true } } },
});
