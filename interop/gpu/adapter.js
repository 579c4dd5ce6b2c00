import path from "node:path";
import { condaFile } from "../harness/conda.js";

const PACKAGES = ["mesa-lavapipe=26.2.3", "libvulkan-loader=1.4.357.0"];

/** For a new process: the environment in which Dawn finds Mesa's software adapter, or with LAKEMERGE_GPU=hardware, the machine's own. */
export function adapterEnvironment() {
  if (process.env.LAKEMERGE_GPU === "hardware") return {};
  const manifest = `share/vulkan/icd.d/lvp_icd.${process.arch === "arm64" ? "aarch64" : "x86_64"}.json`;
  const driver = condaFile(PACKAGES, manifest, "Or set LAKEMERGE_GPU=hardware.");
  return { VK_ICD_FILENAMES: driver, LD_LIBRARY_PATH: path.resolve(driver, "../../../../lib") };
}
