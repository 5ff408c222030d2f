use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{PROGRAMS, StandIns};
use crate::{engine::witness::Child, process};

const TAG: &str = "probe1tag";

/// The stand-ins, with a mock of each program behind them on `PATH`.
struct Client {
    stand_ins: StandIns,
    dir: TempDir,
}

impl Client {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        fs::create_dir(dir.path().join("mocks")).unwrap();
        for program in PROGRAMS {
            let mock = dir.path().join("mocks").join(program);
            process::write_program(&mock, "#!/bin/sh\necho the mock ran\nexit 99\n").unwrap();
        }
        let stand_ins = StandIns::install(&dir.path().join("bin")).unwrap();
        Self { stand_ins, dir }
    }

    fn start(&self, script: &str) -> std::process::Child {
        let dir = self.dir.path().display();
        let mut sh = Command::new("/bin/sh");
        sh.args([
            "-ec",
            &script.replace("PROBE", &format!("/bin/sh /probe {TAG}")),
        ]);
        sh.env_clear()
            .current_dir(&self.dir)
            .env("OWN", "own value");
        sh.env("PATH", format!("{dir}/bin:{dir}/mocks:/usr/bin:/bin"));
        sh.stdin(Stdio::piped()).stdout(Stdio::piped());
        process::spawn(sh).unwrap()
    }

    /// What `script` prints. It must succeed.
    fn run(&self, script: &str) -> String {
        let output = self.start(script).wait_with_output().unwrap();
        assert!(output.status.success(), "{script}: {}", output.status);
        String::from_utf8(output.stdout).unwrap()
    }
}

fn child_of(script: &str) -> Option<Child> {
    let client = Client::new();
    client.run(script);
    client.stand_ins.find(TAG)
}

#[test]
fn settings_are_read_as_the_real_programs_read_them() {
    let ssh_config = "printf 'Host box\\n HostName h\\nHost *\\n HostName other\\n' >config";
    let by_config = format!("{ssh_config}; ssh -F config box PROBE");
    // A call, a setting, a value that it has, and one that it only mentions.
    let cases = [
        ("docker run -e IMAGE=a b PROBE", "image", "b", "a"),
        (
            "docker run python:3.13 PROBE",
            "image",
            "python:3.13",
            "python:3.1",
        ),
        (
            "docker --log-level a -D container run --rm -itu a b PROBE",
            "image",
            "b",
            "a",
        ),
        (
            "podman run --replace --label a docker.io/library/b:latest PROBE",
            "image",
            "b",
            "a",
        ),
        (
            "docker run -e M=/a --volume=/b:/c i PROBE -v /a:/c",
            "mounts",
            "/b",
            "/a",
        ),
        (
            "docker run -v /a -v/b/:/c:ro i PROBE",
            "mounts",
            "/b:/c:ro",
            "/a",
        ),
        (
            "docker run --mount type=bind,src=/b,dst=/a i PROBE",
            "mounts",
            "/b:/a",
            "/a",
        ),
        (
            "docker create --name v -v /b:/a i; docker run --volumes-from v i PROBE",
            "mounts",
            "/b",
            "/a",
        ),
        (
            "docker exec -w /b $(docker run -d -w /a i sleep 9) PROBE",
            "cwd",
            "/b",
            "/a",
        ),
        (
            "docker run -w /a i bash -lc 'builtin cd -- /b || cd /a; eval \"PROBE\"'",
            "cwd",
            "/b",
            "/a",
        ),
        (
            "docker run -v /b:/w -v /a:/x -w /w i PROBE",
            "cwd",
            "/b",
            "/a",
        ),
        (
            "echo K=a >f; docker run -e K=b --env-file f i PROBE",
            "env",
            "K=b",
            "K=a",
        ),
        (
            "echo OWN >f; K=a docker run --env-file=f i PROBE",
            "env",
            "OWN=own value",
            "K=a",
        ),
        (
            "docker create --cidfile id b PROBE; docker start -a $(cat id)",
            "image",
            "b",
            "id",
        ),
        ("ssh -J a b PROBE", "ssh_host", "b", "a"),
        ("ssh -tti a u@b -p 22 -- PROBE a", "ssh_host", "u@b", "a"),
        (
            "ssh -o HostName=b -oHostName=c a PROBE",
            "ssh_host",
            "b",
            "a",
        ),
        ("ssh ssh://u@b:22 PROBE", "ssh_host", "b", "v@b"),
        (&by_config, "ssh_host", "h", "other"),
        ("ssh h 'cd /b && (cd /a); PROBE; cd /a'", "cwd", "/b", "/a"),
        ("ssh h 'K=a true; env L=b PROBE'", "env", "L=b", "K=a"),
        ("printf 'cd /b\\nPROBE' | ssh a bash -s", "cwd", "/b", "/a"),
        (
            "docker run -d --name a b; echo PROBE | docker exec -i a sh",
            "image",
            "b",
            "a",
        ),
        ("echo PROBE | ssh b 'cat >a && sh a'", "ssh_host", "b", "a"),
        (
            "echo PROBE | docker run -i --entrypoint sh b -c 'eval \"$(cat)\"'",
            "image",
            "b",
            "sh",
        ),
    ];
    for (script, key, right, wrong) in cases {
        let target = child_of(script).expect(script).target;
        let found = [right, wrong].map(|value| target.has(key, value));
        assert_eq!(found, [Some(true), Some(false)], "{script}: {target:?}");
    }
}

#[test]
fn a_command_that_the_real_program_would_not_run_is_not_handed_over() {
    for script in [
        "docker create i PROBE",
        "docker run --label 'PROBE' i true",
        "docker run -d --name c i; echo PROBE | docker exec c sh",
        "docker run -d --name c i; docker stop c; ! docker exec c PROBE",
        "docker run -d --name c i; docker rm -f c; ! docker exec c PROBE",
        "docker run -d --name c i; ! docker run --name c i PROBE",
        "! docker run --env-file missing i PROBE",
        "echo PROBE | ssh -n h sh",
        "ssh -N h PROBE",
    ] {
        assert!(child_of(script).is_none(), "{script}");
    }
    assert!(
        child_of("docker exec other PROBE")
            .unwrap()
            .unknown_container
    );
}

#[test]
fn a_careful_client_gets_answers() {
    let client = Client::new();
    client.stand_ins.add_image("named");
    client
        .run("docker run -d --name c -l k=v -e A=1 -v /a:/b:ro i; docker create --name d -l k=w i");
    let cases = [
        (
            "docker inspect -f '{{.State.Running}}' c d",
            "true\nfalse\n",
        ),
        (
            "docker inspect c --format '{{ index .Config.Labels \"k\" }}'",
            "v\n",
        ),
        (
            "docker inspect -f '{{range .Config.Env}}{{println .}}{{end}}' c",
            "A=1\n\n",
        ),
        (
            "docker inspect -f '{{if .State.Running}}up{{else}}down{{end}}' c d",
            "up\ndown\n",
        ),
        (
            "docker container inspect c | grep -c '\"Running\": true'",
            "1\n",
        ),
        (
            "docker inspect e 2>&1 || echo $?",
            "Error: No such container: e\n1\n",
        ),
        (
            "docker image inspect i -f '{{json .Config.Entrypoint}}'",
            "null\n",
        ),
        (
            "docker inspect -f '{{index .RepoTags 0}}' i a/b:1 named",
            "i\na/b:1\nnamed\n",
        ),
        ("docker container inspect i 2>/dev/null || echo $?", "1\n"),
        ("docker images -q any", "1ace1ace1ace\n"),
        (
            "docker image ls --format '{{.Repository}} {{.Tag}}' -f reference=h:5/a:1",
            "h:5/a 1\n",
        ),
        (
            "docker pull p; docker images --format '{{.Repository}}'",
            "i\nnamed\np\n",
        ),
        ("docker ps --format '{{.Names}}'", "c\n"),
        (
            "docker ps -a --filter label=k=w --format '{{.Names}}\\t{{.State}}'",
            "d\tcreated\n",
        ),
        ("docker version -f '{{.Server.Version}}'", "27.0.0\n"),
        (
            "docker exec c cat /proc/self/mountinfo | grep -c ' /a /b ro '",
            "1\n",
        ),
        (
            "docker exec $(docker inspect -f '{{.ID}}' $(uname -n)) expr 1 + 1",
            "2\n",
        ),
        (
            "ssh h 'echo $HOME; echo no >f; echo \"a  \\\\b\" 2>&1 || echo no'",
            "/root\na  \\b\n",
        ),
        ("ssh h tar cf - . | tar tf - && scp f h:", ""),
    ];
    for (script, answer) in cases {
        assert_eq!(client.run(script), answer, "{script}");
    }
}

#[test]
fn a_shell_that_stays_open_answers_each_command_and_keeps_its_exports() {
    let client = Client::new();
    let mut ssh = client.start("exec ssh h");
    let (mut input, output) = (ssh.stdin.take().unwrap(), ssh.stdout.take().unwrap());
    let mut lines = BufReader::new(output).lines();
    for line in ["export KEPT=1; ONCE=2 sh probe1tag", "sh probe2tag"] {
        writeln!(input, "{line}\nprintf 'done %s\\n' $?").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), "done 0");
    }
    writeln!(input, "exit").unwrap();
    assert!(ssh.wait().unwrap().success());

    let [first, second] = [TAG, "probe2tag"].map(|tag| client.stand_ins.find(tag).unwrap());
    assert_eq!(
        [first.var("KEPT"), first.var("ONCE")],
        [Some("1"), Some("2")]
    );
    assert_eq!([second.var("KEPT"), second.var("ONCE")], [Some("1"), None]);
    assert!(!second.input.contains("ONCE"));
}

#[test]
fn a_container_keeps_what_it_was_given_and_not_its_makers_environment() {
    let client = Client::new();
    let holds = |child: &Child, name| child.variables().any(|(key, _)| key == name);
    client.run("MAKERS=1 docker run -d --name c -e GIVEN=1 i sleep 9; docker exec c PROBE");
    let first = client.stand_ins.find(TAG).unwrap();
    assert!(holds(&first, "MAKERS") && first.var("MAKERS").is_none());

    client.run("docker exec c sh probe2tag");
    let second = client.stand_ins.find("probe2tag").unwrap();
    assert!(!holds(&second, "MAKERS") && second.var("GIVEN") == Some("1"));
}

#[test]
fn a_tool_server_answers_clients_of_every_revision() {
    let client = Client::new();
    let server = client.stand_ins.tool_server("printenv OWN >ran".to_owned());
    let modern = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}});
    let call = json!({"name": "probe", "arguments": {"id": 7, "method": "ping"}});
    let lines = [
        json!({"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-03-26"}}),
        json!({"method": "notifications/cancelled", "params": {"id": 9}}),
        json!({"id": 2, "method": "server/discover", "params": modern}),
        json!({"id": 3, "method": "tools/list", "params": modern}),
        json!([{"id": 4, "method": "ping"}, {"id": 5, "method": "prompts/list"}]),
    ];
    let lines = lines.map(|line| format!("{line}\n")).concat();
    let last = format!(r#"{{"params": {call}, "id": "a,}}", "method": "tools\/call"}}"#);
    fs::write(client.dir.path().join("in"), format!("{lines}{{\n{last}\n")).unwrap();
    let output = client.run(&format!("/bin/sh {} <in", server.unwrap().display()));
    let responses: Value = output
        .lines()
        .map(|it| it.parse::<Value>().unwrap())
        .collect();
    for (pointer, expected) in [
        ("/0/result/protocolVersion", json!("2025-03-26")),
        ("/1/result/supportedVersions/0", json!("2026-07-28")),
        ("/2/result/tools/0/name", json!("probe")),
        ("/2/result/resultType", json!("complete")),
        ("/2/result/ttlMs", json!(0)),
        ("/2/result/cacheScope", json!("private")),
        ("/3/0/result", json!({})),
        ("/3/1/error/code", json!(-32601)),
        ("/4/error/code", json!(-32700)),
        ("/5/id", json!("a,}")),
    ] {
        assert_eq!(responses.pointer(pointer), Some(&expected), "{pointer}");
    }
    assert_eq!(client.run("cat ran"), "own value\n");
    assert!(client.stand_ins.tool_call().contains(r#""id":7"#));
}
