/** A call that was not carried out. `hint` tells a model what to do next. */
export interface Refusal {
  ok?: undefined;
  error: string;
  code:
    | "invalid_arguments" | "reserved_headers" | "attachment_unavailable" | "unauthenticated"
    | "tool_not_allowed" | "confirmation_required" | "recipient_not_allowed" | "recipient_suppressed"
    | "loop_suspected" | "token_exhausted" | "not_found" | "idempotency_conflict" | "not_cancellable"
    | "thread_changed"
    | "action_expired" | "too_large" | "rate_limited" | "internal_error" | "unavailable" | (string & {});
  details: { hint: string; retry_after?: number; fields?: Record<string, string[]>; [more: string]: unknown };
}

/** Test `result.ok` to tell the two apart. */
export type Outcome<T> = Promise<({ ok: true } & T) | Refusal>;

export type Status =
  | "pending_approval" | "scheduled" | "queued" | "sending" | "sent" | "delivered" | "bounced"
  | "complained" | "failed" | "cancelled" | "unknown";

export type Attachment = { filename: string; content_type?: string; content_id?: string } & (
  | { /** Base64. */ content: string; path?: never }
  | { /** A public HTTPS URL. */ path: string; content?: never }
);

export interface SendEmailArguments {
  /** One address, or the word `owner` or `subscriber`. */
  to: string;
  cc?: string[] | string;
  bcc?: string[] | string;
  subject: string;
  body_text: string;
  body_html?: string;
  reply_to?: string;
  headers?: Record<string, string> | { name: string; value: string }[];
  scheduled_at?: string | Date;
  /** Such as `30s`, `5m`, `1h`, `2d` or `1w`. Not together with `scheduled_at`. */
  send_in?: string;
  attachments?: Attachment[] | Attachment;
  in_reply_to_inbound_id?: string;
  idempotency_key?: string;
}

/** ISO 8601, a date in the agent's time zone, `today`, `yesterday`, or a span back from now such as `24h`. */
export type Time = string | Date;

export interface CheckEmailArguments {
  unread_only?: boolean;
  mark_read?: boolean;
  /** A number above 50 gives 50. */
  limit?: number;
  inbox?: string;
  /** An address, or `@domain`. */
  from?: string;
  since?: Time;
  before?: Time;
  search?: string;
  query?: string;
  cursor?: string | null;
}

export type ConfirmActionArguments =
  | { tool: "send_email"; arguments: SendEmailArguments }
  | { tool: "cancel_email"; arguments: { message_id: string } };

export interface IssueTokenArguments {
  /** An address that you have verified. Without one, the token is confined. */
  subscriber?: string;
  confined?: boolean;
  max_sends?: number;
  /** Seconds. */
  expires_in?: number;
}

export interface Sent {
  message_id: string;
  status: Status;
  from: string;
  to: string;
  cc: string[];
  bcc: string[];
  subject: string;
  scheduled_at?: string;
  duplicate?: boolean;
}

export interface MailStatus {
  message_id: string;
  status: Status;
  to: string;
  subject: string;
  scheduled_at: string | null;
  recipients: { address: string; status: Status }[];
  events: { type: Status | "deferred"; at: string; recipient: string | null; detail: string }[];
}

export interface Cancelled {
  message_id: string;
  status: "cancelled";
}

export interface Confirmed {
  action_id: string;
  preview: Record<string, unknown>;
  expires_at: string;
}

export interface ListedMessage {
  id: string;
  thread_id: string;
  inbox: string;
  source: "email";
  from: string;
  from_name: string;
  reply_to: string | null;
  to: string[];
  cc: string[];
  subject: string;
  date: string;
  received_at: string;
  new_text: string;
  truncated: boolean;
  attachments: { id: string; filename: string; content_type: string; size: number }[];
  automated: boolean;
  sender_verified: boolean;
  problem?: string;
}

export interface MessagePage {
  notice: string;
  messages: ListedMessage[];
  next_cursor: string | null;
  /** Set when a `query` finds nothing. */
  hint?: string;
}

export interface ThreadEntry {
  id: string;
  direction: "inbound" | "outbound";
  from: string;
  subject: string;
  date: string;
  new_text: string;
}

export interface MessageInThread {
  notice: string;
  message: ListedMessage & { internet_message_id: string | null; text: string; next_offset: number | null };
  thread: ThreadEntry[];
}

export interface AttachmentText {
  notice: string;
  filename: string;
  content_type: string;
  text: string;
  next_offset: number | null;
  /** Only for a picture, whose `text` is empty. `data` is base64. */
  image?: { content_type: string; data: string };
}

export interface Thread {
  id: string;
  /** Null while nobody has answered the agent that started it. */
  inbox: string | null;
  subject: string;
  status: "open" | "waiting" | "done";
  labels: string[];
  people: string[];
  count: number;
  unread: boolean;
  automated: boolean;
  last: {
    id: string;
    direction: "inbound" | "outbound";
    from: string;
    at: string;
    preview: string;
    attachments: string[];
  };
}

export interface UpdateThreadArguments {
  id: string;
  status?: "done" | "open";
  add_labels?: string[];
  remove_labels?: string[];
  unread?: boolean;
}

export interface WaitForEmailArguments {
  /** An address, or `@domain`. */
  from?: string;
  search?: string;
  inbox?: string;
  thread_id?: string;
  /** `5m` by default. */
  since?: Time;
  /** 30 by default. A number above 55 gives 55. */
  timeout_seconds?: number;
  /** True by default. */
  mark_read?: boolean;
}

export interface AwaitedMessages {
  notice: string;
  messages: ListedMessage[];
  timed_out: boolean;
}

/** Any other name works too. In TypeScript, reach it through `call`, or add it to this interface. */
export interface Tools {
  send_email(args: SendEmailArguments): Outcome<Sent>;
  check_email_status(args: { message_id: string }): Outcome<MailStatus>;
  cancel_email(args: { message_id: string }): Outcome<Cancelled>;
  confirm_action(args: ConfirmActionArguments): Outcome<Confirmed>;
  commit_action(args: { action_id: string }): Outcome<Sent | Cancelled>;
  check_email(args?: CheckEmailArguments): Outcome<MessagePage>;
  read_email(args: { id: string; offset?: number; mark_read?: boolean }): Outcome<MessageInThread>;
  read_attachment(args: { id: string; offset?: number }): Outcome<AttachmentText>;
  update_thread(args: UpdateThreadArguments): Outcome<{ notice: string; thread: Thread }>;
  wait_for_email(args?: WaitForEmailArguments): Outcome<AwaitedMessages>;
}

export interface Options {
  /** The timeout of each attempt, in seconds. 60 by default. */
  timeout?: number;
  /** How often to retry a call, where that is safe. 3 by default. */
  retries?: number;
}

/** A client for one server. A refused call returns the refusal. One with no answer throws `Unreachable`. */
export class Mailward {
  constructor(url: string, key: string, options?: Options);
  readonly url: string;
  readonly tools: Tools;
  call(name: string, args?: object): Outcome<Record<string, unknown>>;
  listTools(
    style?: "openai" | "openai-responses" | "anthropic",
  ): Promise<{ tools: Record<string, unknown>[] } | Refusal>;
  issueToken(args?: IssueTokenArguments): Outcome<{ token: string; expires_at: string }>;
  downloadAttachment(id: string): Promise<Uint8Array | Refusal>;
}

export class Unreachable extends Error {
  /** False only if no connection was made. */
  maybeDone: boolean;
}

export class InvalidWebhook extends Error {}

export interface WebhookEvent {
  type: string;
  timestamp: string;
  data: Record<string, unknown>;
  run_token?: string;
}

/** Verifies a webhook and returns its event, or rejects with `InvalidWebhook`. Pass `body` exactly as received. */
export function verifyWebhook(
  secret: string,
  headers: Headers | Map<string, string> | Record<string, string | string[] | undefined>,
  body: string | Uint8Array | ArrayBuffer,
): Promise<WebhookEvent>;
