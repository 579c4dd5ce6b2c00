import type * as Arrow from "apache-arrow";
import { UnsupportedFeatureError } from "../errors.js";

/** `subject` is what needs the package. */
export function loadArrow(subject: string): Promise<typeof Arrow> {
  return import("apache-arrow").catch(() => {
    throw new UnsupportedFeatureError(`${subject} needs a package: npm install apache-arrow`);
  });
}
