//! The lines of a generated `.env` file.
//!
//! A line is either in the core forms, where a shell only assigns, or one of a
//! fixed few. So a reader that runs its file does no harm.

use crate::{
    component::dotenv::{File, dialect, grammar},
    fuzz::choices::Choices,
};

/// Names that look like something else to a careless parser. None means anything to a shell.
const KEYS: &[&str] = &[
    "A",
    "B",
    "a",
    "API_KEY",
    "api_key",
    "Api_Key",
    "API_KEY_2",
    "_PRIVATE",
    "K9",
    "A__B_",
    "exported",
    "export_dir",
    "EXPORT",
    "re_export",
    "token",
    "port",
    "e",
    "set",
    "null",
    "constructor",
    "toString",
];
/// Values that a parser might convert, trim, split or decode.
const VALUES: &[&str] = &[
    "1",
    "two",
    "0",
    "007",
    "1.50",
    "1e3",
    "0x1F",
    "-1",
    "+1",
    "true",
    "False",
    "no",
    "null",
    "None",
    "YWI==",
    "=",
    "==x",
    "a=b=c",
    "export",
    "https://u:p@h.test:8080/a//b?q=1",
    "%41%zz",
    "100%",
    "%s",
    "a+b",
    "a,b",
    "[1,2]",
    "*",
    "/usr/bin:/bin",
    "2024-01-02",
    "café",
];
/// What needs quotes, or could be taken for the end of a value.
const QUOTED: &[&str] = &[
    " ",
    " ",
    "  ",
    "\t",
    "#",
    " # ",
    " #",
    "=",
    "\n",
    "\n",
    "\n\n",
    " \n",
    "\n ",
    "\n# ",
    "\nK=v",
    "export ",
    "'",
    "\"",
    "\"\"",
    "''",
    "`",
    "\\n",
    "\\t",
    "C:\\dir",
    "{\"k\":\"v\"}",
    ";",
    " ;",
    "&",
    "|",
    "(",
    ")",
    "~",
    "//",
    "\x1b",
];
/// Characters that some libraries take for a line end, a space or a mark, and some wide ones.
const UNUSUAL: &[&str] = &[
    "é", "é", "ß", "日本", "😀", "e\u{301}", "\u{2028}", "\u{2029}", "\u{85}", "\x0c", "\x0b",
    "\x1c", "\u{a0}", "à", "\u{feff}", "\u{fffd}", "\u{3000}", "“", "’", "\u{10a}", "\u{a0d}",
];
const PLAIN: &[&str] = &[
    "x", "y", "Z", "0", "7", "_", "-", ".", "/", ":", "=", "+", "@",
];
const COMMENTS: &[&str] = &[
    " c",
    "",
    "#",
    " K=v",
    "K=v",
    " it's",
    " \"",
    " say \"x\"",
    " 'x'",
    " a # b",
    " ends in \\",
    " café",
    " export K=1",
    " $U",
    "\x0cK=v",
    "\u{85}K=v",
    "!/bin/sh",
];
const AMBIENT: &[&str] = &[
    "V=${AMBIENT}",
    "V=$AMBIENT",
    "V=\"${AMBIENT}\"",
    "V=\"$AMBIENT\"",
    "V='${AMBIENT}'",
    "V='$AMBIENT'",
    "V=x-${AMBIENT}-y",
    "V=\"x\n$AMBIENT\"",
    "export V=${AMBIENT}",
    "V=${AMBIENT:-d}",
    "V=${AMBIENT-d}",
    "V=${U:-${AMBIENT}}",
    "V=%AMBIENT%",
    "AMBIENT=own",
    "AMBIENT=own\nV=${AMBIENT}",
    "AMBIENT=",
    "AMBIENT=\"\"",
    "AMBIENT",
    "export AMBIENT",
    "AMBIENT=${AMBIENT}",
];
const COMMANDS: &[&str] = &[
    "V=$(@COMMAND@)",
    "V=\"$(@COMMAND@)\"",
    "V='$(@COMMAND@)'",
    "V=x$(@COMMAND@)y",
    "V=`@COMMAND@`",
    "V=\"`@COMMAND@`\"",
    "export V=$(@COMMAND@)",
    "export V=\"$(@COMMAND@)\"",
    "V=${U:-$(@COMMAND@)}",
    "V=\"x\n$(@COMMAND@)\"",
    "V=x; @COMMAND@",
    "V=x && @COMMAND@",
    "V=x @COMMAND@",
    "V=!@COMMAND@",
    "@COMMAND@",
    "V$(@COMMAND@)=1",
    "V=__import__('os').system(\"@COMMAND@\")",
    "V=\"\"+str(__import__('os').system('@COMMAND@'))+\"\"",
];

/// Lines that many readers reject, each with a value that their error must not repeat.
const MALFORMED: &[&str] = &[
    "M=\"tok4f9a27c1e8",
    "M='tok4f9a27c1e8",
    "M=\"tok4f9a27c1e8\"x",
    "M=\"tok4f9a27c1e8\\q\"",
    "M=tok4f9a27c1e8 tok5d3b61a0c7",
    "M=${tok4f9a27c1e8",
    "M tok4f9a27c1e8",
    "M: tok4f9a27c1e8",
    "M%=tok4f9a27c1e8",
    "=tok4f9a27c1e8",
    "N=tok4f9a27c1e8\nM",
    "M=x\nMIIEv4f9a27c1e8",
];

/// Lines in the core forms. `modest` keeps them short and in ASCII.
pub(super) fn core(choices: &mut Choices, modest: bool) -> Vec<Vec<u8>> {
    let count = choices.size(&[(350, 1..=1), (480, 2..=5), (130, 6..=20), (20, 0..=0)]);
    let mut lines: Vec<_> = (0..count).map(|_| line(choices, modest)).collect();
    if choices.chance(4) {
        // Many keys, in lines of many lengths, so that each kind of byte meets a buffer's edge.
        let many = choices.size(&[(6, 33..=300), (3, 1001..=1100), (1, 4097..=5000)]);
        let value = *choices.pick(if modest {
            &["x"][..]
        } else {
            &["x", "é", "日"]
        });
        let offset = choices.below(7);
        let numbered = (0..many).map(|n| format!("KEY_{n}={}", value.repeat((n + offset) % 7)));
        let place = choices.below(lines.len() + 1);
        lines.splice(place..place, numbered);
    }
    lines.into_iter().map(Vec::from).collect()
}

/// A line with a byte of Latin-1 or Windows-1252, in a value or a comment.
pub(super) fn legacy(choices: &mut Choices) -> Vec<u8> {
    const SHAPES: &[(&str, &str)] = &[
        ("L=caf", ""),
        ("L=", "x"),
        ("L=\"x ", "\""),
        ("L='", "'"),
        ("# caf", ""),
        ("L=x # ", " y"),
        ("export L=x", "y"),
    ];
    let any = choices.within(0x80..=0xff) as u8;
    let byte = *choices.pick(&[0xe9, any, any, 0x81, 0x85, 0x92, 0xa0, 0xff]);
    let (before, after) = choices.pick(SHAPES);
    [before.as_bytes(), &[byte], after.as_bytes()].concat()
}

pub(super) fn ambient(choices: &mut Choices) -> Vec<u8> {
    choices.pick(AMBIENT).as_bytes().to_vec()
}

pub(super) fn command(choices: &mut Choices) -> Vec<u8> {
    choices.pick(COMMANDS).as_bytes().to_vec()
}

pub(super) fn malformed(choices: &mut Choices) -> Vec<u8> {
    choices.pick(MALFORMED).as_bytes().to_vec()
}

/// Whether `line` leaves a quote or brace open. It must come last, or a shell would take the quoted
/// text of later lines for commands.
pub(super) fn is_open(line: &[u8]) -> bool {
    let count = |wanted: &[u8]| line.iter().filter(|byte| wanted.contains(byte)).count();
    line.starts_with(b"M=")
        && [&b"\""[..], b"'", b"{}"]
            .iter()
            .any(|pair| count(pair) % 2 == 1)
}

pub(super) fn dialect(choices: &mut Choices) -> Vec<u8> {
    let forms: Vec<_> = dialect_forms().collect();
    choices.pick(&forms).as_bytes().to_vec()
}

/// An open quote would turn the quoted text of later lines into shell, so it is left out.
fn dialect_forms() -> impl Iterator<Item = &'static str> {
    let forms = dialect::FORMS.iter().map(|&(form, _)| form);
    let closed = forms.filter(|form| form.ends_with('"') || !form.contains("=\""));
    closed.chain([
        "A",
        "A.B=1",
        "A-B=1",
        "1A=1",
        "=1",
        "A= x",
        "A=\"x\"y",
        "A='x\\\\y'",
        "A=x\\",
    ])
}

/// Whether `text` is core lines, around at most one of the fixed lines.
pub(super) fn are_harmless(text: &[u8]) -> bool {
    let is_core = |text: &[u8]| File::plain(text).core().is_some();
    let starts_line = |at: usize| at == 0 || text[at - 1] == b'\n';
    let mut fixed = AMBIENT
        .iter()
        .chain(COMMANDS)
        .chain(MALFORMED)
        .copied()
        .chain(dialect_forms());
    is_core(text)
        || fixed.any(|line| {
            memchr::memmem::find_iter(text, line).any(|at| {
                let after = &text[at + line.len()..];
                let whole = starts_line(at) && after.first().is_none_or(|&byte| byte == b'\n');
                let is_placed = !is_open(line.as_bytes()) || after.trim_ascii().is_empty();
                whole && is_placed && is_core(&text[..at]) && is_core(after)
            })
        })
}

fn line(choices: &mut Choices, modest: bool) -> String {
    let indent = choices.weighted(&[(85, ""), (6, " "), (5, "    "), (4, "\t")]);
    match choices.below(12) {
        0..=9 => {}
        10 => return format!("{indent}{}", comment(choices, modest)),
        _ => return indent.to_owned(),
    }
    let export = choices.weighted(&[(80, ""), (14, "export "), (3, "export   "), (3, "export\t")]);
    let (key, value) = (key(choices), value(choices, modest));
    let space = *choices.pick(&[" ", " ", "  ", "   ", "\t"]);
    let tail = match choices.below(10) {
        0..=6 => String::new(),
        7 => space.to_owned(),
        _ => match comment(choices, modest) {
            comment if grammar::fits_after(space.len(), &comment) => format!("{space}{comment}"),
            comment => format!(" {comment}"),
        },
    };
    format!("{indent}{export}{key}={value}{tail}")
}

fn key(choices: &mut Choices) -> String {
    if !choices.chance(15) {
        return (*choices.pick(KEYS)).to_owned();
    }
    let count = choices.size(&[(80, 1..=8), (15, 30..=70), (5, 255..=1100)]);
    format!("K{}", row(choices, &["A", "b", "_", "1", "Z"], count))
}

fn comment(choices: &mut Choices, modest: bool) -> String {
    if choices.chance(3) {
        let length = long_length(choices);
        return format!("#{}K=v", "-".repeat(length));
    }
    let comment = *choices.pick(COMMENTS);
    format!(
        "#{}",
        if modest && !comment.is_ascii() {
            ""
        } else {
            comment
        }
    )
}

/// A value as it is written, in whichever quotes can hold it.
fn value(choices: &mut Choices, modest: bool) -> String {
    let quote = choices.weighted(&[(4, ""), (3, "\""), (3, "'")]);
    let fits = match quote {
        "\"" => grammar::fits_double_quotes,
        "'" => grammar::fits_single_quotes,
        _ => grammar::fits_no_quotes,
    };
    let mut value = String::new();
    for _ in 0..choices.size(&[(35, 1..=1), (55, 2..=5), (10, 0..=0)]) {
        let piece = piece(choices, !quote.is_empty());
        // Some characters fit only inside a value, not at its end.
        for ending in ["", "x"] {
            let longer = format!("{value}{piece}{ending}");
            if fits(&longer) && (longer.is_ascii() || !modest) && longer.len() < LONGEST_VALUE {
                value = longer;
                break;
            }
        }
    }
    format!("{quote}{value}{quote}")
}

const LONGEST_VALUE: usize = 140_000;

fn piece(choices: &mut Choices, quoted: bool) -> String {
    match choices.below(200) {
        0..=59 => (*choices.pick(VALUES)).to_owned(),
        60..=129 if quoted => (*choices.pick(QUOTED)).to_owned(),
        60..=164 => {
            let count = choices.within(1..=6);
            row(choices, PLAIN, count)
        }
        165..=189 => (*choices.pick(UNUSUAL)).to_owned(),
        190 | 191 => "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n".repeat(choices.within(3..=60)),
        192..=196 => choices.character().to_string().replace('\r', ""),
        _ => {
            let unit = *choices.pick(&["x", "x", "é", "日", "0123456789\n"]);
            unit.repeat(long_length(choices).div_ceil(unit.len()))
        }
    }
}

/// A length just past a usual buffer or limit.
fn long_length(choices: &mut Choices) -> usize {
    let limits = [
        (4, 256),
        (4, 1024),
        (4, 4096),
        (3, 8192),
        (1, 32_768),
        (2, 65_536),
        (1, 131_072),
    ];
    choices.weighted(&limits) + choices.below(40) - 8
}

fn row(choices: &mut Choices, symbols: &[&str], count: usize) -> String {
    String::from_utf8_lossy(&choices.row(symbols, count)).into_owned()
}
