// Other schedulers' expressions, which croner would misread or refuse without saying what to write.
//
//   ours     [second] minute hour day month weekday          Sunday is 0 or 7
//   AWS               minute hour day month weekday year     Sunday is 1; one of the two days is ?
//   Quartz    second  minute hour day month weekday [year]   the same
//   Spring    second  minute hour day month weekday          as ours, and it allows ?

const DAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const YEAR = /^(?:\*|\d{4})(?:[-,/]\d+)*$/;

/** Why an expression cannot be taken as it is, and what to write instead. Undefined if it has no other meaning. */
export function dialectAdvice(expression: string): string | undefined {
  const interval = /^(?:rate\((.+)\)|@every (.+))$/i.exec(expression);
  if (interval) return `it is an interval. Give every ${JSON.stringify(interval[1] ?? interval[2])} instead of cron.`;
  const [, zone, rest] = /^(?:CRON_)?TZ=(\S+) (.+)$/.exec(expression) ?? [];
  if (zone) return `the zone is a setting of its own. Write "${rest}", with timezone "${zone}".`;

  const wrapped = /^cron\( ?(.+?) ?\)$/i.exec(expression)?.[1];
  const fields = (wrapped ?? expression).split(" ");
  const last = fields.at(-1) as string;
  if (fields.length === 6 && YEAR.test(last)) {
    const isOfAws = wrapped !== undefined || fields[2] === "?" || fields[4] === "?" || !last.startsWith("*");
    if (isOfAws) return `it is in the form of AWS, which has no seconds and ends in a year. ${withoutYear(fields)}`;
  }
  if (fields.length === 7 && YEAR.test(last)) {
    return `it is in the form of Quartz, which ends in a year. ${withoutYear(fields)}`;
  }
  // A weekday of 0 cannot be from Quartz.
  if (fields.length === 6 && fields[3] === "?" && /(^|[,-])[1-7]|^L$/i.test(last) && !/(^|,)0/.test(last)) {
    const asWritten = fields.with(3, "*").join(" ");
    const otherwise = last.toUpperCase() === "L" ? "" : `, or "${asWritten}" if 1 is Monday`;
    return `with ?, it may be from Quartz, where weekday 1 is Sunday. Write "${fromQuartz(fields)}" for that${otherwise}.`;
  }
  const notDays = fields.filter((_, index) => index !== fields.length - 1 && index !== fields.length - 3);
  if (notDays.includes("?")) return "? can only stand for the day of the month or the weekday. Write * or a number.";
  return undefined;
}

function withoutYear(fields: string[]): string {
  const limit = fields.at(-1) === "*" ? "" : ", which runs in every year";
  return `Write "${fromQuartz(fields.slice(0, -1))}"${limit}.`;
}

/** Weekdays become names, which mean the same everywhere. */
function fromQuartz(fields: string[]): string {
  const weekdays = (fields.at(-1) as string).toUpperCase().split(",").map(namedDays);
  return [...fields.slice(0, -1), weekdays.join(",")].join(" ").replaceAll("?", "*");
}

function namedDays(part: string): string {
  if (part === "L") return "SAT";
  const named = part.replace(/(?<=^|-)[1-7]/g, (number) => DAYS[Number(number) - 1] as string);
  const [, first = "", last = "SAT", step = "1"] = /^(\w{3})(?=.)(?:-(\w{3}))?(?:\/([1-7]))?$/.exec(named) ?? [];
  const [from, to] = [DAYS.indexOf(first), DAYS.indexOf(last)];
  if (from < 0 || to < 0 || (from <= to && !named.includes("/"))) return named;
  // Quartz lets a range run over the end of the week, and ends an open one on Saturday. croner does neither.
  const range = [...DAYS, ...DAYS].slice(from, (to < from ? to + 7 : to) + 1);
  return range.filter((_, index) => index % Number(step) === 0).join(",");
}
