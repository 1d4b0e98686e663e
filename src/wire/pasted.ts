const PASTED: [RegExp, string][] = [
  [/^```/, "this is a Markdown fence. Remove it, and the closing one"],
  [/^\/\//, "a comment starts with #, and not with //"],
  [/^[‘’“”]/, 'this is in curly quotes. Use straight ones (")'],
  [/\u00a0/, "this line holds a no-break space. Use an ordinary one"],
];

/** What copying from a page or a chat left on the line where a parser stopped, if anything. */
export function findPasted(text: string, offset: number): string | undefined {
  const [line = ""] = text.slice(offset).split("\n", 1);
  return PASTED.find(([pattern]) => pattern.test(line))?.[1];
}
