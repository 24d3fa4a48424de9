const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target/", ".ci/tools/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["crates/*/src/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["**/*.cjs"], languageOptions: { globals: globals.node } },
  // These hand functions to a page.
  { files: ["tests/live/portal/*.cjs"], languageOptions: { globals: globals.browser } },
];
