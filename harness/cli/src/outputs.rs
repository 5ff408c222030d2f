//! The report files that a command writes.

use std::{
    fs,
    path::{self, Path, PathBuf},
    slice,
};

use scopecheck_harness::internal::{self, Column, Detail, Record, Status};

use crate::{
    Result,
    console::{self, Console},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Reports (`-` is stdout)")]
pub(crate) struct Outputs {
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    pub(crate) json: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the results as one self-contained web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the findings as Markdown, for a CI summary or a bug report
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Show every scenario and every failing check
    #[arg(long, short)]
    pub(crate) verbose: bool,
}

impl Outputs {
    /// Refuses now what would fail, or would overwrite one of `inputs`, after a long run.
    pub(crate) fn check<'a>(&self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Console> {
        let resolved = |path: &Path| path.canonicalize().or_else(|_| path::absolute(path));
        let mut taken: Vec<_> = inputs.into_iter().flat_map(resolved).collect();
        for path in self.paths().filter(|path| !is_stdout(path)) {
            check_writable(path)?;
            let resolved = resolved(path)?;
            if taken.contains(&resolved) && resolved != Path::new("/dev/null") {
                return Err(format!(
                    "{} is named twice; a report would overwrite it",
                    path.display()
                )
                .into());
            }
            taken.push(resolved);
        }
        match self.paths().filter(|path| is_stdout(path)).count() {
            0 => Ok(Console::Stdout),
            1 => Ok(Console::Stderr),
            _ => Err("only one report can go to stdout".into()),
        }
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.json, &self.junit, &self.html, &self.markdown]
            .into_iter()
            .flatten()
    }

    /// Ends the report on the console, and writes the files.
    pub(crate) fn finish(&self, console: Console, record: Record) -> Result<Status> {
        let column = Column::from(record);
        let written = self.write(slice::from_ref(&column));
        console.show(&self.conclusion(&column.record));
        written
    }

    pub(crate) fn conclusion(&self, record: &Record) -> String {
        let detail = if self.verbose {
            Detail::Verbose
        } else {
            Detail::Default
        };
        internal::conclusion(record, detail)
    }

    /// A line for each scenario or rule, if the report is verbose.
    pub(crate) fn overview(&self, record: &Record) -> String {
        if self.verbose {
            internal::overview(record)
        } else {
            String::new()
        }
    }

    /// Writes every file that it can. The page shows all of `columns`; the rest hold the last.
    pub(crate) fn write(&self, columns: &[Column]) -> Result<Status> {
        let record = &columns.last().ok_or("there is nothing to report")?.record;
        let attempts = [
            self.json
                .as_ref()
                .map(|path| save(path, &record.to_json()?)),
            self.junit
                .as_ref()
                .map(|path| save(path, &internal::junit(record)?)),
            self.html
                .as_ref()
                .map(|path| save(path, &internal::html(columns)?)),
            self.markdown
                .as_ref()
                .map(|path| save(path, &internal::markdown(record))),
        ];
        attempts.into_iter().flatten().collect::<Result<()>>()?;
        Ok(record.status().0)
    }
}

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}

fn save(path: &Path, text: &str) -> Result<()> {
    if is_stdout(path) {
        return console::print(text);
    }
    internal::write_atomically(path, text.as_bytes())
        .map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

/// Checks that a file can be written at `path`, and leaves nothing there.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(format!("cannot write {}: it is a folder", path.display()).into());
    }
    // A device or a pipe is written in place.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Ok(());
    }
    let file = path.canonicalize().or_else(|_| path::absolute(path))?;
    check_folder(file.parent().unwrap_or(&file))
        .map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

/// Checks that files can be made in `folder`, which need not exist yet.
pub(crate) fn check_folder(folder: &Path) -> Result<()> {
    let folder = path::absolute(folder)?;
    let nearest = folder
        .ancestors()
        .find(|path| path.exists())
        .unwrap_or(&folder);
    if !nearest.is_dir() {
        return Err(format!("{} is not a folder", nearest.display()).into());
    }
    match tempfile::tempfile_in(nearest) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!(
            "no file can be made in {}: {}",
            nearest.display(),
            error.kind()
        )
        .into()),
    }
}
