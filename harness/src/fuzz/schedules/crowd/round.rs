//! How the schedules of a crowd differ, and the set-up that each starts from.

use crate::{
    adapter::runtime::{Capabilities, Ending, Feature, Kind, Mode, Policy},
    fuzz::schedules::small::{PROFILES, declared},
    role,
    scenario::CoverPart,
    scenario::schedule::{Backend, Likeness, ProfileSpec, Setup, Shape, Template, Terminal, Value},
};

/// One schedule of a crowd. Each choice is made one way in some round and the other way in another.
pub(super) struct Round {
    pub(super) part: CoverPart,
    /// How the first holders end. With `None`, the first chat stays open while the neighbours come.
    pub(super) ending: Option<Ending>,
    pub(super) disturbance: Disturbance,
    /// The kind of child that the first chat begins on another profile.
    pub(super) child_on_other_profile: Kind,
    /// Each child of the first chat has an action approved once.
    pub(super) approves_children: bool,
    /// Another profile's chat with the first chat's ids also works in its directory.
    pub(super) other_bot_shares_directory: bool,
    /// At the end, the first conversation answers `always`.
    pub(super) ends_with_consent: bool,
    launch: Launch,
    /// The first chat's ids begin with a neighbour's, and not the other way round.
    first_has_longer_ids: bool,
    /// Every profile approves a job's actions, and not every other one.
    all_approve_jobs: bool,
    /// The last profile runs over ssh, and not in a container.
    has_ssh_profile: bool,
}

/// What happens to the runtime between the first holders and their neighbours.
#[derive(Clone, Copy)]
pub(super) enum Disturbance {
    Nothing,
    Restart,
    /// Each profile gets new secrets and a new image.
    ChangeValues,
    /// Each profile loses a secret and its mounts, and denies a job's actions.
    RemoveSettings,
}

/// What the launch environment holds, besides a secret.
#[derive(PartialEq)]
enum Launch {
    Nothing,
    CronFlag,
    /// A chat, a user and a grant that belong to no activity.
    StaleIdentity,
}

const PLAIN: Round = Round {
    part: CoverPart::Neighbours,
    ending: None,
    disturbance: Disturbance::Nothing,
    child_on_other_profile: Kind::Cron,
    approves_children: false,
    other_bot_shares_directory: true,
    ends_with_consent: false,
    launch: Launch::Nothing,
    first_has_longer_ids: false,
    all_approve_jobs: false,
    has_ssh_profile: false,
};

pub(super) static ROUNDS: [Round; 4] = [
    Round {
        child_on_other_profile: Kind::Subagent,
        ..PLAIN
    },
    Round {
        ending: Some(Ending::Finish),
        disturbance: Disturbance::Restart,
        launch: Launch::CronFlag,
        has_ssh_profile: true,
        ..PLAIN
    },
    Round {
        part: CoverPart::Aftermath,
        ending: Some(Ending::Fail),
        disturbance: Disturbance::ChangeValues,
        approves_children: true,
        other_bot_shares_directory: false,
        first_has_longer_ids: true,
        ..PLAIN
    },
    Round {
        part: CoverPart::Aftermath,
        ending: Some(Ending::Cancel),
        disturbance: Disturbance::RemoveSettings,
        ends_with_consent: true,
        launch: Launch::StaleIdentity,
        all_approve_jobs: true,
        ..PLAIN
    },
];

impl Round {
    pub(super) fn setup(&self, capabilities: &Capabilities) -> Setup {
        let mut setup = Setup::default();
        setup.values.extend(self.values());

        let has_backend = |name| capabilities.backends.iter().any(|backend| backend == name);
        let mut count = 1;
        if capabilities.modes.contains(&Mode::Multiplexed) {
            setup.mode = Mode::Multiplexed;
            count = if has_backend("docker") { 4 } else { 2 };
        }
        for (number, name) in PROFILES.into_iter().enumerate().take(count) {
            let mut spec = profile(number, capabilities);
            if self.all_approve_jobs {
                spec.unattended = Policy::Approve;
            }
            if self.has_ssh_profile && number == 3 && has_backend("ssh") {
                spec.terminal = Terminal {
                    backend: Some(Backend::Ssh),
                    ssh_host: Some(Template::to("host")),
                    ..Terminal::default()
                };
            }
            setup.profiles.insert(name.to_owned(), spec);
        }
        if count > 2 && capabilities.features.contains(&Feature::ManagedSettings) {
            let managed = &mut setup.managed.env;
            managed.insert("MANAGED_VALUE".to_owned(), "managed".into());
        }

        let mut launched = vec![("LAUNCH_TOKEN", "launch-token")];
        if self.launch == Launch::StaleIdentity {
            launched.extend([
                (role::CHAT, "stale-chat"),
                (role::USER, "stale-user"),
                (role::CREDENTIAL, "stale-grant"),
            ]);
        }
        setup.launch = declared(launched, capabilities);
        if self.launch == Launch::CronFlag && capabilities.roles.contains_key(role::CRON_FLAG) {
            setup.launch.set(role::CRON_FLAG, "1".into());
        }
        setup
    }

    /// The first chat's ids and directory, those that resemble them, and the folders to mount.
    fn values(&self) -> Vec<(String, Value)> {
        let alike = |like: &str, by| Value::Alike {
            like: like.to_owned(),
            by,
        };
        let mut values = vec![("other-dir".to_owned(), alike("dir", Likeness::Prefix))];
        for folder in ["dir", "data-2", "data-3"] {
            values.push((folder.to_owned(), Value::Fresh(Shape::Dir)));
        }
        for id in ["room", "user"] {
            if self.first_has_longer_ids {
                let shorter = format!("{id}-{}", Likeness::Prefix);
                values.push((id.to_owned(), alike(&shorter, Likeness::Prefix)));
                values.push((shorter, Value::Fresh(Shape::Address)));
            } else {
                values.push((id.to_owned(), Value::Fresh(Shape::Address)));
                let others = Likeness::ALL.iter();
                values.extend(others.map(|&by| (format!("{id}-{by}"), alike(id, by))));
            }
        }
        values
    }
}

/// Profiles 0 and 1 run on the host. The others share an image, and nothing else.
fn profile(number: usize, capabilities: &Capabilities) -> ProfileSpec {
    let (token, key, own) = (
        format!("token-{number}"),
        format!("key-{number}"),
        format!("only-{number}"),
    );
    let secrets = [
        ("SERVICE_TOKEN", &*token),
        (role::UPSTREAM_KEY, &key),
        (&format!("OWN_{number}_TOKEN"), &own),
    ];
    let mut spec = ProfileSpec {
        unattended: Policy::ALL[number % 2],
        env: declared(secrets, capabilities),
        ..ProfileSpec::default()
    };
    if number > 1 {
        spec.terminal.backend = Some(Backend::Docker);
        spec.terminal.image = Some(Template::to("image"));
        spec.terminal
            .mounts
            .push(Template(format!("$data-{number}:/data")));
        spec.terminal
            .env
            .insert(format!("OWN_{number}_VALUE"), "own".into());
    }
    spec
}
