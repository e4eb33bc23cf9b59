const js = require("@eslint/js");
const globals = require("globals");

const IN_NODE = ["**/*.cjs", "tests/**/*.js"];
const PARSES_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

module.exports = [
  js.configs.recommended,
  { files: IN_NODE, languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { ignores: IN_NODE, languageOptions: { globals: globals.browser } },
  {
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-globals": ["error", "status", "name", "event"], // they hide a missing import
      "no-restricted-properties": ["error", ...PARSES_MARKUP.map((property) => ({ property }))],
    },
  },
];
