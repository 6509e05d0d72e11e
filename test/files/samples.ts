import sharp from "sharp";

export const picture = (width = 8, height = 8) =>
  sharp({
    create: { width, height, channels: 3, background: "red", noise: { type: "gaussian", mean: 128, sigma: 30 } },
  });

export const PNG = await picture().png().toBuffer();

/** An archive with the stored file `note.txt`, which says "zipped-words". */
export const ZIP = Buffer.from(
  "UEsDBBQAAAAAAI+IIl5aeERzDAAAAAwAAAAIAAAAbm90ZS50eHR6aXBwZWQtd29yZHNQSwECFAMUAAAAAACPiCJeWnhEcwwAAAAMAAAACAAAAAAAAAAAAAAAgAEAAAAAbm90ZS50eHRQSwUGAAAAAAEAAQA2AAAAMgAAAAAA",
  "base64",
);

export const OGG = Buffer.from("OggS\0\x02 the rest of a voice note", "latin1");

export const upload = (name: string, bytes: Buffer, mimeType = "application/octet-stream") => ({
  type: "resource",
  resource: { uri: `attachment:${encodeURIComponent(name)}`, mimeType, blob: bytes.toString("base64") },
});

/** Where a prompt, as text or JSON, says that its files are. */
export const savedPaths = (prompt: string) => [...prompt.matchAll(/is saved at (\S+) /g)].map(([, path]) => path);
