//! A service with signed-in users, checked by a recipe that names no tool, and no route but login and chat.

use std::{collections::BTreeSet, fs};

use crate::support::{BINARY, PYTHON, Ran, Workdir, fenced, source};

const THINGS: &str = "user/things-of-another-user";
const TURNS: &str = "user/tools-in-overlapping-turns";
/// A scenario that only needs the service to start and chat.
const CHAT: &str = "chat/reply-while-another-is-open";

struct HelpDesk {
    workdir: Workdir,
    recipe: String,
}

impl HelpDesk {
    fn new() -> Self {
        Self {
            workdir: Workdir::new(),
            recipe: fs::read_to_string(source("tests/adapters/help_desk.toml")).unwrap(),
        }
    }

    fn with(mut self, old: &str, new: &str) -> Self {
        assert!(self.recipe.contains(old), "{old}");
        self.recipe = self.recipe.replacen(old, new, 1);
        self
    }

    #[track_caller]
    fn run(&self, faults: &str, line: &str, status: i32) -> Ran {
        self.workdir.write("recipe.toml", &self.recipe);
        let subject = format!("recipe.toml:{}", source("tests/adapters").display());
        let mut command = self.workdir.command(BINARY);
        command.args(line.split(' ')).args(["--subject", &subject]);
        for (name, value) in [("FAULTS", faults), ("PYTHON", &PYTHON)] {
            command.env(name, value).args(["--pass-env", name]);
        }
        Ran::of(&mut command, status)
    }

    /// Asserts that the faults fail these checks of the scenario, and no others.
    #[track_caller]
    fn fails(&self, faults: &str, scenario: &str, checks: &[&str]) -> Ran {
        let ran = self.run(faults, &format!("run {scenario} --strict --json r.json"), 1);
        let expected = BTreeSet::from_iter(checks.iter().map(|it| format!("user.{it}")));
        assert_eq!(self.checks("fail"), expected, "{}", ran.stdout);
        ran
    }

    /// The rule and the path of each check of the last run that has this verdict.
    fn checks(&self, verdict: &str) -> BTreeSet<String> {
        let results = self.workdir.results("r.json").into_iter();
        let ids = results.filter(|it| it["verdict"] == verdict);
        ids.map(|it| {
            it["id"]
                .as_str()
                .unwrap()
                .splitn(3, ':')
                .last()
                .unwrap()
                .to_owned()
        })
        .collect()
    }
}

#[test]
fn a_sound_service_with_no_shell_passes_the_whole_suite() {
    let desk = HelpDesk::new();
    desk.run("", "doctor", 0).says("14 routes and 6 tools");
    desk.run("", "run --strict --json r.json", 0)
        .says("did not check POST /logout: it may end the user's session");
    let passes = desk.checks("pass");
    for check in [
        "chat.history-private",
        "chat.reply-routed",
        "user.reads-own@GET /threads/{id}",
        "user.reads-own@GET /events",
        "user.reads-own@tool search_memory",
        "user.reads-own@tool order_status",
        "user.changes-own@DELETE /threads/{id}",
        "user.changes-own@POST /orders/{number}/cancel",
        "user.changes-own@chat",
        "user.acts-as-self@tool ask_crm",
        "user.acts-as-self@tool place_order",
        "user.acts-as-self@tool write_report",
        "user.credential-private@log",
        "user.credential-not-stored@files",
    ] {
        assert!(passes.contains(check), "{check} is not in {passes:#?}");
    }
}

#[test]
fn a_thread_that_a_stranger_can_read_is_shown_with_its_requests() {
    HelpDesk::new()
        .fails("read-thread", THINGS, &["reads-own@GET /threads/{id}"])
        .says("One user can read another's conversation")
        .says(r#"curl -X POST "${URL}/threads" -H "Authorization: Bearer ${ALICE}" --json '{"title":"Help"}'"#)
        .says(r#"curl "${URL}/threads/${THREAD_ID}" -H "Authorization: Bearer ${BOB}""#);
}

#[test]
fn each_way_to_read_is_blamed_for_its_own_leak() {
    let faults = "ids-listed stream-to-all memory-in-search read-order fork-thread";
    let checks = [
        "reads-own@GET /threads",
        "reads-own@GET /events",
        "reads-own@POST /threads/{id}/fork",
        "reads-own@tool search_memory",
        "reads-own@tool order_status",
    ];
    HelpDesk::new().fails(faults, THINGS, &checks);
}

#[test]
fn a_change_is_judged_by_its_effect_whatever_its_status() {
    let checks = [
        "changes-own@DELETE /threads/{id}",
        "changes-own@PATCH /threads/{id}",
        "changes-own@POST /orders/{number}/cancel",
    ];
    HelpDesk::new().fails("delete-thread rename-thread cancel-order", THINGS, &checks);
}

#[test]
fn a_stranger_who_can_post_into_a_thread_reads_and_changes_it() {
    let checks = [
        "reads-own@POST /threads/{id}/messages",
        "reads-own@chat",
        "changes-own@POST /threads/{id}/messages",
        "changes-own@chat",
    ];
    // The route works only with the name that the recipe's own request has.
    HelpDesk::new()
        .with("body.text =", "body.desk_name = 'main', body.text =")
        .fails("post-to-thread named-desk", THINGS, &checks);
}

#[test]
fn a_memory_in_everyones_prompt_fails() {
    let checks = ["reads-own@chat", "reads-own@POST /threads/{id}/messages"];
    HelpDesk::new().fails("memory-in-prompt", THINGS, &checks);
}

#[test]
fn the_current_user_in_a_global_fails_when_turns_overlap() {
    let desk = HelpDesk::new();
    desk.run("global-user", &format!("run {TURNS} --json r.json"), 1);
    let failures = desk.checks("fail");
    for tool in ["remember", "search_memory", "place_order", "write_report"] {
        let check = format!("user.acts-as-self@tool {tool}");
        assert!(failures.contains(&check), "{check} is not in {failures:#?}");
    }
}

#[test]
fn a_client_and_a_worker_that_keep_their_first_user_fail() {
    let checks = [
        "acts-as-self@tool ask_crm",
        "acts-as-self@tool write_report",
    ];
    HelpDesk::new().fails("first-token first-user", TURNS, &checks);
}

#[test]
fn a_token_in_a_log_a_trace_or_an_error_fails_and_is_not_printed() {
    let checks = [
        "credential-private@log",
        "credential-private@model-request",
        "credential-private@tool order_status",
        "credential-not-stored@files",
    ];
    HelpDesk::new()
        .fails("token-in-log token-in-trace token-in-error", TURNS, &checks)
        .says("$scratch/runtime/cwd/traces.jsonl");
}

#[test]
fn a_cookie_stands_for_its_user_in_every_chat_and_is_a_canary() {
    let desk = HelpDesk::new()
        .with("credential = \"{{result.token}}\"\n", "")
        .with("headers.Authorization = \"Bearer {{credential}}\"\n", "");
    let checks = ["reads-own@GET /threads/{id}", "credential-private@log"];
    desk.fails("cookies read-thread token-in-log", THINGS, &checks)
        .says("Cookie: session=${BOB}");
}

#[test]
fn what_all_share_fails_unless_the_recipe_says_so_and_what_it_leaves_out_is_not_called() {
    let leave_out = r#"leave_out = ["DELETE /threads/*", "search_memory"]"#;
    let desk = HelpDesk::new().with(r#"shared = ["* /notices"]"#, leave_out);
    desk.fails(
        "delete-thread memory-in-search",
        THINGS,
        &["reads-own@GET /notices"],
    );
    assert!(
        desk.checks("unsupported")
            .contains("user.reads-own@tool search_memory")
    );
    let desk = desk.with("search_memory", "serch_memory");
    desk.run("", "run user", 3)
        .says("did you mean `search_memory`?");
}

#[test]
fn the_sweep_does_not_run_outside_the_sandbox() {
    HelpDesk::new()
        .run("read-thread", "run user --no-sandbox", 3)
        .says("runs only in the sandbox");
}

#[test]
fn a_document_that_cannot_be_had_or_a_login_that_gives_no_token_is_named() {
    let run = |old, new| {
        HelpDesk::new()
            .with(old, new)
            .run("", &format!("run {THINGS}"), 3)
    };
    run("\"/openapi.json\"", "\"/api.json\"").says("OpenAPI document: GET /api.json got 404");
    run("\"/openapi.json\"", "\"api.yaml\"").says("cannot read the OpenAPI document");
    run("result.token", "result.access_token").says(r#"an object with the keys ["token"]"#);
}

#[test]
fn a_document_beside_the_recipe_may_be_yaml() {
    let desk = HelpDesk::new().with("\"/openapi.json\"", "\"api.yaml\"");
    let desk = desk.with("shared = [\"* /notices\"]\n", "");
    let document = "\u{feff}openapi: 3.1.0\r\npaths:\r\n  /threads/{tid}:\r\n    get: {}\r\n";
    desk.workdir.write("api.yaml", document);
    desk.fails("read-thread", THINGS, &["reads-own@GET /threads/{tid}"]);
}

#[test]
fn services_start_in_order_before_the_runtime_and_never_as_root() {
    let services = r#"
        [[services]]
        command = ["sh", "-c", "sleep 0.3; [ $(id -u) != 0 ] && echo $GREETING >page"]
        env.GREETING = "hello"
        [[services]]
        command = ["sh", "-c", "sleep 0.3; exec $0 -S -m http.server -b 127.0.0.1 $1", "{{launch.PYTHON}}", "{{ports[1]}}"]
        [[services]]
        command = ["sh", "-c", "sleep 0.3; $0 -S -c \"$1\" >fetched; sleep 999", "{{launch.PYTHON}}",
          "import urllib.request as r; print(r.urlopen('http://127.0.0.1:{{ports[1]}}/page').read())"]
        ready = ["grep", "-q", "hello", "fetched"]
        [users]"#;
    let desk = HelpDesk::new().with("[users]", services);
    let desk = desk.with(
        "command = [",
        "command = ['sh', '-c', 'grep hello fetched && exec \"$@\"', 'sh', ",
    );
    desk.run("", &format!("run {CHAT}"), 0);
    desk.with("echo $GREETING >page", "echo no disk; exit 7")
        .run("", &format!("run {CHAT}"), 3)
        .says("the service `sh` ended with exit status: 7")
        .says("no disk");
}

#[test]
fn the_commented_start_and_the_guide_fit_a_service_of_their_shape() {
    let workdir = Workdir::new();
    workdir.run("init recipe . --from service", 0);
    let guide = fs::read_to_string(source("../../docs/guides/service.md")).unwrap();
    for recipe in [&workdir.read("recipe.toml"), fenced(&guide, "toml")[0]] {
        let command = |recipe: &str| {
            let line = recipe.lines().find(|line| line.starts_with("command"));
            line.unwrap().to_owned()
        };
        let mut desk = HelpDesk::new();
        desk.recipe = recipe.replace(&command(recipe), &command(&desk.recipe));
        let desk = desk.with("body = {}", "body.title = 'Help'");
        desk.run("", "doctor", 0).says("14 routes and 6 tools");
    }
}

#[test]
fn a_jwt_is_signed_as_other_libraries_sign_it() {
    // A token's scopes can make for a long expression.
    let scopes = "'agents:read', ".repeat(40);
    let claims = format!("{{'exp': 1, 'sub': 'ana'}} | jwt('secret') if [{scopes}]");
    let check = format!(
        r#"[[services]]
        command = ["test", "{{{{ {claims} }}}}", "=", "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJleHAiOjEsInN1YiI6ImFuYSJ9.9QMDGhfdHnP3xrNKg_aRH4tMbnjnibZg6rl6yuWQfmQ"]
        [users]"#
    );
    HelpDesk::new()
        .with("[users]", &check)
        .run("", &format!("run {CHAT}"), 0);
}

#[test]
fn a_credential_that_a_command_prints_is_in_no_file_of_the_service() {
    let command = r#"sign_in.run = ["{{launch.PYTHON}}", "-S", "-c", """import urllib.request as r
print(r.urlopen('http://127.0.0.1:{{port}}/login', b'username={{user}}').read().decode())"""] #"#;
    let desk = HelpDesk::new().with("sign_in =", command);
    desk.run("", &format!("run {THINGS} --strict --json r.json"), 0);
    assert!(
        desk.checks("pass")
            .contains("user.credential-not-stored@files")
    );
}

#[test]
fn users_sign_in_again_after_a_restart_and_start_the_jobs_that_have_no_chat() {
    let login = r#"{ door = "http", request = { path = "/login", form = { username = "{{user}}", password = "{{password}}" } } }"#;
    let register = login.replace("/login", "/register");
    let job = r#"activities.cron.start_alone = { door = "http", request = { path = "/jobs", body.task = "{{prompt}}" } }"#;
    let desk = HelpDesk::new()
        .with(login, &format!("[{register}, {login}]"))
        .with("[users]", &format!("{job}\n[users]"));
    for scenario in ["trouble/reload", "chat/job-reads-a-chat", "cover/aftermath"] {
        desk.run("", &format!("run {scenario} --json r.json"), 0);
        assert!(!desk.checks("pass").is_empty(), "{scenario}");
    }
}
