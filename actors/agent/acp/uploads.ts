import type { PromptCapabilities } from "@agentclientprotocol/sdk";
import type { ContentBlock } from "../../../machines/agent/content.js";
import { hasMention } from "../../../machines/agent/mentions.js";
import { AgentError } from "../../../machines/agent/port.js";
import type { Preset } from "../../../machines/agent/presets/preset.js";
import { messageOf } from "../../../machines/errors.js";
import { mediaTypeOf } from "../../../machines/files/media.js";
import { safeName } from "../../../machines/files/names.js";
import { describeSize } from "../../../machines/files/size.js";
import { nameInUri } from "../../../machines/files/uri.js";
import { textIn } from "../../files/file-block.js";
import { imageForModel } from "../../files/images.js";

/** How much one prompt may hold of each kind, in characters, images and bytes. The rest goes by path. */
const ROOM = { text: 100_000, images: 10, audio: 5_000_000 };

export type SaveUpload = (name: string, bytes: Buffer) => Promise<string>;

interface Upload {
  /** Missing for a bare image or sound. */
  uri?: string;
  mimeType?: string | undefined;
  bytes: Buffer;
}

const say = (text: string): ContentBlock => ({ type: "text", text });

/** Puts a prompt's files into a form that cannot spoil the conversation. The agent's history keeps whatever is sent. */
export class UploadFitter {
  readonly #room = { ...ROOM };

  constructor(
    private readonly takes: PromptCapabilities,
    private readonly preset: Preset,
    private readonly save: SaveUpload,
  ) {}

  async fit(blocks: ContentBlock[]): Promise<ContentBlock[]> {
    const fitted: ContentBlock[] = [];
    for (const block of blocks) fitted.push(...(await this.#fitBlock(block)));
    return fitted;
  }

  async #fitBlock(block: ContentBlock): Promise<ContentBlock[]> {
    if (block.type === "text") return [block];
    if (block.type === "resource_link") {
      // OpenCode sends a linked file to the model as its declared type, and fails for good on one that is refused.
      const { mimeType = "text/plain", ...untyped } = block;
      return [mimeType.startsWith("text/") ? block : untyped];
    }
    if (block.type !== "resource") {
      const upload = { mimeType: block.mimeType, bytes: Buffer.from(block.data, "base64") };
      return (block.type === "audio" && this.#asAudio(upload)) || this.#asImageOrPath(upload);
    }
    const { resource } = block;
    const bytes = "text" in resource ? Buffer.from(resource.text) : Buffer.from(resource.blob, "base64");
    const upload = { uri: resource.uri, mimeType: resource.mimeType, bytes };
    return this.#asText(upload) ?? this.#asImageOrPath(upload);
  }

  #asText({ uri, mimeType, bytes }: Upload & { uri: string }): ContentBlock[] | undefined {
    const text = textIn(bytes);
    if (text === undefined || text.length > this.#room.text) return undefined;
    // An escape would change the file's content.
    if (this.preset.attachesMentions && hasMention(text)) return undefined;
    this.#room.text -= text.length;
    if (!text || !this.takes.embeddedContext) return [say(`Contents of ${uri}:\n\n${text}`)];
    return [{ type: "resource", resource: { uri, ...(mimeType && { mimeType }), text } }];
  }

  #asAudio({ bytes }: Upload): ContentBlock[] | undefined {
    const mimeType = mediaTypeOf(bytes);
    if (!this.takes.audio || !mimeType?.startsWith("audio/") || bytes.length > this.#room.audio) return undefined;
    this.#room.audio -= bytes.length;
    return [{ type: "audio", mimeType, data: bytes.toString("base64") }];
  }

  async #asImageOrPath(upload: Upload): Promise<ContentBlock[]> {
    const image = this.takes.image && this.#room.images > 0 ? await imageForModel(upload.bytes) : undefined;
    if (!image) return [await this.#asPath(upload)];
    this.#room.images--;
    const shown: ContentBlock = { type: "image", mimeType: image.mimeType, data: image.bytes.toString("base64") };
    // A named image may be meant for the project, and a reduced one has lost detail.
    return upload.uri === undefined && image.bytes === upload.bytes ? [shown] : [shown, await this.#asPath(upload)];
  }

  /** As text, since agents read a linked file into the conversation by themselves. */
  async #asPath({ uri, mimeType, bytes }: Upload): Promise<ContentBlock> {
    const name = safeName(uri && nameInUri(uri), mediaTypeOf(bytes) ?? mimeType);
    try {
      const path = await this.save(name, bytes);
      return say(`\n[The attached file ${name} (${describeSize(bytes.length)}) is saved at ${path} ]`);
    } catch (error) {
      throw new AgentError(
        "agent_error",
        `The file ${name} could not be saved: ${messageOf(error)}. Nothing was sent.`,
      );
    }
  }
}
