import { mediaTypeOf } from "../../machines/files/media.js";

/** In pixels. Anthropic's API refuses a larger image once a conversation holds twenty. */
const LONGEST_SIDE = 2000;
/** In bytes. Every later request repeats the image, and the APIs take 20 to 50 MB in all. */
const LARGEST_IMAGE = 1_000_000;
/** A small file can unpack to gigabytes. */
const MOST_PIXELS = 100_000_000;

export interface ModelImage {
  bytes: Buffer;
  mimeType: string;
}

/**
 * The image in a form that every model takes: as it is, or else as a smaller, still JPEG.
 * Nothing if it does not decode to its end, since a model that refuses it would refuse every later turn too.
 */
export async function imageForModel(bytes: Buffer): Promise<ModelImage | undefined> {
  const mimeType = mediaTypeOf(bytes);
  if (!mimeType?.startsWith("image/")) return undefined;
  const { default: sharp } = await import("sharp");
  try {
    const image = sharp(bytes, { limitInputPixels: MOST_PIXELS, autoOrient: true }).timeout({ seconds: 10 });
    const { width, height, pages = 1 } = await image.metadata();
    const jpegWithin = (side: number) =>
      image
        .clone()
        .resize(side, side, { fit: "inside", withoutEnlargement: true })
        .flatten({ background: "white" })
        .jpeg()
        .toBuffer();
    let copy = await jpegWithin(LONGEST_SIDE);
    // Gemini takes no GIF, and OpenAI no animation.
    const isPlain = mimeType !== "image/gif" && pages === 1;
    if (isPlain && Math.max(width, height) <= LONGEST_SIDE && bytes.length <= LARGEST_IMAGE) return { bytes, mimeType };
    if (copy.length > LARGEST_IMAGE) copy = await jpegWithin(LONGEST_SIDE / 2);
    return { bytes: copy, mimeType: "image/jpeg" };
  } catch {
    return undefined;
  }
}
