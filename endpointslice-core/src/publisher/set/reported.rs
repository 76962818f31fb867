use crate::model::{AddressType, NoHints};
use crate::packing::Packer;
use crate::publisher::notice::Finding;

/// What has been said about one set, so that each state is reported once.
#[derive(Default)]
pub(super) struct Reported {
    frozen: bool,
    altered: bool,
    hints: Box<[(AddressType, Result<(), NoHints>)]>,
}

impl Reported {
    pub(super) fn first_altered_write(&mut self) -> bool {
        !std::mem::replace(&mut self.altered, true)
    }

    /// The states that have changed since the last call.
    pub(super) fn changes(&mut self, packer: &Packer, is_frozen: bool, is_served: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        let frozen = is_frozen && packer.slice_count() > 0;
        if frozen && !self.frozen {
            findings.push(Finding::SelectorRemoved);
        }
        let hints: Box<[_]> = if is_served { packer.shared_hints().collect() } else { Box::default() };
        for (family, status) in hints.iter().filter(|now| !self.hints.contains(now)).cloned() {
            findings.push(match status {
                Ok(()) => Finding::HintsEnabled(family),
                Err(why) => Finding::HintsDisabled(family, why),
            });
        }
        if hints.is_empty() && is_served {
            let were_on = self.hints.iter().filter(|(_, status)| status.is_ok());
            findings
                .extend(were_on.map(|&(family, _)| Finding::HintsDisabled(family, NoHints::NotRequested)));
        }
        self.frozen = frozen;
        self.hints = hints;
        findings
    }
}
