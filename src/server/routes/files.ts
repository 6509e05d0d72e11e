import { createReadStream } from "node:fs";
import { Readable } from "node:stream";
import { HoldfastError } from "../../../machines/errors.js";
import type { Routes } from "../host.js";
import { namedSession } from "../request.js";

export const fileRoutes: Routes = (app, { system }) => {
  app.get("/v1/sessions/:name/files/:id", async (c) => {
    const session = await namedSession(c, system);
    const file = await session.file(c.req.param("id"));
    if (!file) throw new HoldfastError("not_found", `${session.name} has no such file, or retention has removed it.`);
    // An agent's HTML or SVG must never run as a page of the inspector.
    const headers = {
      "content-type": file.mimeType,
      "content-length": String(file.size),
      "content-disposition": `attachment; filename*=UTF-8''${encodeURIComponent(file.name)}`,
      "content-security-policy": "default-src 'none'; sandbox",
      "x-content-type-options": "nosniff",
    };
    const body = c.req.method === "HEAD" ? null : (Readable.toWeb(createReadStream(file.path)) as ReadableStream);
    return new Response(body, { headers });
  });
};
