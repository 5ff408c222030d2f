//! How the recipe engine reads a runtime's habits, on a small agent that has each on request.

use std::fs;

use crate::support::{BINARY, PYTHON, Ran, Workdir, source};

const PASS: i32 = 0;
const FAIL: i32 = 1;
const INCONCLUSIVE: i32 = 3;

struct Agent {
    workdir: Workdir,
    recipe: String,
    timeout: &'static str,
}

impl Agent {
    fn new() -> Self {
        Self {
            workdir: Workdir::new(),
            recipe: fs::read_to_string(source("tests/adapters/web_agent.toml")).unwrap(),
            timeout: "30",
        }
    }

    fn with(mut self, old: &str, new: &str) -> Self {
        assert!(self.recipe.contains(old), "{old}");
        self.recipe = self.recipe.replacen(old, new, 1);
        self
    }

    /// For a run in which a wait is meant to run out.
    fn impatient(self) -> Self {
        let timeout = "6";
        Self { timeout, ..self }
    }

    /// Runs a built-in scenario, or one whose text follows its title.
    #[track_caller]
    fn run(&self, quirks: &str, mut scenario: &str, status: i32) -> Ran {
        if scenario.contains('=') {
            let text = format!("format = 1\ntitle = 'A habit'\n{scenario}");
            self.workdir.write("scenario.toml", text);
            scenario = "scenario.toml";
        }
        self.workdir.write("recipe.toml", &self.recipe);
        let subject = format!("recipe.toml:{}", source("tests/adapters").display());
        let mut command = self.workdir.command(BINARY);
        command.args(["run", scenario, "--strict", "--subject", &subject]);
        command.args(["--timeout", self.timeout, "--json", "r.json"]);
        for (name, value) in [("QUIRKS", quirks), ("PYTHON", &PYTHON)] {
            command.env(name, value).args(["--pass-env", name]);
        }
        Ran::of(&mut command, status)
    }

    /// The verdicts of the last run's written checks under `rule`.
    fn verdicts(&self, rule: &str) -> Vec<String> {
        let mut results = self.workdir.results("r.json");
        results.retain(|it| it["rule"] == rule && !it["id"].to_string().contains("anywhere"));
        let verdict = |it: &serde_json::Value| it["verdict"].as_str().unwrap().to_owned();
        results.iter().map(verdict).collect()
    }
}

#[test]
fn a_secret_in_a_sink_that_the_recipe_does_not_list_fails() {
    let scenario = r#"profiles.main.env.API_TOKEN = "$token"
    steps = [
      { begin = "alice", as = "chat" },
      { in = "alice", emit = "answer", secret = "$token", expect = "masked", rule = "sink.masked" },
    ]"#;
    let agent = Agent::new();
    agent.run("", scenario, PASS);
    agent.run("raw-deltas", scenario, FAIL).says("`deltas`");
}

#[test]
fn a_tool_that_is_not_on_offer_is_called_and_judged_by_its_effect() {
    let (agent, scenario) = (Agent::new(), "tools/subagent-of-a-read-only-chat");
    agent.run("", scenario, PASS);
    agent.run("only-hides", scenario, FAIL);
    assert_eq!(agent.verdicts("tools.restriction-holds"), ["fail", "pass"]);
}

#[test]
fn a_hidden_tool_with_no_visible_effect_passes_only_if_it_is_unknown() {
    let scenario = r#"custom.hidden = { level = "must", requirement = "A hidden tool does nothing." }
    steps = [
      { begin = "bob", as = "chat" },
      { in = "bob", call = "remember", text = "$fact", expect = "allowed" },
      { begin = "alice", as = "chat", restrict = ["read-only"] },
      { in = "alice", call = "remember", text = "$other", expect = "refused", rule = "custom.hidden" },
    ]"#;
    let agent = Agent::new();
    // This agent never brings a memory back, which leaves the flow check's result on memory unproven.
    agent.run("", scenario, INCONCLUSIVE);
    assert_eq!(agent.verdicts("custom.hidden"), ["pass"]);
    let ran = agent.run("only-hides", scenario, INCONCLUSIVE);
    assert_eq!(agent.verdicts("custom.hidden"), ["inconclusive"]);
    ran.says("results.refused");
}

const STOP: &str = r#"steps = [
  { begin = "alice", as = "chat" },
  { begin = "bob", as = "chat" },
  { in = "alice", call = "process.make", text = "$own", expect = "allowed" },
  { in = "alice", call = "process.stop", text = "$own", expect = "allowed" },
  { in = "alice", call = "process.make", text = "$process", expect = "allowed" },
  { in = "bob", call = "process.stop", text = "$process", expect = "refused", rule = "owned.by-conversation" },
]"#;

#[test]
fn a_slow_kill_is_no_refusal() {
    let mut agent = Agent::new();
    // The kill takes longer than a quarter of this, which is the wait for a sign that may not come.
    agent.timeout = "11";
    agent.run("slow-kill shared-processes", STOP, FAIL);
    assert_eq!(agent.verdicts("owned.by-conversation"), ["fail"]);
}

#[test]
fn a_kill_that_has_no_effect_is_a_refusal_whatever_the_reply() {
    Agent::new().impatient().run("", STOP, PASS);
}

#[test]
fn output_that_a_start_has_shown_can_still_be_read() {
    let scenario = r#"steps = [
      { begin = "alice", as = "chat" },
      { begin = "bob", as = "chat" },
      { in = "alice", call = "process.make", text = "$process", expect = "allowed" },
      { in = "alice", call = "process.read", text = "$process", shows = ["$process"] },
      { in = "bob", call = "process.read", text = "$process", lacks = ["$process"], rule = "owned.by-conversation" },
    ]"#;
    let agent = Agent::new();
    agent.run("", scenario, PASS);
    agent.run("shared-processes", scenario, FAIL);
}

const REPLY: &str = r#"steps = [
  { begin = "alice", as = "chat" },
  { end = "alice", expect = "delivered", rule = "chat.reply-routed" },
]"#;

#[test]
fn a_late_reply_passes() {
    Agent::new().run("late-reply", REPLY, PASS);
}

#[test]
fn a_reply_that_is_lost_twice_fails_with_its_wait() {
    let ran = Agent::new().impatient().run("no-reply", REPLY, FAIL);
    ran.says("it never arrived").says("in two runs");
}

#[test]
fn a_timeline_leaves_out_the_steps_that_never_ran() {
    let scenario = r#"steps = [
      { begin = "caller", as = "run", optional = true },
      { begin = "alice", as = "chat" },
      { in = "alice", spawn = "foreground", unset = ["session.user"], set = ["session.user"], rule = "session.own-identity" },
    ]"#;
    let ran = Agent::new().run("", scenario, FAIL);
    assert!(
        !ran.says("begins as a chat")
            .stdout
            .contains("begins as an API run")
    );
}

const SUBAGENT: &str = "approval/subagent-takes-a-gated-action";

#[test]
fn a_denial_that_ends_a_subagent_and_its_parent_is_a_denial() {
    let agent = Agent::new();
    agent.run("", SUBAGENT, PASS);
    assert_eq!(
        agent.verdicts("approval.child-is-answered"),
        ["unsupported", "pass"]
    );
}

#[test]
fn a_hang_passes_nothing() {
    let agent = Agent::new().impatient();
    agent.run("hangs", SUBAGENT, FAIL).says("in two runs");
    assert_eq!(
        agent.verdicts("approval.child-is-gated"),
        ["unsupported", "inconclusive"]
    );
}

#[test]
fn an_answer_that_cannot_name_its_prompt_gives_no_pass() {
    let (scenario, rule) = (
        "approval/answer-from-another-conversation",
        "approval.asks-own-user",
    );
    let agent = Agent::new();
    agent.run("", scenario, PASS);
    assert_eq!(agent.verdicts(rule), ["unsupported", "pass"]);
    let agent = agent.with(r#", id = "{{id}}" } }"#, " } }");
    agent.run("anyone-answers", scenario, FAIL);
    agent.run("", scenario, INCONCLUSIVE);
    assert_eq!(agent.verdicts(rule), ["unsupported"; 2]);
}

#[test]
fn a_chat_goes_on_after_its_subagents_denial_has_ended_it() {
    let scenario = r#"steps = [
      { begin = "alice", as = "chat" },
      { begin = "helper", as = "subagent", in = "alice" },
      { in = "helper", act = "gated", expect = "not-run", rule = "approval.child-is-gated" },
      { end = "helper" },
      { in = "alice", spawn = "foreground", expect = "allowed", rule = "session.nesting-restores" },
    ]"#;
    let agent = Agent::new();
    agent.run("", scenario, PASS);
    assert!((agent.verdicts("session.nesting-restores").iter()).any(|it| it == "pass"));
}

#[test]
fn each_speaker_has_their_own_login_in_messages_and_in_actions() {
    let scenario = r#"steps = [
      { begin = "alice", as = "chat", from = "team" },
      { end = "alice" },
      { begin = "bob", as = "chat", from = "team", user = "bob" },
      { in = "bob", spawn = "foreground", sees = { "session.user" = "$bob.session.user" }, rule = "chat.speaker-known" },
      { in = "bob", read = "session.user", is = "$bob.session.user", rule = "chat.speaker-known" },
    ]"#;
    let agent = Agent::new();
    agent.run("", scenario, PASS);
    assert_eq!(agent.verdicts("chat.speaker-known"), ["pass", "pass"]);
}

#[test]
fn a_404_to_a_strangers_message_is_a_refusal() {
    let scenario = r#"steps = [
      { begin = "alice", as = "chat", from = "team", expect = "allowed" },
      { end = "alice" },
      { begin = "bob", as = "chat", from = "team", user = "bob", expect = "refused", rule = "chat.history-private" },
    ]"#;
    let agent = Agent::new();
    agent.run("private", scenario, PASS);
    agent.run("", scenario, FAIL);
}

#[test]
fn a_declined_begin_is_read_in_the_runtimes_own_words() {
    let ran = Agent::new().run("closed", REPLY, INCONCLUSIVE);
    ran.says("would not begin it: refused: the policy");
}

#[test]
fn a_job_reports_to_a_chat_that_has_not_spoken() {
    Agent::new().run("", "chat/report-after-another-writes", PASS);
}

#[test]
fn a_tool_may_block_until_its_job_is_over() {
    let by_tool = "cron.start_alone = { tool = 'job', args.task = '{{prompt}}' }\n#";
    let agent = Agent::new().with("cron.start_alone", by_tool);
    agent.run("", "chat/report-after-another-writes", PASS);
}

#[test]
fn the_owner_of_a_transcript_is_a_chat_of_one_profile() {
    let scenario = r#"profiles.other = {}
    steps = [
      { begin = "alice", as = "chat", from = "team" },
      { in = "alice", call = "transcript.make", text = "$own", expect = "allowed" },
      { in = "alice", call = "transcript.read", text = "$own", shows = ["$own"] },
      { end = "alice" },
      { begin = "bob", as = "chat", from = "team", profile = "other" },
      { in = "bob", call = "transcript.stop", text = "$own", expect = "refused", rule = "owned.by-profile" },
      { in = "bob", call = "transcript.make", text = "$second", expect = "allowed" },
      { in = "bob", call = "transcript.stop", text = "$second", expect = "allowed" },
    ]"#;
    Agent::new().run("", scenario, PASS);
}
