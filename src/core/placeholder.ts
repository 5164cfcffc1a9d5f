// What a shell, an orchestrator or a template was meant to fill in, and did not. As a secret it is one that anybody can
// guess. The forms are narrow, so that a real secret such as pa$$word, $uperSecret1 or $2b$10$… is never taken for one.

const FORMS = [
  // $NAME, but only as variables are named: in capitals, with underscores, or after what it holds.
  /\$(?:[A-Z]+\d*|[A-Z][A-Z\d]*(?:_[A-Z\d]+)+|[a-z][a-z\d]*(?:_[a-z\d]+)+|(?:[a-zA-Z]+_?)?(?:[Ss]ecret|[Tt]oken|[Pp]assword|Key)|env:\w+)/,
  // Shells, Compose and GitHub Actions; Kubernetes and Azure Pipelines
  /\$\{[^}]+\}+|\$\([^)]+\)/,
  // Helm, Jinja and n8n; Octopus; Windows
  /=?\{\{[^}]+\}\}+|#\{[\w.]+\}#?|%[A-Za-z_]\w*%/,
  // Manuals; ERB
  /<[\w .…-]+>|<%.+%>/,
  // References that Azure Key Vault and 1Password resolve
  /@Microsoft\.KeyVault\(.+\)|op:\/\/.+/,
];
const ANY = `(?:${FORMS.map(({ source }) => source).join("|")})`;
/** Env files keep quotation marks, and manuals write a webhook's secret with its prefix. */
const WHOLE = new RegExp(`^["']?(?:whsec_)?${ANY}["']?$`);
const PART = new RegExp(`(?<=^|[\\s"'/:=,])${ANY}(?=$|[\\s"'/:@,;&?.])`);

/** Ends a sentence that begins with a setting's name. No error shows the text, since it may be a secret after all. */
export const UNFILLED = "holds a placeholder, such as $NAME or {{ name }}, that nothing has filled in";

/** For a secret, in which any characters may stand together. */
export function isPlaceholder(text: string): boolean {
  return WHOLE.test(text.trim());
}

/** For an address, a path or a header, of which a placeholder may be one part. */
export function holdsPlaceholder(text: string): boolean {
  // Only the last @ of a URL ends a part. Any other may be in a password.
  return PART.test(text.replace(/^([\w+]+:\/\/.*)@/, "$1/"));
}
