//! Misspellings, each beside the spelling that is accepted.

use crate::subject::about;

/// A line of a recipe, in which `«wrong|right»` is a choice, and what is said of the wrong one.
const CASES: &[(&str, &str)] = &[
    (
        r#"door.acp.mode = "{{1 if begin.«auto_aprove|auto_approve»}}""#,
        "did you mean `auto_approve`?",
    ),
    (
        r#"door.acp.mode = "{{begin.conversation.«usr|user»}}""#,
        "field of `begin.conversation`",
    ),
    (
        r#"door.acp.mode = "{{begin.servers[0].«nmae|name»}}""#,
        "did you mean `name`?",
    ),
    (
        r#"door.acp.mode = "{{begin.kind != '«caht|chat»'}}""#,
        "did you mean `chat`?",
    ),
    (
        r#"door.acp.mode = "{{«reply|user»}}""#,
        "`reply` has no value in this part",
    ),
    (
        r#"door.acp.mode = "{{'«confind|confined»' in begin.restrictions + []}}""#,
        "`confined`?",
    ),
    (
        r#"env.A = "{{1 if profile.terminal.«bakend|backend»}}""#,
        "did you mean `backend`?",
    ),
    (
        r#"env.A = "{{profile['terminal']['«imgae|image»']}}""#,
        "did you mean `image`?",
    ),
    (
        r#"env.A = "{{profiles[1].«kye|key»}}""#,
        "did you mean `key`?",
    ),
    (
        r#"env.A = "{{profiles | map(attribute='«nmae|name»') | list}}""#,
        "did you mean `name`?",
    ),
    (
        r#"env.A = "{{profiles | selectattr('«is_lanch|is_launch»') | list}}""#,
        "`is_launch`?",
    ),
    (
        r#"env.A = "{{managed.«bakend|backend»}}""#,
        "did you mean `backend`?",
    ),
    (
        r#"env.A = "{{«home|launch».PATH}}""#,
        "`home` has no fields",
    ),
    (
        r#"env.A = "{{«chat|home»}}""#,
        "`chat` has no value in this part",
    ),
    (r#"env."{{«prot|port»}}" = "1""#, "did you mean `port`?"),
    (
        r#"env.A = "{{'«dokcer|docker»' == profile.terminal.backend}}""#,
        "did you mean `docker`?",
    ),
    (
        r#"env.A = "{{mode not in ['single', '«multiplex|multiplexed»']}}""#,
        "`multiplexed`?",
    ),
    (
        r#"env.A = "{{'«readonly|read-only»' not in profile.restrictions}}""#,
        "`read-only`?",
    ),
    (
        r#"env.A = "{{profile.unattended == '«allow|approve»'}}""#,
        "use one of",
    ),
    (
        r#"env.A = "{{home | «qoute|quote»}}""#,
        "did you mean `quote`?",
    ),
    (
        r#"env.A = "{{ports | map('«strng|string»') | list}}""#,
        "did you mean `string`?",
    ),
    (
        r#"env.A = "{{managed is «maping|mapping»}}""#,
        "did you mean `mapping`?",
    ),
    (
        r#"env.A = "{{ports | select('«od|odd»') | list}}""#,
        "unknown test `od`",
    ),
    (
        r#"env.A = "{{home | find('«(|(a)»')}}""#,
        "cannot read the pattern",
    ),
    (
        r#"env.A = "{{launch.A«.lower()| | lower»}}""#,
        "only `range` and `dict` can be called",
    ),
    (
        r#"files = [{ path = "a", text = "{{secret.value}}", each = "«profile|secret»" }]"#,
        "only with",
    ),
    (
        r#"files = [{ path = "a", text = "", when = "«profile.is_launch|{{profile.is_launch}}»" }]"#,
        "always hold",
    ),
    (
        r#"results.refused = "«refused|{{'refused' in reply}}»""#,
        "always hold",
    ),
    (
        r#"results.failed = "«{{result.code}} != 0|{{result.code != 0}}»""#,
        "always hold",
    ),
    (
        r#"results.failed = "{{result.error}}« |{{result.code}}»""#,
        "always hold",
    ),
    (
        r#"results.output = "«result.stdout|{{result.stdout}}»""#,
        "plain text",
    ),
    (
        r#"model.answers = [{ when = "«true|{{true}}»", say = "a" }]"#,
        "always hold",
    ),
    (
        r#"tools.wait = { tool = "a", «until|args.until» = "done" }"#,
        "always hold",
    ),
    (
        r#"tools.job.make = [{ tool = "a", when = "«{id}|{{id}}»" }]"#,
        "always hold",
    ),
    (
        r#"tools.job.make = { tool = "a", keep.id = "«{result.id}|fixed»" }"#,
        "plain text",
    ),
    (
        r#"tools.send = { tool = "a", keep.first = "{{reply}}", output = "{{«frist|first».a}}" }"#,
        "`first`?",
    ),
    (
        r#"tools.send = { door = "acp", request.«parms|params» = 1 }"#,
        "did you mean `params`?",
    ),
    (
        r#"activities.chat.tool_sinks = ["«progres|progress»"]"#,
        "did you mean `progress`?",
    ),
    (
        r#"activities.chat.sinks = ["«finl|final»"]"#,
        "did you mean `final`?",
    ),
    (
        r#"door.http = { url = "", events = [{ sink = "«delta|deltas»" }] }"#,
        "did you mean `deltas`?",
    ),
    (
        r#"door.http = { url = "", events = [{ when = "«event.a|{{event.a}}»" }] }"#,
        "always hold",
    ),
    (
        r#"door.http = { url = "", events = [{ text = "«event.a|{{event.a}}»" }] }"#,
        "plain text",
    ),
    (
        r#"door.http = { url = "", cancel.method = "«PSOT|POST»" }"#,
        "did you mean `POST`?",
    ),
    (
        r#"door.http = { url = "", answer.body = "{{choice == '«allow|once»'}}" }"#,
        "value of `choice`",
    ),
    (
        r#"declares.backends = ["«dokcer|docker»"]"#,
        "did you mean `docker`?",
    ),
    (
        r#"declares.encodings = ["«base46|base64»"]"#,
        "did you mean `base64`?",
    ),
    (
        r#"declares.script_paths = ["«cron_script|cron-script»"]"#,
        "did you mean `cron-script`?",
    ),
    (
        r#"declares.reveals.«haed|head» = 4"#,
        "did you mean `head`?",
    ),
    (
        r#"declares.readers.«sesion|session» = []"#,
        "did you mean `session`?",
    ),
    (
        r#"declares.activities.chat.«max_opn|max_open» = 2"#,
        "did you mean `max_open`?",
    ),
    (
        r#"declares.outputs = [{ kind = "chat", source = "«anser|answer»", sinks = [] }]"#,
        "`answer`?",
    ),
    (r#"extension = "«hremes|hermes»""#, "did you mean `hermes`?"),
    (
        r#"before."1".results.refused = "«no|{{'no' in reply}}»""#,
        "always hold",
    ),
    (
        r#"before."1".env.A = "{{model.«uri|url»}}""#,
        "did you mean `url`?",
    ),
];

#[test]
fn a_misspelling_is_refused_at_its_line() {
    for (line, complaint) in CASES {
        let (start, rest) = line.split_once('«').unwrap();
        let (choice, end) = rest.split_once('»').unwrap();
        let (wrong, right) = choice.split_once('|').unwrap();
        let read = |word| {
            let head = "format = 1\nname = 'a'\ncommand = ['a']\ndoor.acp.no_servers = true";
            about("r", &format!("{head}\n{start}{word}{end}"))
        };
        assert_eq!(read(right).err(), None, "{line}");
        let said = read(wrong).expect_err(line);
        assert!(
            said.starts_with("r.toml:5:") && said.contains(complaint),
            "{line}: {said}"
        );
    }
}
