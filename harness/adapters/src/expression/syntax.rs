//! The syntax of a template: the parts of a string, and the tree of an expression.

use minijinja::machinery::{
    ast::{CallArg, Expr},
    parse_expr,
};

use super::language::cause;

/// Keeps the depth of an expression far from what would overflow the stack. Its strings add no depth.
const LONGEST_EXPRESSION: usize = 500;
/// The same with its strings, such as the scopes of a token.
const LONGEST_WITH_STRINGS: usize = 8000;

pub(crate) enum Part<'a> {
    Text(&'a str),
    Expression(&'a str),
}

/// Splits a string at its expressions. Each ends at the first `}}`.
pub(crate) fn parts(mut text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once("{{")
        && let Some((expression, after)) = rest.split_once("}}")
    {
        parts.extend((!before.is_empty()).then_some(Part::Text(before)));
        parts.push(Part::Expression(expression));
        text = after;
    }
    parts.extend((!text.is_empty()).then_some(Part::Text(text)));
    parts
}

/// Reads an expression. Unlike compiling, this works out none of it.
pub(crate) fn parse(expression: &str) -> Result<Expr<'_>, String> {
    if expression.len() > LONGEST_WITH_STRINGS {
        return Err(format!("it is longer than {LONGEST_WITH_STRINGS} bytes"));
    } else if length_outside_strings(expression) > LONGEST_EXPRESSION {
        return Err(format!(
            "it is longer than {LONGEST_EXPRESSION} bytes, its strings aside"
        ));
    }
    parse_expr(expression).map_err(|error| cause(&error))
}

fn length_outside_strings(expression: &str) -> usize {
    let (mut length, mut quote, mut bytes) = (0, None, expression.bytes());
    while let Some(byte) = bytes.next() {
        length += usize::from(quote.is_none());
        match (quote, byte) {
            (None, b'\'' | b'"') => quote = Some(byte),
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
    }
    length
}

/// `tree` and every expression inside it.
pub(crate) fn nodes<'t, 'a>(tree: &'t Expr<'a>) -> Vec<&'t Expr<'a>> {
    let call = |first: Option<&'t Expr<'a>>, args: &'t [CallArg<'a>]| {
        first.into_iter().chain(args.iter().map(argument)).collect()
    };
    let children: Vec<&Expr> = match tree {
        Expr::Var(_) | Expr::Const(_) => Vec::new(),
        Expr::Slice(it) => {
            let bounds = [&it.start, &it.stop, &it.step].into_iter().flatten();
            bounds.chain([&it.expr]).collect()
        }
        Expr::UnaryOp(it) => vec![&it.expr],
        Expr::BinOp(it) => vec![&it.left, &it.right],
        Expr::Compare(it) => it.ops.iter().map(|op| &op.expr).chain([&it.expr]).collect(),
        Expr::IfExpr(it) => it
            .false_expr
            .iter()
            .chain([&it.true_expr, &it.test_expr])
            .collect(),
        Expr::Filter(it) => call(it.expr.as_ref(), &it.args),
        Expr::Test(it) => call(Some(&it.expr), &it.args),
        Expr::Call(it) => call(Some(&it.expr), &it.args),
        Expr::GetAttr(it) => vec![&it.expr],
        Expr::GetItem(it) => vec![&it.expr, &it.subscript_expr],
        Expr::List(it) => it.items.iter().collect(),
        Expr::Map(it) => it.keys.iter().chain(&it.values).collect(),
    };
    children.into_iter().flat_map(nodes).chain([tree]).collect()
}

pub(crate) fn argument<'t, 'a>(argument: &'t CallArg<'a>) -> &'t Expr<'a> {
    let (CallArg::Pos(it)
    | CallArg::Kwarg(_, it)
    | CallArg::PosSplat(it)
    | CallArg::KwargSplat(it)) = argument;
    it
}

/// The text of `node`, if it is a string in quotes.
pub(crate) fn literal<'t>(node: &'t Expr) -> Option<&'t str> {
    match node {
        Expr::Const(it) => it.value.as_str(),
        _ => None,
    }
}

/// The names that the expressions in `text` use.
pub(crate) fn names_in(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for part in parts(text) {
        if let Part::Expression(expression) = part
            && let Ok(tree) = parse(expression)
        {
            names.extend(nodes(&tree).into_iter().filter_map(|node| match node {
                Expr::Var(it) => Some(it.id),
                _ => None,
            }));
        }
    }
    names
}
