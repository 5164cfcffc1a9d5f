// n8n's rules for community nodes outside Cloud, as `n8n-node lint` applies them. Biome checks everything else.
import { n8nCommunityNodesPlugin } from "@n8n/eslint-plugin-community-nodes";
import parser from "@typescript-eslint/parser";
import base from "eslint-plugin-n8n-nodes-base";

const sources = ["{credentials,nodes,shared}/**/*.ts", "package.json", "**/*.node.json"];

export default [
  { ignores: ["dist"] },
  { ...n8nCommunityNodesPlugin.configs.recommendedWithoutN8nCloudSupport, files: sources },
  {
    files: sources,
    plugins: { "n8n-nodes-base": base },
    languageOptions: { parser, parserOptions: { extraFileExtensions: [".json"] } },
    // The project has no web page or mail address.
    rules: {
      "no-console": "error",
      "@n8n/community-nodes/require-homepage": "off",
      "@n8n/community-nodes/valid-author": "off",
    },
  },
  { files: ["package.json"], rules: base.configs.community.rules },
  {
    files: ["credentials/**/*.ts"],
    rules: {
      ...base.configs.credentials.rules,
      "n8n-nodes-base/cred-class-field-documentation-url-miscased": "off",
      "n8n-nodes-base/cred-class-field-type-options-password-missing": "off",
    },
  },
  {
    files: ["{nodes,shared}/**/*.ts"],
    rules: {
      ...base.configs.nodes.rules,
      "n8n-nodes-base/node-class-description-inputs-wrong-regular-node": "off",
      "n8n-nodes-base/node-class-description-outputs-wrong": "off",
      "n8n-nodes-base/node-param-type-options-max-value-present": "off",
    },
  },
];
