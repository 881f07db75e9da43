//! The APIs that a request can come through, and how each one's requests behave.

use serde::{Deserialize, Serialize};

use super::Request;

/// The API that a request came through, which fixes its webhook's format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    #[default]
    Native,
    Aap,
    Actionbox,
}

/// How a request behaves. The core asks for these, and never which dialect a request is in.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conventions {
    /// An outcome can be reported only after the approval has been consumed.
    pub outcome_needs_consumption: bool,
    /// Two calls without arguments count as the same call, even if their titles and descriptions differ.
    pub matches_by_call_alone: bool,
    /// A repeat of a call that a person has just rejected is denied without asking anyone.
    pub remembers_rejection: bool,
    /// A request with the `task_id` of a pending one is a repeat of that one.
    pub is_deduplicated_by_task: bool,
    /// There is no consume step, so an agent that asks again after an outcome may act again.
    pub has_no_consume_step: bool,
}

impl Request {
    pub fn conventions(&self) -> Conventions {
        let usual = Conventions::default();
        match self.dialect {
            Dialect::Native => usual,
            Dialect::Aap => Conventions {
                outcome_needs_consumption: true,
                matches_by_call_alone: true,
                remembers_rejection: true,
                ..usual
            },
            Dialect::Actionbox => {
                Conventions { is_deduplicated_by_task: true, has_no_consume_step: true, ..usual }
            }
        }
    }
}
