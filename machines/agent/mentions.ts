/** Some agents attach the file that `@path` names, without asking. Only the person's own words may do that. */
export const escapeMentions = (text: string): string => text.replace(/(^|[^\p{L}\p{N}\\])@/gu, "$1\\@");

/** Whether an agent could take a part of the text for `@path`. A diff's `@@` and an email address are not that. */
export const hasMention = (text: string): boolean => /(^|[^!-~\p{L}\p{N}])@(?!@+(\s|$))\S/u.test(text);
