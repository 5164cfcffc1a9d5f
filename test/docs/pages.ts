import { readdirSync, readFileSync } from "node:fs";

const FENCED = /^ *```(.*?) *\n([\s\S]*?)^ *```/gm;

export const pages = [
  ...["README.md", "CHANGELOG.md", "bench/README.md", "examples/README.md", "n8n/README.md"],
  ...readdirSync("docs").flatMap((name) => (name.endsWith(".md") ? [`docs/${name}`] : [])),
];

/** The fenced blocks of every page that have one of these marks after the opening fence. */
export function blocks(...marks: string[]) {
  return pages.flatMap((page) => {
    const text = readFileSync(page, "utf8");
    return [...text.matchAll(FENCED)]
      .filter(([, mark]) => marks.includes(mark))
      .map(({ 2: source, index }) => ({ page, line: text.slice(0, index).split("\n").length, source }));
  });
}

export const proseOf = (page: string) => readFileSync(page, "utf8").replace(FENCED, "");
