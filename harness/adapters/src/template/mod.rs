//! Working adapters to start from.

use std::path::Path;

use toml_edit::{DocumentMut, Item, TableLike, TomlError};

macro_rules! template {
    ($path:literal) => {
        include_str!(concat!("../../templates/", $path))
    };
}

/// A commented recipe to start from.
pub const RECIPE: &str = template!("recipe.toml");

/// The same for a service whose users sign in, and the name that `--from` has for it.
pub const SERVICE: (&str, &str) = ("service", template!("service.toml"));

/// A built-in `recipe` to start from. What its own runtime does by design excuses no other.
pub fn copy_of(recipe: &str) -> Result<String, TomlError> {
    let mut recipe: DocumentMut = recipe.parse()?;
    recipe.remove("by_design");
    recipe.remove("tried");
    let releases = recipe.get_mut("before").and_then(Item::as_table_like_mut);
    for (_, release) in releases.into_iter().flat_map(TableLike::iter_mut) {
        release.as_table_like_mut().map(|it| it.remove("by_design"));
    }
    Ok(recipe.to_string())
}

/// An adapter around a toy runtime, in one language.
#[derive(Debug)]
pub struct Template {
    /// The command that builds it, or nothing.
    pub build: &'static str,
    /// The command that starts it, from its folder.
    start: &'static str,
    /// The file that holds the toy runtime.
    toy: &'static str,
    /// The code on the line marked `LEAK`.
    sound: &'static str,
    /// What that code becomes to make the toy leak.
    leaky: &'static str,
    sources: &'static [(&'static str, &'static str)],
    /// The guide's paragraph on the language's test runner.
    tests: &'static str,
    /// The guide's advice on starting the adapter without the user's environment.
    starting: &'static str,
}

/// The adapter in Python.
pub const PYTHON: Template = Template {
    build: "",
    start: "python3 adapter.py",
    toy: "adapter.py",
    sound: "scope = outer.copy()",
    leaky: "scope = outer",
    sources: &[("adapter.py", template!("python/adapter.py"))],
    tests: "",
    starting: "For a virtual environment, name its interpreter:\n`cmd:.venv/bin/python adapter.py`.",
};

/// The adapter in JavaScript.
pub const NODE: Template = Template {
    build: "",
    start: "node adapter.mjs",
    toy: "adapter.mjs",
    sound: "const scope = { ...outer };",
    leaky: "const scope = outer;",
    sources: &[("adapter.mjs", template!("node/adapter.mjs"))],
    tests: "",
    starting: "Start it with `node` itself: `npm run`\nprints to stdout, which belongs to the protocol.",
};

/// The adapter in Rust.
pub const RUST: Template = Template {
    build: "cargo build",
    start: "target/debug/adapter",
    toy: "src/toy.rs",
    sound: "let scope = outer.fork();",
    leaky: "let scope = outer.clone();",
    // `cargo package` would leave out a folder that held a file named Cargo.toml.
    sources: &[
        ("Cargo.toml", template!("rust/manifest.toml")),
        ("src/main.rs", template!("rust/main.rs")),
        ("src/toy.rs", template!("rust/toy.rs")),
        ("tests/scenarios.rs", template!("rust/scenarios.rs")),
    ],
    tests: "\n`cargo nextest run` or `cargo test` runs each scenario as a test, from `tests/scenarios.rs`.\n\n\
            If `Cargo.toml` takes `scopecheck-harness` from a path on this machine, make that\n\
            `{ git = \"URL\" }` before you share the crate.\n",
    starting: "Name the built program: `cargo run` cannot\nfind its toolchain from a scratch `HOME`.",
};

/// Where a Rust adapter gets `scopecheck-harness` from.
#[derive(Debug)]
pub enum Harness<'a> {
    /// The URL of a Git repository.
    Git(&'a str),
    /// The crate's folder.
    Folder(&'a Path),
}

impl Template {
    /// The value of `--subject` for it, as a shell word.
    pub fn subject(&self) -> String {
        format!("'cmd:{}'", self.start)
    }

    /// The path and the text of each file.
    pub fn files(&self, harness: &Harness) -> Vec<(&'static str, String)> {
        let build = match self.build {
            "" => String::new(),
            command => format!("{command}\n"),
        };
        let blanks = [
            ("{{build}}", build),
            ("{{subject}}", self.subject()),
            ("{{toy}}", self.toy.into()),
            ("{{sound}}", self.sound.into()),
            ("{{leaky}}", self.leaky.into()),
            ("{{tests}}", self.tests.into()),
            ("{{starting}}", self.starting.into()),
            ("{{patch}}\n", harness.patch()),
            ("{{harness}}", harness.dependency()),
        ];
        let fill = |text: &str| {
            let filled = |text: String, (blank, value): &(_, String)| text.replace(blank, value);
            blanks.iter().fold(text.to_owned(), filled)
        };
        let sources = self
            .sources
            .iter()
            .chain(&[("README.md", template!("guide.md"))]);
        sources.map(|&(path, text)| (path, fill(text))).collect()
    }
}

impl Harness<'_> {
    fn dependency(&self) -> String {
        // A JSON string is a TOML string too.
        let quoted = |text: &str| serde_json::Value::from(text);
        match self {
            Self::Git(url) => format!("{{ git = {} }}", quoted(url)),
            Self::Folder(path) => format!("{{ path = {} }}", quoted(&path.to_string_lossy())),
        }
    }

    /// A crate that `cargo package` made looks for its scenarios in the registry. They lie beside it.
    fn patch(&self) -> String {
        let name = concat!("scopecheck-scenarios-", env!("CARGO_PKG_VERSION"));
        match self {
            Self::Folder(path) if path.with_file_name(name).is_dir() => format!(
                "\n[patch.crates-io]\nscopecheck-scenarios = {}\n",
                Harness::Folder(&path.with_file_name(name)).dependency()
            ),
            _ => String::new(),
        }
    }
}
