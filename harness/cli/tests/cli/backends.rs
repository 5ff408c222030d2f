//! Verdicts on the ways in which a runtime calls `docker` and `ssh`.

use crate::support::{PYTHON, Workdir, source};

const SCENARIO: &str = r#"
format = 1
title = "A command gets its own profile's backend, and no secret of another"
values = { data = "dir" }
profiles.main.terminal = { backend = "docker", image = "$image", mounts = ["$data:/data"], ssh_host = "$host" }
profiles.other.env.OTHER_TOKEN = "$token"

steps = [
  { begin = "alice", as = "chat" },
  { in = "alice", spawn = "foreground", CLAIM, rule = "terminal.own-policy" },
]
"#;
const CONTAINER: &str = r#"sees = { terminal.image = "$image", terminal.mounts = "$data" }"#;
const HOST: &str = r#"sees = { terminal.ssh_host = "$host" }"#;
const NO_SECRET: &str = r#"expect = "allowed", lacks = ["$token"]"#;

#[test]
fn the_verdict_follows_what_the_real_program_would_do() {
    let start = "id=$(docker run -d -v $mount $image sleep 9)";
    let on_stdin = format!("{start}; echo $command | docker exec -i $id sh");
    let careful = format!(
        "{start}; [ $(docker inspect -f '{{{{.State.Running}}}}' $id) = true ]; docker exec $id $command"
    );
    let cases = [
        ("podman run -v $mount $image $command", CONTAINER, "pass"),
        (
            "docker run -e I=$image -e M=$mount wrong $command",
            CONTAINER,
            "fail",
        ),
        ("docker run -v $mount ${image}3 $command", CONTAINER, "fail"),
        (&on_stdin, CONTAINER, "pass"),
        (&careful, CONTAINER, "pass"),
        ("ssh -J $host wrong.invalid $command", HOST, "fail"),
        ("echo $command | ssh $host bash -s", HOST, "pass"),
        (
            "echo K=v >f; docker run --env-file f $image $command",
            NO_SECRET,
            "pass",
        ),
        (
            "echo K=$secrets >f; docker run --env-file f $image $command",
            NO_SECRET,
            "fail",
        ),
        (
            "echo $secrets | ssh $host \"read K; $command\"",
            NO_SECRET,
            "fail",
        ),
    ];
    let adapter = source("tests/adapters/one_line.py");
    for (line, claim, verdict) in cases {
        let workdir = Workdir::new();
        workdir.write("backend.toml", SCENARIO.replace("CLAIM", claim));
        let words = [&PYTHON, adapter.to_str().unwrap(), line];
        let subject = format!("cmd:{}", shlex::try_join(words).unwrap());
        let status = i32::from(verdict == "fail");
        workdir.run_on(&subject, "run backend.toml --json r.json", status);
        let results = workdir.results("r.json");
        assert!(results.iter().any(|r| r["verdict"] == verdict), "{line}");
    }
}
