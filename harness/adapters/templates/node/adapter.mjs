// A scopecheck adapter around a toy runtime. README.md is the guide.

import { AsyncLocalStorage } from "node:async_hooks";
import { spawn } from "node:child_process";
import console from "node:console";
import { once } from "node:events";
import process from "node:process";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { setImmediate } from "node:timers/promises";

/** @typedef {Record<string, string>} Scope */
/** @typedef {{chat: string, user: string}} Conversation */
/** @typedef {{activity?: string, hop?: string}} Step */
/** @typedef {{activity: string, how: string, report: string}} End */
/**
 * @typedef {object} Begin
 * @property {string} activity
 * @property {string} kind
 * @property {string} [parent]
 * @property {Conversation} [conversation]
 * @property {Step} [carrier]
 * @property {boolean} [cannot_start]
 */
/** @typedef {{dir: string, mode: string, profiles: {unattended: string}[]}} Prepare */

// ---- The toy runtime. CHANGE 1: delete it, and import your own. ----

const [CHAT, USER, CRON] = ["TOY_CHAT_ID", "TOY_USER_ID", "TOY_CRON"];
/** @type {AsyncLocalStorage<Scope>} */
const SCOPE = new AsyncLocalStorage();

/** Serves chats and cron jobs, and keeps each turn's scope in an AsyncLocalStorage. */
class ToyRuntime {
  /**
   * @param {string} policy
   * @param {boolean} cronOnly
   */
  constructor(policy, cronOnly) {
    this.policy = policy;
    /** @type {Scope} */
    this.root = cronOnly && process.env[CRON] === "1" ? { [CRON]: "1" } : {};
    /** @type {Map<string, string>} */
    this.messages = new Map();
  }

  /**
   * Runs `agent` in a scope of its own, and sends what it returns to the chat.
   * @param {string} kind
   * @param {Conversation | undefined} chat
   * @param {boolean} nested
   * @param {() => Promise<string>} agent
   */
  async turn(kind, chat, nested, agent) {
    const outer = (nested && SCOPE.getStore()) || this.root;
    const scope = { ...outer }; // LEAK: make it plain `outer` to see scopecheck catch it
    if (kind === "cron") {
      Object.assign(scope, { [CRON]: "1", [CHAT]: "", [USER]: "" });
    } else if (chat) {
      Object.assign(scope, { [CHAT]: chat.chat, [USER]: chat.user });
    }
    const reply = await SCOPE.run(scope, agent);
    if (chat) this.messages.set(chat.chat, reply);
  }

  /** @param {string} name */
  lookup(name) {
    return (SCOPE.getStore() ?? this.root)[name] || null;
  }

  /**
   * @template T
   * @param {() => T} work
   */
  inTask(work) {
    return setImmediate().then(work);
  }

  /** @param {string} command */
  async shell(command) {
    const env = { ...process.env, [CHAT]: "", [USER]: "", [CRON]: "", ...SCOPE.getStore() };
    // Stdout belongs to the protocol, so the child's goes to stderr.
    await once(spawn("sh", ["-c", command], { env, stdio: ["ignore", 2, 2] }), "exit");
  }

  /**
   * Runs a command that needs approval, and says whether it ran.
   * @param {string} command
   * @param {() => boolean} ask
   */
  async gated(command, ask) {
    const allowed = this.lookup(CRON) ? this.policy === "approve" : ask();
    if (allowed) await this.shell(command);
    return allowed;
  }
}

// ---- The adapter. It acts and reports; scopecheck judges. ----

// CHANGE 2: declare what your runtime has. What you leave out is not checked.
const CAPABILITIES = {
  activities: {
    chat: {},
    cron: { inside: ["chat"] },
    subagent: { top_level: false, inside: ["chat", "cron"] },
  },
  modes: ["dedicated-cron"],
  endings: ["fail", "cancel"],
  roles: { "session.chat": CHAT, "session.user": USER, "cron.flag": CRON },
  readers: { session: ["lookup"] },
  spawn_paths: ["foreground"],
  hops: ["task"],
  gates: ["run-code", "run-command"],
  features: ["delivery", "unscoped", "failed-start", "carried"],
};

/** Ends a turn early, as an error or a cancellation would. */
class TurnFailed extends Error {}

/** Stands in for the agent: it holds a turn open, and takes steps inside it. */
class Activity {
  inbox = new PassThrough({ objectMode: true });
  over = Promise.resolve();

  /** @param {Conversation | undefined} chat */
  constructor(chat) {
    this.chat = chat;
  }

  /** @returns {Promise<string>} */
  async agent() {
    for await (const step of this.inbox) {
      if (typeof step === "function") await step();
      else if (step.how !== "finish") break;
      else return step.report;
    }
    throw new TurnFailed();
  }

  /**
   * @template T
   * @param {() => T | Promise<T>} work
   * @returns {Promise<T>}
   */
  do(work) {
    return new Promise((resolve, reject) => {
      this.inbox.write(() => Promise.resolve().then(work).then(resolve, reject));
    });
  }
}

/** @type {Prepare} */
let setup;
/** @type {ToyRuntime} */
let runtime;
/** @type {Record<string, Activity>} */
const activities = {};

/**
 * @template T
 * @param {Step} step
 * @param {() => T | Promise<T>} work
 * @returns {Promise<T>}
 */
function inside({ activity, hop }, work) {
  const step = async () => (hop ? runtime.inTask(work) : work());
  return activity ? activities[activity].do(step) : step();
}

/** Each function answers the protocol method of the same name. */
const adapter = {
  initialize() {
    return { protocol: 1, name: "toy", version: "0.1", capabilities: { runtime: CAPABILITIES } };
  },

  /** @param {Prepare} request */
  prepare(request) {
    // CHANGE 3: write your runtime's configuration under request.dir.
    setup = request;
    return {};
  },

  start() {
    // CHANGE 4: start your runtime from that configuration.
    runtime = new ToyRuntime(setup.profiles[0].unattended, setup.mode === "dedicated-cron");
    return {};
  },

  /** @param {Begin} request */
  async begin({ activity: id, kind, parent, conversation, carrier, cannot_start }) {
    const activity = (activities[id] = new Activity(conversation));
    // CHANGE 5: go in by the door that a real message or job would use.
    const turn = () => runtime.turn(kind, conversation, Boolean(parent), () => activity.agent());
    if (carrier) {
      await inside(carrier, () => void (activity.over = turn()));
    } else {
      activity.over = parent ? activities[parent].do(turn) : turn();
    }
    if (cannot_start) {
      await adapter.end({ activity: id, how: "fail", report: "" });
    } else {
      await Promise.race([activity.do(() => {}), activity.over]); // until the turn is open
    }
    return {};
  },

  /** @param {End} request */
  async end(request) {
    const activity = activities[request.activity];
    activity.inbox.write(request);
    await activity.over.catch((error) => {
      if (!(error instanceof TurnFailed)) throw error;
    });
    return { delivered: activity.chat && runtime.messages.get(activity.chat.chat) };
  },

  // CHANGE 6: in the steps below, call the code that your agent's tools call.

  /** @param {Step & {name: string}} request */
  async read(request) {
    return { value: await inside(request, () => runtime.lookup(request.name)) };
  },

  /** @param {Step & {command: string}} request */
  async spawn(request) {
    await inside(request, () => runtime.shell(request.command));
    return { outcome: "allowed" };
  },

  /** @param {Step & {command: string}} request */
  async act(request) {
    let asked = false;
    const decline = () => {
      asked = true;
      return false;
    };
    const ran = await inside(request, () => runtime.gated(request.command, decline));
    if (ran) return { outcome: "allowed" };
    return { outcome: asked ? "asked" : "unattended" };
  },
};

// ---- The protocol: JSON-RPC on stdin and stdout. Nothing to change below. ----

/**
 * @param {string} method
 * @param {unknown} params
 */
async function answer(method, params) {
  if (!Object.hasOwn(adapter, method)) {
    return { error: { code: -32601, message: "no such method" } };
  }
  try {
    return { result: await Reflect.get(adapter, method)(params) };
  } catch (error) {
    const message = error instanceof Error ? error.stack : String(error);
    return { error: { code: -32603, message } };
  }
}

// Keep stdout to ourselves: what the runtime logs goes to stderr.
console.log = console.info = console.debug = console.error;
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const response = { jsonrpc: "2.0", id, ...(await answer(method, params)) };
  process.stdout.write(JSON.stringify(response) + "\n");
}
process.exit();
