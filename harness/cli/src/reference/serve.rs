#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> Result<(), Box<dyn std::error::Error>> {
        Err("not built yet".into())
    }
}
