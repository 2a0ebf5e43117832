import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["dist/", "target/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["www/**", "web/**", "core/**"], languageOptions: { globals: globals.browser } },
  // The tests run in Node.js, and hand some of their functions to the page.
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ["editors/**"], languageOptions: { globals: globals.node } },
  { files: ["editors/**/*.js"], languageOptions: { sourceType: "commonjs" } },
];
