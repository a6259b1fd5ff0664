// Writing command lines.

/** One word for the shell, whatever it holds. */
export const quoted = (word: string): string =>
  /^[\w./:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** The commands of a fix that was tried. */
export const commandsOf = (fix: string): string[] => fix.split(/ && (?=(?:kubectl|oc|helm) )/);
