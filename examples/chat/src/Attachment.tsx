import { useEffect, useState } from "react";
import { download } from "./glue";

const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** The type is ours to choose, since a blob of HTML or SVG would run as a page of this site. */
async function addressOf(id: string, type: string): Promise<string> {
  return URL.createObjectURL(new Blob([await download(id)], { type }));
}

export function Attachment({ file }: { file: { id?: string; name: string; media_type: string } }) {
  const { id, name, media_type } = file;
  const [picture, setPicture] = useState<string>();
  const [error, setError] = useState<Error>();

  useEffect(() => {
    if (!id || !PICTURES.includes(media_type)) return;
    const loading = addressOf(id, media_type);
    loading.then(setPicture, setError);
    return () => void loading.then(URL.revokeObjectURL, () => {});
  }, [id, media_type]);

  async function save(id: string) {
    const href = await addressOf(id, "application/octet-stream");
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  return (
    <div className="attachment">
      {picture && <img src={picture} alt={name} />}
      <button
        type="button"
        aria-label={`Download ${name}`}
        disabled={!id}
        onClick={() => id && save(id).catch(setError)}
      >
        ↓ {name}
      </button>
      {error && <p className="problem">{error.message}</p>}
    </div>
  );
}
