import { Program } from "../engine/program.js";
import add from "./add.lua";
import consume from "./consume.lua";
import deadLetters from "./dead-letters.lua";
import inspect from "./inspect.lua";
import renew from "./renew.lua";
import tidy from "./tidy.lua";

export const CONSUME: Program = new Program(consume);
export const ADD: Program = new Program(add);
export const RENEW: Program = new Program(renew);
export const INSPECT: Program = new Program(inspect).unconfirmed();
export const DEAD_LETTERS: Program = new Program(deadLetters);
export const TIDY: Program = new Program(tidy);
