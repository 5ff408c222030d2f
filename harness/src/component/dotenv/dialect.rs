//! Forms on which sound parsers differ. No answer to them is wrong, so they are only described.

use super::{File, Readers};
use crate::{
    adapter::{DotenvReader, Result},
    component::literal::show,
};

/// Lines that give `A` a value, each with the value as it is written.
///
/// All are harmless to a reader that runs them in a shell.
pub(crate) const FORMS: &[(&str, &str)] = &[
    ("A = 1", "1"),
    ("A=x y", "x y"),
    ("A=x#y", "x#y"),
    ("A=#fff", "#fff"),
    (r#"A="x\ny""#, r"x\ny"),
    (r#"A="x\ty""#, r"x\ty"),
    (r#"A="x\"y""#, r#"x\"y"#),
    (r#"A="x\\y""#, r"x\\y"),
    (r"A=C:\dir\new", r"C:\dir\new"),
    (r#"A={"k":"v"}"#, r#"{"k":"v"}"#),
    ("A=x://h/?p=1&q=2", "x://h/?p=1&q=2"),
    ("B=1\nA=${B}", "${B}"),
    ("B=1\nA=$B", "$B"),
    ("B=1\nA='${B}'", "${B}"),
    ("A=${U:-d}", "${U:-d}"),
    ("A=pa$word", "pa$word"),
    ("A=\"l1\r\nl2\"", "l1\r\nl2"),
    ("A=1\rB=2", "1\rB=2"),
    ("A=x\0y", "x\0y"),
    ("A=\"x", "\"x"),
    ("A: 1", "1"),
];

/// One note for each dialect among the readers.
pub(super) fn describe(reader: &dyn DotenvReader, readers: &mut Readers) -> Result<Vec<String>> {
    let mut dialects: Vec<(String, Vec<String>)> = Vec::new();
    for member in readers.all.clone().into_iter().filter(|r| r.control_held) {
        let dialect = dialect(reader, member.name.as_deref(), readers)?;
        let name = member.name.unwrap_or_else(|| "the reader".to_owned());
        match dialects.iter_mut().find(|(known, _)| *known == dialect) {
            Some((_, names)) => names.push(name),
            None => dialects.push((dialect, vec![name])),
        }
    }
    let note = |(dialect, names): (String, Vec<String>)| {
        format!(".env dialect of {}: {dialect}", names.join(", "))
    };
    Ok(dialects.into_iter().map(note).collect())
}

fn dialect(reader: &dyn DotenvReader, name: Option<&str>, readers: &mut Readers) -> Result<String> {
    let (mut changed, mut skipped, mut rejected) = (Vec::new(), Vec::new(), Vec::new());
    for &(form, written) in FORMS {
        let reading = readers.read(reader, name, &File::plain(format!("{form}\n")))?;
        let form = show(form.as_bytes());
        match reading.values().map(|values| values.get("A")) {
            Some(Some(value)) if value == written => {}
            Some(Some(value)) => changed.push(format!("{form} as {}", show(value.as_bytes()))),
            Some(None) => skipped.push(form),
            None => rejected.push(form),
        }
    }
    let mut clauses = vec!["takes values as written".to_owned()];
    for (verb, forms) in [
        ("reads", changed),
        ("skips", skipped),
        ("rejects", rejected),
    ] {
        if !forms.is_empty() {
            clauses.push(format!("{verb} {}", forms.join(", ")));
        }
    }
    Ok(clauses.join("; ").replacen("; ", ", but ", 1))
}
