import type { Options, Refusal, Status } from "./index.js";

export interface IntegrationSettings {
  active: boolean;
  provider: "postmark" | "resend" | "sandbox" | "mailbox";
  from_address: string;
  api_url?: string;
  allowlist: string[];
  hourly_limit: number | null;
  inbox: string | null;
}

/** An optional setting is left out of an answer if it does not apply to the inbox's kind or login. */
export interface InboxSettings {
  active: boolean;
  kind: "imap" | "postmark" | "resend" | "raw" | "routed";
  address: string;
  owner: string | null;
  relays: string[];
  labels: string[];
  language: string;
  via?: string | null;
  integration?: string | null;
  trusted_authserv_id?: string;
  verify_dkim?: boolean;
  host?: string;
  port?: number | null;
  security?: "tls" | "starttls";
  username?: string;
  folder?: string;
  poll_interval_minutes?: number;
  backfill?: number;
  smtp_host?: string;
  smtp_port?: number | null;
  smtp_security?: "tls" | "starttls";
  sync?: "off" | "read" | "two_way";
  idle?: boolean;
  extra_folders?: string[];
  sent_folder?: string;
  drafts_folder?: string;
  archive_folder?: string;
  oauth_app?: string | null;
  oauth_provider?: "google" | "microsoft" | "";
  oauth_tenant?: string;
  oauth_client_id?: string;
  oauth_token_url?: string;
}

export interface AgentSettings {
  active: boolean;
  owner_email: string;
  owner: string | null;
  integration: string | null;
  from_address: string;
  inboxes: string[];
  tools: string[];
  allowlist: string[];
  hourly_limit: number;
  approval: "none" | "confirm" | "human" | "outside_allowlist" | "draft";
  attachment_hosts: string[];
  replies_to_automated: boolean;
  duplicate_window_seconds: number;
  timezone: string;
  guard: "off" | "hold" | "refuse";
  trusted_recipients: string[];
  trusted_hosts: string[];
  guard_idle_hours: number;
}

export interface KeySettings {
  active: boolean;
  context: "chat" | "webhook" | "scheduler";
  allow_tools: boolean;
  issues_tokens: boolean;
}

export interface ListenerSettings {
  active: boolean;
  event: string;
  url: string;
  inbox: string | null;
  agent: string | null;
  senders: string[];
  subject_contains: string;
  include_automated: boolean;
  include_backfill: boolean;
  allow_tools: boolean;
  verified_only: boolean;
  trust_reply_to: string[];
}

export interface ScheduleSettings {
  active: boolean;
  cron: string;
  timezone: string;
  prompt: string;
  url: string;
  agent: string | null;
}

export interface Named {
  name: string;
  created_at: string;
}

export interface InboxState {
  /** Where mail is posted to. A read-only key is not shown it. */
  url?: string;
  last_checked_at: string | null;
  last_error: string;
  /** Only with an `oauth_app`. */
  consent?: "not_connected" | "connected" | "sign_in_again";
}

export interface Suppression {
  address: string;
  reason: string;
  message_id: string | null;
  created_at: string;
}

export interface WaitingMail {
  message_id: string;
  thread_id: string;
  agent: string;
  from: string;
  /** The addresses, separated by commas. */
  to: string;
  cc: string[];
  bcc: string[];
  reply_to: string;
  subject: string;
  body_text: string;
  body_html: string;
  headers: Record<string, string>;
  attachments: {
    filename: string;
    content_type: string;
    content_id: string;
    size: number;
    /** Where it will be fetched from once the mail is approved. */
    url: string | null;
    /** Base64. Only `get` returns it. */
    content?: string;
  }[];
  subscriber: string;
  outside_allowlist: string[];
  guard: { recipients: string[]; urls: string[]; credentials: string[] } | null;
  thread_changes: string;
  created_at: string;
  scheduled_at: string | null;
  expires_at: string | null;
  version: string;
}

export interface LogEntry {
  id: number;
  type: string;
  at: string;
  agent: string | null;
  inbox: string | null;
  actor: string;
  context: string;
  subscriber: string;
  message_id: string | null;
  data: Record<string, unknown>;
}

export interface Usage {
  agent: string;
  sent: number;
  received: number;
  refused: number;
  bounced: number;
}

/** The items of each collection. */
export interface Items {
  integrations: Named & IntegrationSettings & { events_url?: string };
  inboxes: Named & InboxSettings & InboxState;
  agents: Named & AgentSettings;
  listeners: Named & ListenerSettings;
  schedules: Named & ScheduleSettings;
  suppressions: Suppression;
  approvals: WaitingMail;
  activity: LogEntry;
  usage: Usage;
}

/** What `put` takes: the settings, and the secrets, which are never returned. */
export interface Fields {
  integrations: IntegrationSettings & { api_key: string; events_token: string; signing_secret: string };
  inboxes: InboxSettings & {
    token: string;
    signing_secret: string;
    password: string;
    oauth_client_secret: string;
    oauth_refresh_token: string;
  };
  agents: AgentSettings;
  listeners: ListenerSettings & { secret: string };
  schedules: ScheduleSettings & { secret: string };
  suppressions: { reason: string };
}

export interface Paging {
  limit?: number;
  cursor?: string | null;
}

export interface Period {
  agent?: string;
  since?: string | Date;
  before?: string | Date;
}

export type Filters<C> = Paging &
  (C extends "activity" ? Period & { type?: string; inbox?: string }
  : C extends "usage" ? Period
  : C extends "approvals" ? { agent?: string }
  : {});

export interface Decided {
  ok: true;
  message_id: string;
  status: Status;
}

export interface ConnectionTest {
  ok: boolean;
  text: string;
  checks: { protocol: string; ok: boolean; text: string }[];
}

/** A client for one server. A refused call throws `ManagementRefused`, and one with no answer `Unreachable`. */
export class Management {
  constructor(url: string, key: string, options?: Options);
  readonly url: string;
  page<C extends keyof Items>(
    collection: C,
    filters?: Filters<C>,
  ): Promise<{ items: Items[C][]; next_cursor: string | null }>;
  /** Yields every item, newest first. Pages are fetched as they are needed. */
  list<C extends keyof Items>(collection: C, filters?: Filters<C>): AsyncGenerator<Items[C]>;
  get<C extends keyof Fields | "approvals">(collection: C, name: string): Promise<Items[C]>;
  /** Creates or updates an item. Fields that are left out keep their values. */
  put<C extends keyof Fields>(
    collection: C,
    name: string,
    fields?: Partial<Fields[C]>,
  ): Promise<Items[C] & { warnings?: string[] }>;
  delete(collection: keyof Fields, name: string): Promise<void>;
  listKeys(agent: string): AsyncGenerator<Named & KeySettings>;
  /** Only this answer has the generated `key` itself. */
  createKey(
    agent: string,
    name: string,
    settings?: Partial<KeySettings> & { key?: undefined },
  ): Promise<Named & KeySettings & { key: string }>;
  /** A key that you chose is not sent back. */
  createKey(agent: string, name: string, settings: Partial<KeySettings> & { key: string }): Promise<Named & KeySettings>;
  revokeKey(agent: string, name: string): Promise<void>;
  testInbox(name: string): Promise<ConnectionTest>;
  pollInbox(name: string): Promise<void>;
  connectInbox(name: string, options?: { return_url?: string }): Promise<{ url: string; expires_at: string }>;
  /** With the `version` that was shown, a mail that has changed since is refused. */
  approve(messageId: string, options?: { version?: string }): Promise<Decided>;
  reject(messageId: string): Promise<Decided>;
  /** Has the server remove all mail from or to this address. */
  erase(address: string): Promise<void>;
}

export class ManagementRefused extends Error {
  code: Refusal["code"];
  refusal: Refusal;
}
