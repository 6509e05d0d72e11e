/** The text with its percent escapes decoded, unless one is malformed. */
export function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export const nameInUri = (uri: string): string | undefined =>
  uri.startsWith("data:") ? undefined : unescaped(uri.replace(/^[a-z][\w+.-]*:/i, ""));

export const attachmentUri = (name: string) => `attachment:${encodeURIComponent(name.replace(/\p{Cs}/gu, "\uFFFD"))}`;
