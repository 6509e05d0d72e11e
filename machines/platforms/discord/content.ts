import type { APIEmbed, APIMessage, APIMessageSnapshotFields } from "discord-api-types/v10";
import { blockQuote, type Content, forwarded, labelled, lines, listKinds, poll } from "../content.js";

type Body = APIMessageSnapshotFields & Pick<APIMessage, "poll" | "activity">;

/** A component of any kind, by the fields that show something. */
interface Component {
  type?: number;
  content?: string;
  label?: string;
  url?: string;
  description?: string | null;
  media?: { url: string };
  file?: { url: string };
  components?: Component[];
  items?: Component[];
  accessory?: Component;
}

/** `typed` stands for the message's `content`. */
export function readContent(message: APIMessage, typed = message.content): Content {
  const originals: Body[] = message.message_snapshots?.map((snapshot) => snapshot.message) ?? [];
  const bodies = [message, ...originals];
  // People cannot write embeds, so theirs are previews of links.
  const embeds = isFromBot(message) ? message.embeds : [];
  const forwards = originals.map((original) => lines(withNames(original.content, original), readContainers(original)));
  return {
    text: lines(
      withNames(typed, message),
      readContainers({ ...message, embeds }),
      ...forwards.map((text) => text && forwarded(undefined, text)),
    ),
    attachments: bodies
      .flatMap((body) => body.attachments)
      .map((file) => ({
        ref: file.url,
        name: file.filename,
        mimeType: file.content_type?.split(";")[0],
        size: file.size,
      })),
    unsupported: listKinds(
      bodies.flatMap((body) => [
        body.sticker_items?.length ? "a sticker" : "",
        body.activity && "an invitation to an activity",
      ]),
    ),
  };
}

export const isFromBot = ({ author, webhook_id }: APIMessage): boolean =>
  author.bot === true || webhook_id !== undefined;

const withNames = (text: string, { mentions = [] }: Body) =>
  text.replace(/<@!?(\d+)>/g, (mention, id) => {
    const user = mentions.find((each) => each.id === id);
    return user ? `@${user.username}` : mention;
  });

function readContainers({ embeds = [], components = [], poll: asked }: Body): string {
  const answers = asked?.answers.map(({ poll_media: { emoji, text } }) =>
    [emoji?.name, text].filter(Boolean).join(" "),
  );
  return lines(
    ...embeds.filter(({ type = "rich" }) => type === "rich").map((embed) => blockQuote(readEmbed(embed))),
    blockQuote(lines(...components.map(readComponent))),
    answers && poll(asked?.question.text ?? "", answers),
  );
}

const readEmbed = ({ author, title, url, description, fields = [], image, footer }: APIEmbed) =>
  lines(
    author?.name,
    labelled(title, url),
    description,
    ...fields.map(({ name, value }) => `${name}: ${value}`),
    image && `Image: ${image.url}`,
    footer?.text,
  );

/** Buttons and menus that only their own app can act on say nothing. */
function readComponent({
  content,
  label,
  url,
  description,
  media,
  file,
  components = [],
  items = [],
  accessory,
}: Component): string {
  return lines(
    content,
    url && labelled(label, url),
    media && `Image: ${labelled(description, media.url)}`,
    file && `File: ${file.url}`,
    ...[...components, ...items, ...(accessory ? [accessory] : [])].map(readComponent),
  );
}
