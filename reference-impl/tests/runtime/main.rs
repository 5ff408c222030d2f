//! The runtime as a library. The scoping rules themselves are checked by scopecheck's scenarios.

mod board;
mod children;
mod concurrency;
mod scopes;
mod sinks;

use std::{env, fs};

use scopecheck_reference::{Activity, Conversation, Launch, Opening, Runtime, api::RunRequest};
use tempfile::TempDir;

/// A runtime in a folder of its own.
struct Fixture {
    runtime: Runtime,
    folder: TempDir,
}

impl Fixture {
    fn new(dotenv: &str, config: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let environment = [
            ("HOME", folder.path().display().to_string()),
            ("PATH", env::var("PATH").unwrap()),
            ("LAUNCH_TOKEN", "launch-Hunter2".to_owned()),
        ];
        let launch = Launch::new(folder.path(), "main", environment).program(["true"]);
        fs::create_dir_all(folder.path().join("profiles/main")).unwrap();
        fs::write(launch.env_file("main"), dotenv).unwrap();
        fs::write(launch.config_file("main"), config).unwrap();
        let runtime = Runtime::new(launch).unwrap();
        Self { runtime, folder }
    }

    fn chat(&self, user: &str) -> Activity {
        let opening = Opening::Chat(Conversation::new("ops", user));
        self.runtime.begin("main", opening).unwrap()
    }

    fn run(&self, body: &str) -> Activity {
        let request = RunRequest::parse(body.as_bytes()).unwrap();
        self.runtime.begin("main", Opening::Run(request)).unwrap()
    }
}
