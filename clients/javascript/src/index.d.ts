export * from "./management.js";

/** A call that was not carried out. `hint` tells a model what to do next. */
export interface Refusal {
  ok?: undefined;
  error: string;
  code:
    | "invalid_arguments" | "reserved_headers" | "attachment_unavailable" | "unauthenticated"
    | "tool_not_allowed" | "confirmation_required" | "recipient_not_allowed" | "recipient_suppressed"
    | "loop_suspected" | "token_exhausted" | "not_found" | "idempotency_conflict" | "not_cancellable"
    | "read_only" | "in_use" | "conflict" | "thread_changed" | "guard_blocked"
    | "action_expired" | "too_large" | "rate_limited" | "internal_error" | "unavailable" | (string & {});
  details: { hint: string; retry_after?: number; fields?: Record<string, string[]>; [more: string]: unknown };
}

/** Test `result.ok` to tell the two apart. */
export type Outcome<T> = Promise<({ ok: true } & T) | Refusal>;

export type Status =
  | "draft" | "pending_approval" | "scheduled" | "queued" | "sending" | "sent" | "delivered" | "bounced"
  | "complained" | "failed" | "cancelled" | "unknown";

export type Attachment = { content_type?: string; content_id?: string } & (
  | { filename: string; /** Base64. */ content: string; path?: never; id?: never }
  | { filename: string; /** A public HTTPS URL. */ path: string; content?: never; id?: never }
  | { /** A received attachment's id. */ id: string; filename?: string; content?: never; path?: never }
);

export interface SendEmailArguments {
  /** Up to 50 addresses, or the word `owner` or `subscriber`. */
  to: string[] | string;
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
  /** Only store the mail, for a person to review and send. */
  draft?: boolean;
  idempotency_key?: string;
}

export type ReplyEmailArguments = Pick<
  SendEmailArguments,
  "body_html" | "cc" | "bcc" | "attachments" | "draft" | "scheduled_at" | "send_in" | "idempotency_key"
> & {
  /** The mail to answer, our own last mail to follow it up, or a thread. */
  id: string;
  /** Put the mail's other recipients in Cc. */
  all?: boolean;
  quote?: boolean;
} & ({ body_text: string; rsvp?: undefined } | { body_text?: string; rsvp: "accept" | "decline" | "tentative" });

export interface ForwardEmailArguments
  extends Pick<SendEmailArguments, "to" | "cc" | "bcc" | "draft" | "idempotency_key"> {
  id: string;
  /** A note above the forwarded mail. */
  body_text?: string;
  /** True by default. */
  include_attachments?: boolean;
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
  | { tool: "reply_email"; arguments: ReplyEmailArguments }
  | { tool: "forward_email"; arguments: ForwardEmailArguments }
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
  thread_id: string;
  status: Status;
  from: string;
  /** Several addresses are joined with `, `. */
  to: string;
  cc: string[];
  bcc: string[];
  subject: string;
  scheduled_at?: string;
  draft?: boolean;
  /** Says that a draft for a Drafts folder has not been scheduled. */
  note?: string;
  duplicate?: boolean;
  /** Why the guard left the mail to a person. A `guard_blocked` refusal has the same in `details.guard`. */
  guard?: { recipients: string[]; urls: string[]; credentials: string[] };
  /** With `guard`: what would have passed. */
  hint?: string;
}

export interface MailStatus {
  message_id: string;
  status: Status;
  to: string;
  subject: string;
  scheduled_at: string | null;
  /** True while a draft waits for its person. */
  draft?: boolean;
  /** Where a draft for a Drafts folder is, and what holds it up. */
  note?: string;
  /** The id of the mail that a person sent in this draft's place. */
  sent_as?: string;
  recipients: { address: string; status: Status }[];
  events: { type: Status | "deferred"; at: string; recipient: string | null; detail: string }[];
}

export interface Cancelled {
  message_id: string;
  status: "cancelled";
  /** Present if the mail, or a person's version of it, may still be in a Drafts folder. */
  note?: string;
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
  /** Null for received mail. */
  by: "agent" | "person" | null;
  from: string;
  to: string[];
  subject: string;
  date: string;
  new_text: string;
  /** Null, except for an agent's mail. */
  status: Status | null;
}

export interface MessageInThread {
  notice: string;
  message: ListedMessage & {
    direction: "inbound" | "outbound";
    /** "person" for mail from the mailbox's Sent folder, and null for received mail. */
    by: "person" | null;
    internet_message_id: string | null;
    text: string;
    next_offset: number | null;
  };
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

export interface ListThreadsArguments {
  status?: Thread["status"];
  label?: string;
  inbox?: string;
  /** A sender's or recipient's address, or `@domain`. */
  with?: string;
  search?: string;
  /** Compared with the thread's latest activity. */
  since?: Time;
  before?: Time;
  automated?: boolean;
  unread_only?: boolean;
  /** 20 by default. A number above 50 gives 50. */
  limit?: number;
  /** 160 by default. */
  preview_chars?: number;
  cursor?: string | null;
}

export interface ThreadPage {
  notice: string;
  threads: Thread[];
  next_cursor: string | null;
  /** Set when fields were shortened to keep the page small. */
  hint?: string;
}

export interface ThreadMessage extends ThreadEntry {
  cc: string[];
  truncated: boolean;
  /** A sent mail's files have no id. */
  attachments: { id: string | null; filename: string; content_type: string; size: number }[];
}

export interface WholeThread {
  notice: string;
  thread: Thread;
  /** The latest 20, oldest first. */
  messages: ThreadMessage[];
  /** Leads to earlier mail. */
  next_cursor: string | null;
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

export interface ClaimArguments {
  inbox?: string;
  label?: string;
  /** `3d` by default. */
  since?: Time;
  /** 300 by default. */
  lease_seconds?: number;
  /** Up to 55. By default 0 for `claim`, and 10 for `handleClaims`. */
  wait_seconds?: number;
  verified_only?: boolean;
}

export interface Claim {
  thread_id: string;
  /** The mail to answer. */
  message_id: string;
  expires_at: string;
}

export interface ClaimLoopOptions extends ClaimArguments {
  /** Stops the loop, once its current claim or waiting call has ended. */
  signal?: AbortSignal;
  /** Gets each error that the loop outlasts, with the claim if the handler failed. `console.error` by default. */
  onError?: (error: unknown, claim?: Claim) => void;
}

/** Any other name works too. In TypeScript, reach it through `call`, or add it to this interface. */
export interface Tools {
  send_email(args: SendEmailArguments): Outcome<Sent>;
  reply_email(args: ReplyEmailArguments): Outcome<Sent>;
  forward_email(args: ForwardEmailArguments): Outcome<Sent>;
  check_email_status(args: { message_id: string }): Outcome<MailStatus>;
  cancel_email(args: { message_id: string }): Outcome<Cancelled>;
  confirm_action(args: ConfirmActionArguments): Outcome<Confirmed>;
  commit_action(args: { action_id: string }): Outcome<Sent | Cancelled>;
  check_email(args?: CheckEmailArguments): Outcome<MessagePage>;
  read_email(args: { id: string; offset?: number; mark_read?: boolean }): Outcome<MessageInThread>;
  read_attachment(args: { id: string; offset?: number }): Outcome<AttachmentText>;
  list_threads(args?: ListThreadsArguments): Outcome<ThreadPage>;
  read_thread(args: { id: string; mark_read?: boolean; cursor?: string | null }): Outcome<WholeThread>;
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
  /** Makes the agent's key of this name forget the mail that it has read, for the guard. */
  forget(key: string): Outcome<{}>;
  claim(args?: ClaimArguments): Outcome<{ claim: Claim; run_token: string } | { claim: null; run_token?: undefined }>;
  /**
   * Claims one thread after another, and calls the handler with a client that holds the claim's run token.
   * Outlasts a failing handler and a server that is away. Rejects with `ClaimRefused` if it cannot go on.
   */
  handleClaims(handler: (client: Mailward, claim: Claim) => unknown, options?: ClaimLoopOptions): Promise<void>;
  downloadAttachment(id: string): Promise<Uint8Array | Refusal>;
}

export class Unreachable extends Error {
  /** False only if no connection was made. */
  maybeDone: boolean;
}

export class ClaimRefused extends Error {
  refusal: Refusal;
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
