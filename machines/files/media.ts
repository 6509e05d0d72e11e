/** The formats that models take, by their first bytes as Latin-1. A declared type is only the sender's guess. */
const SIGNATURES = {
  "image/png": /^\x89PNG\r\n/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
  "audio/wav": /^RIFF.{4}WAVE/s,
  "audio/mpeg": /^(ID3|\xff[\xfb\xfa\xf3\xf2])/,
  "audio/ogg": /^OggS/,
  "audio/flac": /^fLaC/,
};

export function mediaTypeOf(bytes: Uint8Array): string | undefined {
  const opening = String.fromCharCode(...bytes.subarray(0, 12));
  return Object.entries(SIGNATURES).find(([, signature]) => signature.test(opening))?.[0];
}
