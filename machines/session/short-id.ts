const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** A turn's id as people see it. The end of a UUID is taken, since its start may be the time. Other ids stay whole. */
export const shortId = (id: string): string => (UUID.test(id) ? id.slice(-8) : id);

export const isShortId = (id: string): boolean => /^[\da-f]{8}$/.test(id);
