/** Keeps the latest results. */
export function recent<Result>(make: (...keys: string[]) => Result, room = 64) {
  const known = new Map<string, Result>();
  return (...keys: string[]) => {
    const key = keys.join("\n");
    if (known.size >= room && !known.has(key)) known.clear();
    if (!known.has(key)) known.set(key, make(...keys));
    return known.get(key) as Result;
  };
}
