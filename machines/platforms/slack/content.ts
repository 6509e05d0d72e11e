import { z } from "zod";
import { blockQuote, type Content, forwarded, labelled, lines, listKinds } from "../content.js";
import { readBlocks, typeOf } from "./blocks.js";
import { readSlack } from "./render.js";

/** One odd field must not cost the whole message. */
export const Words = z.string().optional().catch(undefined);
const listOf = <Item extends z.ZodType>(item: Item) => z.array(item).catch([]);

const File = z.object({
  name: Words,
  mimetype: Words,
  size: z.number().optional().catch(undefined),
  is_external: z.boolean().nullish(),
  url_private_download: Words,
});

/** A shared message, a pasted table, a link's preview, or the details of an app's message. */
const Attached = z.object({
  is_share: z.boolean().nullish(),
  is_msg_unfurl: z.boolean().nullish(),
  is_app_unfurl: z.boolean().nullish(),
  from_url: Words,
  original_url: Words,
  pretext: Words,
  author_name: Words,
  title: Words,
  title_link: Words,
  text: Words,
  fields: listOf(z.object({ title: Words, value: z.coerce.string().optional() })),
  actions: listOf(z.object({ text: Words, url: Words })),
  image_url: Words,
  footer: Words,
  fallback: Words,
  blocks: listOf(z.unknown()),
  message_blocks: listOf(z.object({ message: z.object({ blocks: listOf(z.unknown()) }) })),
  files: listOf(File),
});
type Attached = z.output<typeof Attached>;

export const Body = z.object({
  bot_id: Words,
  text: z.string().catch(""),
  blocks: listOf(z.unknown()),
  files: listOf(File),
  attachments: listOf(Attached),
});

const isShared = ({ is_share, is_msg_unfurl }: Attached) => is_share || is_msg_unfurl;
const isPreview = (each: Attached) => !isShared(each) && (each.from_url || each.original_url || each.is_app_unfurl);

/** With `self`, the mentions of that user are taken out. Those in an attachment address nobody. */
export function readContent(body: z.output<typeof Body>, self?: string): Content & { mentioned: boolean } {
  const own = readOwn(body.text, body.blocks, Boolean(body.bot_id));
  const unmention = (text: string) =>
    text.replace(/<@(\w+)(\|[^<>]*)?>/g, (mention, id) => (id === self ? "" : mention));
  const mentioned = [own.text, body.text].some((text) => unmention(text) !== text);
  const attached = body.attachments.filter((each) => !isPreview(each));
  const details = attached.map(readAttached);
  const files = [...body.files, ...attached.flatMap((each) => each.files)];
  const attachments = files.flatMap(({ is_external, url_private_download: ref, name, mimetype, size }) =>
    ref && !is_external ? [{ ref, name: name ?? "file", mimeType: mimetype, size }] : [],
  );
  return {
    text: lines(readSlack(mentioned ? unmention(own.text).trim() : own.text), ...details.map(({ text }) => text)),
    attachments,
    unsupported: listKinds([
      attachments.length < files.length && "a file that Slack does not hand over",
      ...[own, ...details].flatMap(({ omitted }) => omitted),
    ]),
    mentioned,
  };
}

/** A person's `text` repeats their rich text in full. An app's can be a summary for notifications. */
function readOwn(text: string, blocks: unknown[], isApp: boolean) {
  const isRich = (block: unknown) => typeOf(block) === "rich_text";
  const shown = readBlocks(isApp || !text ? blocks : blocks.filter((block) => !isRich(block)));
  const isRepeated = shown.text !== "" && (shown.text.includes(text) || (isApp && blocks.some(isRich)));
  return { ...shown, text: isRepeated ? shown.text : lines(text, shown.text) };
}

function readAttached(attached: Attached) {
  const blocks = [...attached.blocks, ...attached.message_blocks.flatMap(({ message }) => message.blocks)];
  const { text, omitted } = readOwn(attached.text ?? "", blocks, false);
  const details = lines(
    attached.pretext,
    !isShared(attached) && attached.author_name,
    labelled(attached.title, attached.title_link),
    text,
    ...attached.fields.map(({ title, value }) => [title, value].filter(Boolean).join(": ")),
    ...attached.actions.map((action) => action.url && labelled(action.text, action.url)),
    attached.image_url && `Image: ${attached.image_url}`,
    !isShared(attached) && attached.footer,
  );
  const shown = readSlack(details || (blocks.length === 0 && attached.fallback) || "");
  return { text: isShared(attached) && shown ? forwarded(attached.author_name, shown) : blockQuote(shown), omitted };
}
