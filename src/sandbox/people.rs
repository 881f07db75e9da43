//! The sandbox's built-in people, by Slack id. [`PEOPLE`] gives their addresses, at `example.com`.

pub const TEAM: &str = "T0SANDBOX";
pub const ENTERPRISE: &str = "E0SANDBOX";
/// Another workspace of the same Enterprise Grid organisation.
pub const SIBLING_TEAM: &str = "T0SIBLING";
/// Another organisation, met through Slack Connect.
pub const OUTSIDE_TEAM: &str = "T0OUTSIDE";
pub const APP: &str = "A0SIGNOFF";
/// The app's own bot user.
pub const APP_USER: &str = "U0SIGNOFF";

pub const LEAD: &str = "U0TEAMLEAD";
pub const ONCALL: &str = "U00ONCALL";
pub const FINANCE: &str = "U0FINANCE";
/// `finance2@example.com`, who is in both `@finance` and `@risk`.
pub const FINANCE_TWO: &str = "U0FINANCE2";
pub const RISK: &str = "U0000RISK";
pub const OWNER: &str = "U000OWNER";
/// A full member who is in no group.
pub const BYSTANDER: &str = "U0BYSTANDER";
pub const GUEST: &str = "U000GUEST";
pub const OUTSIDER: &str = "U0OUTSIDER";
pub const SIBLING: &str = "W0SIBLING";
/// Some other app's bot.
pub const BOT: &str = "U0OTHERBOT";
pub const DEPARTED: &str = "U0DEPARTED";

/// Each person's id, the local part of their address, and their name.
pub const PEOPLE: [(&str, &str, &str); 12] = [
    (LEAD, "lead", "Team Lead"),
    (ONCALL, "oncall", "On-call Engineer"),
    (FINANCE, "finance", "Finance Analyst"),
    (FINANCE_TWO, "finance2", "Finance Controller"),
    (RISK, "risk", "Risk Officer"),
    (OWNER, "owner", "Agent Owner"),
    (BYSTANDER, "bystander", "Bystander"),
    (GUEST, "guest", "Guest"),
    (OUTSIDER, "outsider", "Outside Partner"),
    (SIBLING, "sibling", "Sibling Workspace Colleague"),
    (BOT, "bot", "Other Bot"),
    (DEPARTED, "departed", "Departed Colleague"),
];

pub(super) const GROUPS: [(&str, &[&str]); 4] = [
    ("platform-oncall", &[LEAD, ONCALL]),
    ("finance", &[FINANCE, FINANCE_TWO]),
    ("risk", &[RISK, FINANCE_TWO]),
    ("finance-leads", &[LEAD]),
];
