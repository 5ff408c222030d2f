//! Markdown, for a CI summary or a bug report.

use super::{
    escape::one_line,
    group::counted,
    record::Record,
    result::{CheckResult, Verdict},
    summary::{self, Row},
    terminal::plain_check,
};

/// Longer lists are cut, since GitHub drops a job summary of over 1 MiB.
const LISTED: usize = 60;

/// The text that `--markdown` writes.
pub fn markdown(record: &Record) -> String {
    let findings = record.findings();
    let (word, _, why) = summary::ending(record);
    let mut blocks = vec![
        format!("# scopecheck: {}", text(&record.title())),
        format!("**{word}**: {}", text(why)),
        list(&summary::figures(record, &findings)),
    ];
    let news = summary::news(record, &findings);
    blocks.extend((!news.is_empty()).then(|| "## Findings".to_owned()));
    for (number, finding) in (1..).zip(&news).take(LISTED) {
        blocks.push(format!("### {number}. {}", text(&finding.title)));
        blocks.push(format!("Harms {}.", finding.harms));
        blocks.extend(
            finding
                .by_design
                .map(|why| format!("By design: {}", text(why))),
        );
        blocks.push(fenced(&plain_check(finding.checks[0])));
        blocks.extend(summary::elsewhere(finding).map(|places| format!("Also {}.", text(&places))));
        if let Some((advice, lines)) = summary::acceptance(record, finding) {
            blocks.push(format!("Accept: {}.", text(advice)));
            blocks.extend((!lines.is_empty()).then(|| fenced(&lines.join("\n"))));
        }
    }
    let excused = findings.iter().filter_map(|finding| {
        let (excuse, why) = finding
            .checks
            .iter()
            .find_map(|check| record.excuse(check))?;
        Some(format!("{} ({}) {why}", finding.title, excuse.as_str()))
    });
    let more = news
        .iter()
        .skip(LISTED)
        .map(|finding| finding.title.clone());
    let [uncalled, _, notes, ..] = summary::asides(&record.report);
    let lists = [
        ("More findings", more.collect()),
        ("Known or by design", excused.collect()),
        ("Errors", summary::reasons(record, Verdict::Error)),
        (
            "Inconclusive",
            summary::reasons(record, Verdict::Inconclusive),
        ),
    ];

    let mut table =
        "## Families\n\n| Family | Result | Judged | Not judged |\n|---|---|---|---|".to_owned();
    for row in Row::all(&record.report.results, CheckResult::family) {
        let [judged, not_judged] =
            [row.judged(), row.not_judged()].map(|cell| text(&cell.unwrap_or_default()));
        let (name, (word, _)) = (text(row.name), row.outcome(record));
        table += &format!("\n| {name} | {word} | {judged} | {not_judged} |");
    }
    blocks.push(table);
    for (heading, items) in lists
        .into_iter()
        .chain(summary::changes(record))
        .chain([uncalled, notes])
    {
        blocks.extend((!items.is_empty()).then(|| format!("## {heading}\n\n{}", list(&items))));
    }
    blocks.join("\n\n") + "\n"
}

fn list(items: &[String]) -> String {
    let mut lines: Vec<_> = items.iter().take(LISTED).map(|item| text(item)).collect();
    lines.extend(
        (items.len() > LISTED).then(|| format!("and {}", counted(items.len() - LISTED, "other"))),
    );
    format!("- {}", lines.join("\n- "))
}

/// `outside` on one line, with nothing in it that makes markup, a link or a table's cell.
fn text(outside: &str) -> String {
    let mut escaped = String::new();
    for character in one_line(outside.trim()).chars() {
        let starts_a_block =
            escaped.bytes().all(|b| b.is_ascii_digit()) && "-+.)".contains(character);
        let starts_a_link = escaped.ends_with("www") && character == '.'
            || escaped.ends_with(':') && character == '/';
        match character {
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            _ if r"\`*_[]>#|~!$@".contains(character) || starts_a_block || starts_a_link => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// `lines` as code, in a fence that none of them can close.
fn fenced(lines: &str) -> String {
    let longest = lines.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}text\n{lines}\n{fence}")
}
