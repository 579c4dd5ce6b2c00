import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import tseslint from "typescript-eslint";
import { cycleRule } from "./scripts/cycle-rule.js";
import { layerRule } from "./scripts/layer-rule.js";

const message = "Take time and chance from Ambient, so that a test can replay a history from its seed.";

export default defineConfig(
  globalIgnores(["dist/", "coverage/", "**/.cache/", "python/"]),
  { languageOptions: { globals: globals.node } },
  js.configs.recommended,
  { files: ["**/*.ts"], extends: [tseslint.configs.recommended] },
  {
    files: ["src/**/*.ts"],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    plugins: { lakemerge: { rules: { layers: layerRule, cycles: cycleRule } } },
    rules: {
      "lakemerge/layers": "error",
      "lakemerge/cycles": "error",
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      // allowNumber covers bigints too.
      "@typescript-eslint/restrict-template-expressions": [
        "error",
        { allowNumber: true, allowBoolean: true, allowAny: false, allowNullish: false, allowRegExp: false },
      ],
    },
  },
  {
    files: ["src/{write,commit,maintenance,formats,catalogs}/**", "src/scan/prune.ts"],
    rules: {
      "no-restricted-properties": [
        "error",
        { object: "Date", property: "now", message },
        { object: "Math", property: "random", message },
      ],
      "no-restricted-syntax": [
        "error",
        { selector: "Identifier[name='randomUUID']", message },
        { selector: "NewExpression[callee.name='Date'][arguments.length=0]", message },
      ],
    },
  },
);
