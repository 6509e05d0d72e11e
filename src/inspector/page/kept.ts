import { useLayoutEffect, useState } from "preact/hooks";

const values = new Map<string, unknown>();
const listeners = new Set<(key: string) => void>();

export function keep<Value>(key: string, value: Value): void {
  values.set(key, value);
  for (const listener of listeners) listener(key);
}

/** State that outlasts its component, such as a draft while another view is open. */
export function useKept<Value>(key: string, initial: Value): [Value, (value: Value) => void] {
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const listener = (changed: string) => changed === key && redraw({});
    listeners.add(listener);
    return () => listeners.delete(listener);
  }, [key]);
  return [values.has(key) ? (values.get(key) as Value) : initial, (value) => keep(key, value)];
}
