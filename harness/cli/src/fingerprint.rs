//! Digests of what makes a subject what it is, which come out the same on another machine.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    io::{BufRead, BufReader},
    os::unix::fs::MetadataExt,
    path::Path,
};

use sha1::{Digest, Sha1};
use walkdir::{DirEntry, WalkDir};

/// Part of a folder that is larger than this is read only if the recipe names it. Otherwise the
/// names and sizes of its files stand for it.
const LARGEST_UNNAMED: u64 = 64 << 20;

/// Names that differ between two copies of one program, or that running it leaves behind.
const INCIDENTAL: &[&str] = &[
    ".git",
    ".hg",
    ".svn",
    "__pycache__",
    "*.log",
    "*.pth",
    "__editable__*",
    "pyvenv.cfg",
    "RECORD",
    "direct_url.json",
    "scopecheck-findings",
];

/// Text near the start of each kind of file that scopecheck writes.
const OUR_FILES: &[&str] = &[
    "\"format\": 1,\n  \"subject\"",
    "<testsuites name=\"scopecheck: ",
    "<title>scopecheck: ",
    "# scopecheck: ",
    "# A scopecheck baseline.",
];

/// Each digest, under the name that a refusal to join two reports gives it.
pub(crate) struct Fingerprint(pub(crate) BTreeMap<String, String>);

impl Fingerprint {
    pub(crate) fn new() -> Self {
        let build = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SOURCE_DIGEST"));
        Self([("scopecheck".to_owned(), build.to_owned())].into())
    }

    /// Keeps the first `bytes` of a digest.
    fn add(&mut self, name: String, digest: Sha1, bytes: usize) {
        let digest = digest.finalize();
        let hex = digest[..bytes].iter().map(|byte| format!("{byte:02x}"));
        self.0.insert(name, hex.collect());
    }

    /// The value may be a secret. Two bytes show a change, and are too few to confirm a guess.
    pub(crate) fn variable(&mut self, name: &str, value: &str) {
        self.add(format!("variable {name}"), Sha1::new_with_prefix(value), 2);
    }

    /// A command's words, with the contents of its script or, if it has none, of its program.
    pub(crate) fn command(&mut self, words: &[String]) {
        let here = env::current_dir().unwrap_or_default();
        let is_file = |at: &usize| Path::new(&words[*at]).is_file();
        let script = (1..words.len()).chain([0]).find(is_file);
        let mut digest = Sha1::new();
        for (at, word) in words.iter().map(Path::new).enumerate() {
            // An interpreter and its script are in other folders on another machine.
            let word = match word.file_name().filter(|_| at == 0 || script == Some(at)) {
                Some(name) => Path::new(name),
                None => word.strip_prefix(&here).unwrap_or(word),
            };
            digest.update(format!("{}\0", word.display()));
        }
        self.add("command".to_owned(), digest, 8);
        if let Some(script) = script {
            let mut digest = Sha1::new();
            add_contents(&mut digest, Path::new(&words[script]));
            self.add("the command's file".to_owned(), digest, 8);
        }
    }

    /// A recipe's `text`, and each of the `folders` that it uses: its name there, its path, and
    /// whether it holds a package. Beside a package, only what the recipe names counts.
    pub(crate) fn recipe(&mut self, text: &str, folders: &[(&str, &Path, bool)]) {
        let digest = Sha1::new_with_prefix(text.replace("\r\n", "\n"));
        self.add("recipe".to_owned(), digest, 8);
        let is_named = |part: &str| text.contains(&format!("/{part}"));
        for &(name, folder, has_package) in folders {
            let counts = |part: &str| {
                !has_package || is_named(part) && !["lib", "node_modules"].contains(&part)
            };
            let mut parts = BTreeMap::<_, Vec<_>>::new();
            for (file, size) in files_in(folder, counts) {
                let inside = file.path().strip_prefix(folder).map(Path::to_owned);
                let inside = inside.unwrap_or_default();
                let part = inside.iter().next().unwrap_or_default().display();
                parts
                    .entry(part.to_string())
                    .or_default()
                    .push((inside, size));
            }
            for (part, files) in parts {
                let total: u64 = files.iter().map(|(_, size)| size).sum();
                let is_read = total <= LARGEST_UNNAMED || is_named(&part);
                let mut digest = Sha1::new();
                for (inside, size) in files {
                    digest.update(format!("{}\0{size}\0", inside.display()));
                    if is_read {
                        add_contents(&mut digest, &folder.join(inside));
                    }
                }
                self.add(format!("{name}/{part}"), digest, 8);
            }
        }
    }
}

/// The files that make up the program in `folder`, in a fixed order and with their sizes.
/// `counts` chooses among the folder's own entries.
fn files_in(folder: &Path, counts: impl Fn(&str) -> bool) -> impl Iterator<Item = (DirEntry, u64)> {
    let incidental = Vec::from_iter(INCIDENTAL.iter().map(|it| wildmatch::WildMatch::new(it)));
    let belongs = move |entry: &DirEntry| {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
        // A virtual environment's scripts hold its own path. uv marks the whole of one as a cache.
        let is_scripts = name == "bin" && path.with_file_name("pyvenv.cfg").exists();
        let is_cache = entry.file_type().is_dir()
            && path.join("CACHEDIR.TAG").exists()
            && !path.join("pyvenv.cfg").exists();
        let is_left_out = entry.depth() == 1 && !counts(&name);
        entry.depth() == 0
            || !(is_left_out
                || is_scripts
                || is_cache
                || incidental.iter().any(|it| it.matches(&name)))
    };
    let inode = |file: &fs::Metadata| (file.dev(), file.ino());
    let consoles =
        ["/dev/stdout", "/dev/stderr"].map(|it| fs::metadata(it).ok().as_ref().map(inode));
    let walk = WalkDir::new(folder)
        .follow_links(true)
        .same_file_system(true);
    let entries = walk.sort_by_file_name().into_iter().filter_entry(belongs);
    entries.flatten().filter_map(move |entry| {
        let file = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        let is_output = consoles.contains(&Some(inode(&file))) || is_ours(entry.path());
        (!is_output).then_some((entry, file.len()))
    })
}

/// Whether it is a report or a baseline, which are often written beside what they are about.
fn is_ours(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    let start = || {
        let mut file = BufReader::with_capacity(512, File::open(path).ok()?);
        Some(String::from_utf8_lossy(file.fill_buf().ok()?).into_owned())
    };
    ["json", "xml", "html", "md", "toml"]
        .iter()
        .any(|it| ending == *it)
        && start().is_some_and(|start| OUR_FILES.iter().any(|sign| start.contains(sign)))
}

/// A file that cannot be read adds nothing: the subject cannot read it either.
fn add_contents(digest: &mut Sha1, path: &Path) {
    let Ok(file) = File::open(path) else { return };
    let mut file = BufReader::with_capacity(1 << 16, file);
    while let Ok(chunk @ [_, ..]) = file.fill_buf() {
        digest.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
}
