export { type Loss, TicketKeeper } from "./keeper.js";
export { endTicket, renewTicket, type Ticket, type TicketEnding } from "./steps.js";
