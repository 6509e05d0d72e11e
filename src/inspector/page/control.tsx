import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

/** Longer than the gap within a double click. */
const ARMING_DELAY = 600;

interface ControlProps {
  /** Stands for all that a press would act on, and for whatever decides the button's place. */
  target: string;
  onPress(): unknown;
  class?: string;
  title?: string;
  children: ComponentChildren;
}

/**
 * A button that changes something in the daemon. It takes no click just after it appeared, its target changed or it
 * was pressed, since that click was meant for what was there before.
 */
export function Control({ target, onPress, ...button }: ControlProps) {
  const [presses, setPresses] = useState(0);
  const [armedFor, setArmedFor] = useState<string>();
  const shown = `${presses} ${target}`;
  useEffect(() => {
    setArmedFor(undefined);
    const timer = setTimeout(() => setArmedFor(shown), ARMING_DELAY);
    return () => clearTimeout(timer);
  }, [shown]);
  const isArmed = armedFor === shown;
  const onClick = () => {
    if (!isArmed) return;
    setPresses(presses + 1);
    onPress();
  };
  // A key that is held down would press it again as soon as it is armed.
  const onKeyDown = (event: KeyboardEvent) => event.repeat && event.key === "Enter" && event.preventDefault();
  // `disabled` would drop the keyboard's focus.
  return <button type="button" {...button} aria-disabled={!isArmed} onClick={onClick} onKeyDown={onKeyDown} />;
}
