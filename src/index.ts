export * from "./core/library.js";
