//! Bounds a template's value, and the work of an expression.
//!
//! MiniJinja can count instructions, but one instruction can take any time and memory, as in
//! `[1] * 10000000000`. So an expression that could blow up is worked out in a forked process, which
//! the kernel holds to the limits.

#![allow(unsafe_code, reason = "std has no fork")]

use std::{
    fs,
    io::{self, Read, Write},
    panic::{AssertUnwindSafe, catch_unwind},
};

use minijinja::machinery::ast::{BinOpKind, Expr};
use rustix::process::{
    DumpableBehavior, Pid, Resource, Rlimit, WaitOptions, set_dumpable_behavior, setrlimit, waitpid,
};
use serde_json::Value;

use super::syntax::nodes;

const VALUE_MIB: usize = 16;
const MEMORY_MIB: u64 = 128;
const PROCESSOR_SECONDS: u64 = 1;

/// An expression's value, which is `None` if it is undefined, or else why it has none.
pub(super) type Evaluated = Result<Option<Value>, String>;

/// How much of its limit one template's value has used, in bytes.
#[derive(Default)]
pub(super) struct Size(usize);

impl Size {
    pub(super) fn add(&mut self, value: &Value) -> Result<(), String> {
        self.0 += size_of::<Value>() + value.as_str().map_or(0, str::len);
        if self.0 > VALUE_MIB << 20 {
            return Err(format!(
                "the value is larger than the limit of {VALUE_MIB} MiB"
            ));
        }
        for (key, field) in value.as_object().into_iter().flatten() {
            self.0 += key.len();
            self.add(field)?;
        }
        (value.as_array().into_iter().flatten()).try_for_each(|item| self.add(item))
    }
}

/// Calls `evaluate`, which works out `tree`, within the limits.
pub(super) fn bounded(tree: &Expr, evaluate: impl FnOnce() -> Evaluated) -> Evaluated {
    match is_cheap(tree) {
        true => evaluate(),
        false => in_child(evaluate).map_err(|error| error.to_string())?,
    }
}

/// Whether all that `tree` can do is to copy or search its inputs a few times.
fn is_cheap(tree: &Expr) -> bool {
    const MOST_COPIES: usize = 4;
    let copies = |node: &Expr| match node {
        Expr::Call(_) => None,
        Expr::BinOp(it) => match it.op {
            BinOpKind::Mul => None,
            BinOpKind::Add | BinOpKind::Concat => Some(1),
            _ => Some(0),
        },
        Expr::Filter(it) => match (it.name, it.args.len()) {
            ("before" | "default" | "find" | "length" | "time", _) => Some(0),
            ("jwt", _)
            | ("join" | "json" | "lower" | "quote" | "select" | "string" | "upper", 0) => Some(1),
            _ => None,
        },
        Expr::List(it) => Some(
            it.items
                .iter()
                .filter(|it| !matches!(it, Expr::Const(_)))
                .count(),
        ),
        Expr::Map(it) => Some(it.keys.len()),
        _ => Some(0),
    };
    let total: Option<usize> = nodes(tree).into_iter().map(copies).sum();
    total.is_some_and(|total| total <= MOST_COPIES)
}

fn in_child(evaluate: impl FnOnce() -> Evaluated) -> io::Result<Evaluated> {
    let (mut reader, mut writer) = io::pipe()?;
    // SAFETY: the child takes no lock but the allocator's, which the C library frees at a fork.
    // It ends here, and runs no destructor of the parent's.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => {
            let _ = catch_unwind(AssertUnwindSafe(|| {
                set_limits()?;
                let evaluated = evaluate().and_then(|value| {
                    value.iter().try_for_each(|it| Size::default().add(it))?;
                    Ok(Vec::from_iter(value))
                });
                writer.write_all(&serde_json::to_vec(&evaluated)?)
            }));
            // SAFETY: a plain system call.
            unsafe { libc::_exit(0) }
        }
        child => Pid::from_raw(child),
    };
    drop(writer);
    let mut answer = Vec::new();
    reader.read_to_end(&mut answer)?;
    let status = rustix::io::retry_on_intr(|| waitpid(child, WaitOptions::empty()))?;
    let was_killed = status.and_then(|(_, it)| it.terminating_signal()) == Some(libc::SIGKILL);
    // The value comes in a list, as JSON would not tell `none` from no value.
    Ok(
        match serde_json::from_slice::<Result<Vec<Value>, String>>(&answer) {
            Ok(evaluated) => evaluated.map(|mut values| values.pop()),
            Err(_) if was_killed => Err(format!(
                "it takes more than the limit of {PROCESSOR_SECONDS} second of processor time"
            )),
            Err(_) if answer.is_empty() => Err(format!(
                "it takes more than the limit of {MEMORY_MIB} MiB of memory"
            )),
            Err(error) => Err(error.to_string()),
        },
    )
}

fn set_limits() -> io::Result<()> {
    let status = fs::read_to_string("/proc/self/status")?;
    let held = status.lines().find_map(|line| line.strip_prefix("VmData:"));
    let held_kib = held.and_then(|it| it.split_whitespace().next()?.parse::<u64>().ok());
    let memory = (held_kib.unwrap_or_default() << 10) + (MEMORY_MIB << 20);
    for (resource, most) in [(Resource::Data, memory), (Resource::Cpu, PROCESSOR_SECONDS)] {
        let (current, maximum) = (Some(most), Some(most));
        // This fails only if the user's own limit is lower.
        let _ = setrlimit(resource, Rlimit { current, maximum });
    }
    // Running out of memory is an abort, which must leave no core and no message.
    // SAFETY: nothing more is written to standard error.
    unsafe { libc::close(libc::STDERR_FILENO) };
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}
