export { ClaimRefused } from "./claims.js";
export { Mailward } from "./client.js";
export { Management, ManagementRefused } from "./management.js";
export { Unreachable } from "./transport.js";
export { InvalidWebhook, verifyWebhook } from "./webhooks.js";
