//! Many scopes at once, on tokio's multi-threaded runtime.

use std::{fs, pin::Pin, sync::Arc};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use scopecheck_reference::{Conversation, Hop, Launch, Opening, Runtime, names};
use tokio::{sync::Barrier, task};

const PROFILES: [&str; 3] = ["main", "second", "third"];

/// What an activity does. It reads who it is before and after each of these.
#[derive(Clone, Debug)]
enum Work {
    /// Lets other tasks have its thread, and perhaps goes on on another.
    Yield,
    Hop(Hop, Vec<Work>),
    Subagent {
        fails: bool,
        work: Vec<Work>,
    },
    /// Begins a chat of another user and profile on its own task.
    Carry(Vec<Work>),
}

fn work() -> impl Strategy<Value = Vec<Work>> {
    let one = Just(Work::Yield).prop_recursive(3, 12, 3, |inner| {
        let some = || prop::collection::vec(inner.clone(), 0..3);
        let hop = prop::sample::select(&[Hop::Task, Hop::Thread, Hop::Pool][..]);
        prop_oneof![
            (hop, some()).prop_map(|(hop, work)| Work::Hop(hop, work)),
            (any::<bool>(), some()).prop_map(|(fails, work)| Work::Subagent { fails, work }),
            some().prop_map(Work::Carry),
        ]
    });
    prop::collection::vec(one, 1..5)
}

/// A chat's user, and the number of its profile.
type Owner = (String, usize);

/// Each thing that was seen and is not the owner's.
type Mistakes = Pin<Box<dyn Future<Output = Vec<String>> + Send>>;

fn chat(runtime: Runtime, owner: Owner, work: Vec<Work>) -> Mistakes {
    Box::pin(async move {
        let opening = Opening::Chat(Conversation::new(&owner.0, &owner.0));
        let chat = runtime.begin(PROFILES[owner.1], opening).unwrap();
        let mistakes = chat.enter(perform(runtime, owner, work)).await;
        chat.finish("");
        mistakes
    })
}

fn perform(runtime: Runtime, owner: Owner, work: Vec<Work>) -> Mistakes {
    Box::pin(async move {
        let look = || {
            let seen = (
                runtime.session(names::USER),
                runtime.secret("TOKEN").ok().flatten(),
            );
            let own = (Some(owner.0.clone()), Some(format!("token-{}", owner.1)));
            (seen != own).then(|| format!("{own:?} saw {seen:?}"))
        };
        let mut mistakes = Vec::from_iter(look());
        for next in work {
            let inner = |work| perform(runtime.clone(), owner.clone(), work);
            match next {
                Work::Yield => task::yield_now().await,
                Work::Hop(hop, work) => {
                    mistakes.extend(runtime.hop(hop, inner(work)).await.unwrap())
                }
                Work::Subagent { fails, work } => {
                    let child = runtime.begin_inside(Opening::Subagent).unwrap();
                    mistakes.extend(child.enter(inner(work)).await);
                    if fails {
                        child.fail("on purpose")
                    } else {
                        child.finish("")
                    }
                }
                Work::Carry(work) => {
                    let guest = (
                        format!("guest-of-{}", owner.0),
                        (owner.1 + 1) % PROFILES.len(),
                    );
                    mistakes.extend(chat(runtime.clone(), guest, work).await);
                }
            }
            mistakes.extend(look());
        }
        mistakes
    })
}

#[test]
fn many_scopes_on_many_threads_each_see_their_own() {
    let folder = tempfile::tempdir().unwrap();
    let launch = Launch::new(folder.path(), PROFILES[0], [("LANG", "C")]).multiplexed(true);
    for (number, name) in PROFILES.iter().enumerate() {
        fs::create_dir_all(folder.path().join("profiles").join(name)).unwrap();
        fs::write(launch.env_file(name), format!("TOKEN=token-{number}")).unwrap();
    }
    let runtime = Runtime::new(launch).unwrap();
    let mut threads = tokio::runtime::Builder::new_multi_thread();
    let threads = threads.worker_threads(4).enable_all().build().unwrap();
    let config = Config {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    proptest!(config, |(chats in prop::collection::vec((0..PROFILES.len(), work()), 2..48))| {
        let start = Arc::new(Barrier::new(chats.len()));
        let spawn = |(number, (profile, work))| {
            let start = Arc::clone(&start);
            let chat = chat(runtime.clone(), (format!("user-{number}"), profile), work);
            threads.spawn(async move {
                start.wait().await;
                chat.await
            })
        };
        for task in Vec::from_iter(chats.into_iter().enumerate().map(spawn)) {
            prop_assert_eq!(threads.block_on(task).unwrap(), Vec::<String>::new());
        }
    });
}
