//! Which part of the history someone asks for. The command line, the API and the console all use these words.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::approval::{Approval, Person, Request, Selector, Status, is_default};
use crate::json::{Field, Fields, Invalid, Json};
use crate::time::{Span, Timestamp};

/// The filters as they were typed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Filters {
    /// Requests at or after this date or time, such as 2026-01-31 or 2026-01-31T09:00:00Z
    #[arg(long, value_name = "WHEN")]
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<String>,
    /// Requests at or before this date or time; a date includes its whole day
    #[arg(long, value_name = "WHEN")]
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// Which time --from and --to select by
    #[arg(long, value_enum, default_value_t)]
    #[serde(skip_serializing_if = "is_default")]
    pub by: TimeBasis,
    /// The time zone of --from, --to and a spreadsheet's dates, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE")]
    #[serde(skip_serializing_if = "is_default")]
    pub tz: Option<String>,
    /// Reviews by this person: a user id or an email address
    #[arg(long, value_name = "WHO")]
    #[serde(skip_serializing_if = "is_default")]
    pub reviewer: Option<String>,
    /// Requests from this agent; * matches any text
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    /// Requests that this rule took; * matches any text
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "is_default")]
    pub rule: Option<String>,
    /// Requests to call this tool; * matches any text
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    /// pending, approved, rejected, answered, expired or cancelled
    #[arg(long)]
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<String>,
}

/// The time that places a request in a period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum TimeBasis {
    /// When the request was made
    #[default]
    Created,
    /// When it ended, so that a pending request is in no period
    Decided,
}

/// The filters after parsing. The default selects everything.
#[derive(Clone, Debug)]
pub struct Selection {
    pub filters: Filters,
    pub zone: TimeZone,
    /// The first and the last millisecond of the period.
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub status: Option<Status>,
    reviewer: Option<Selector>,
    agent: Option<WildMatch>,
    rule: Option<WildMatch>,
    tool: Option<WildMatch>,
}

impl Filters {
    /// Takes the filters from a query's parameters.
    pub fn read(fields: &mut Fields) -> Result<Self, Invalid> {
        let by = fields.optional("by", Field::keyword)?.unwrap_or_default();
        let mut text = |name| fields.optional(name, Field::text);
        Ok(Self {
            by,
            from: text("from")?,
            to: text("to")?,
            tz: text("tz")?,
            reviewer: text("reviewer")?,
            agent: text("agent")?,
            rule: text("rule")?,
            tool: text("tool")?,
            status: text("status")?,
        })
    }

    pub fn parse(self) -> Result<Selection, Invalid> {
        let zone = read("tz", &self.tz, zone)?.unwrap_or(TimeZone::UTC);
        let from = read("from", &self.from, |text| period(text, &zone))?.map(|(first, _)| first);
        let to = read("to", &self.to, |text| period(text, &zone))?.map(|(_, last)| last);
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            return Err(Invalid::at("from", "is later than the period's end"));
        }
        let pattern = |text: &str| Ok(WildMatch::new_case_insensitive(text));
        Ok(Selection {
            status: read("status", &self.status, |text| Field(Json::String(text.to_lowercase())).keyword())?,
            reviewer: read("reviewer", &self.reviewer, reviewer)?,
            agent: read("agent", &self.agent, pattern)?,
            rule: read("rule", &self.rule, pattern)?,
            tool: read("tool", &self.tool, pattern)?,
            filters: self,
            zone,
            from,
            to,
        })
    }
}

/// A blank filter is refused, since it is more often an unset variable than a wish for everything.
fn read<T>(
    name: &str,
    text: &Option<String>,
    parse: impl Fn(&str) -> Result<T, Invalid>,
) -> Result<Option<T>, Invalid> {
    let given = |text: &String| parse(Field(Json::String(text.clone())).name(Request::MAX_NAME)?.trim());
    text.as_ref().map(given).transpose().map_err(|error| error.under(name))
}

fn zone(name: &str) -> Result<TimeZone, Invalid> {
    TimeZone::get(name)
        .map_err(|_| Invalid::new("is not a time zone: name one like UTC, Europe/Berlin or America/New_York"))
}

/// When something ends that lasts until `text`: a day in UTC, which is included, an instant or a duration.
pub fn end_of(text: &str, now: Timestamp) -> Result<Timestamp, Invalid> {
    if let Ok(span) = text.trim().parse::<Span>() {
        return Ok(now + span);
    }
    let unclear = |_| {
        Invalid::new("must be a date, a time or a duration, like 2027-01-31, 2027-01-31T09:00:00Z or 14d")
    };
    let (first, last) = period(text.trim(), &TimeZone::UTC).map_err(unclear)?;
    Ok(if first == last { last } else { last + Span(1) })
}

/// The first and the last millisecond of a day, or one instant twice.
fn period(text: &str, zone: &TimeZone) -> Result<(Timestamp, Timestamp), Invalid> {
    let unclear =
        || Invalid::new("is not an ISO 8601 date or time: write it like 2026-01-31 or 2026-01-31T09:00:00Z");
    if let Ok(instant) = text.parse() {
        return Ok((instant, instant));
    }
    // The parsers below would ignore a zone in brackets.
    if text.contains('[') {
        return Err(unclear());
    }
    if text.contains(['T', 't', ' ']) {
        let local = zone.to_ambiguous_timestamp(text.parse::<DateTime>().map_err(|_| unclear())?);
        let problem =
            "is skipped or repeated by a change of clocks: add its offset, like 2026-10-25T02:30+02:00";
        let instant = local.unambiguous().map_err(|_| Invalid::new(problem))?.into();
        return Ok((instant, instant));
    }
    let start = |day: Date| zone.to_ambiguous_timestamp(day.into()).compatible().map(Timestamp::from);
    let day: Date = text.parse().map_err(|_| unclear())?;
    // 9999-12-31, which people write for "no end", has no next day.
    let end = day.tomorrow().and_then(start).unwrap_or(Timestamp(i64::MAX));
    Ok((start(day).unwrap_or(end), end - Span(1)))
}

fn reviewer(text: &str) -> Result<Selector, Invalid> {
    match text.parse() {
        Ok(person @ (Selector::Id(_) | Selector::Email(_))) => Ok(person),
        _ => Err(Invalid::new("must be one person's user id or email address")),
    }
}

impl Default for Selection {
    fn default() -> Self {
        Filters::default().parse().expect("no filter is no mistake")
    }
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.filters == Filters { tz: self.filters.tz.clone(), by: self.filters.by, ..Filters::default() }
    }

    /// Returns whether a period is the only filter.
    pub fn is_whole_period(&self) -> bool {
        let Filters { status, reviewer, agent, rule, tool, .. } = &self.filters;
        self.has_period() && [status, reviewer, agent, rule, tool].iter().all(|filter| filter.is_none())
    }

    pub fn has_period(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// Returns whether the instant lies in the period. Without a period, every instant does.
    pub fn covers(&self, at: Timestamp) -> bool {
        self.from.is_none_or(|from| from <= at) && self.to.is_none_or(|to| at <= to)
    }

    /// Returns whether a restore at `at` may have lost part of the period. It loses all since its backup, whose
    /// time may be unknown.
    pub fn is_touched_by_restore(&self, at: Timestamp, backup: Option<Timestamp>) -> bool {
        self.from.is_none_or(|from| from <= at) && self.to.zip(backup).is_none_or(|(to, backup)| backup <= to)
    }

    /// The time that places a request in a period.
    pub fn time_of(&self, approval: &Approval) -> Option<Timestamp> {
        match self.filters.by {
            TimeBasis::Created => Some(approval.created_at),
            TimeBasis::Decided => approval.decision.as_ref().map(|decision| decision.at),
        }
    }

    /// No request that was made before this is selected.
    pub fn earliest_creation(&self) -> Option<Timestamp> {
        self.from.filter(|_| self.filters.by == TimeBasis::Created)
    }

    pub fn admits(&self, approval: &Approval) -> bool {
        self.time_of(approval).map_or(!self.has_period(), |at| self.covers(at))
            && self.admits_kind_of(approval)
            && (self.reviewer.is_none()
                || approval.reviews.iter().any(|review| self.admits_reviewer(&review.reviewer)))
    }

    /// Applies only the filters on the status, the agent, the rule and the tool.
    pub fn admits_kind_of(&self, approval: &Approval) -> bool {
        let matches = |pattern: &Option<WildMatch>, name: Option<&String>| {
            pattern.as_ref().is_none_or(|pattern| name.is_some_and(|name| pattern.matches(name)))
        };
        self.status.is_none_or(|status| status == approval.status)
            && matches(&self.agent, Some(&approval.agent.name))
            && matches(&self.rule, Some(&approval.terms.rule))
            && matches(&self.tool, approval.request.tool.as_ref())
    }

    pub fn admits_reviewer(&self, person: &Person) -> bool {
        match &self.reviewer {
            Some(Selector::Email(address)) => person.has_email(address),
            Some(Selector::Id(id)) => person.platform_id() == *id,
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(text: &str, zone_name: &str) -> Result<[String; 2], Invalid> {
        period(text, &zone(zone_name)?).map(|(first, last)| [first.to_string(), last.to_string()])
    }

    #[test]
    fn a_date_covers_its_whole_day_in_the_zone() {
        let day = bounds("2026-01-31", "UTC").unwrap();
        assert_eq!(day, ["2026-01-31T00:00:00.000Z", "2026-01-31T23:59:59.999Z"]);
        let long_day = bounds("2026-10-25", "europe/berlin").unwrap();
        assert_eq!(long_day, ["2026-10-24T22:00:00.000Z", "2026-10-25T22:59:59.999Z"]);
        let day_without_midnight = bounds("2026-09-06", "America/Santiago").unwrap();
        assert_eq!(day_without_midnight, ["2026-09-06T04:00:00.000Z", "2026-09-07T02:59:59.999Z"]);
        assert!(period("9999-12-31", &TimeZone::UTC).unwrap().1 > Timestamp::now());
    }

    #[test]
    fn a_time_takes_its_own_offset_before_the_zone() {
        for (text, instant) in [
            ("2026-01-31T09:00", "2026-01-31T00:00:00.000Z"),
            ("2026-01-31 09:00:01", "2026-01-31T00:00:01.000Z"),
            ("2026-01-31T09:00:00.250Z", "2026-01-31T09:00:00.250Z"),
            ("2026-01-31T09:00-05:00", "2026-01-31T14:00:00.000Z"),
        ] {
            assert_eq!(bounds(text, "Asia/Tokyo").unwrap(), [instant; 2]);
        }
    }

    #[test]
    fn an_unclear_date_is_refused_with_an_example() {
        for text in
            ["01/02/2026", "1.2.26", "Jan 2", "2026-02-30", "2026", "1700000000", "2026-01-31[Asia/Tokyo]"]
        {
            assert!(bounds(text, "UTC").unwrap_err().problem.contains("like 2026-01-31"), "{text}");
        }
        for text in ["2026-10-25T02:30", "2026-03-29T02:30"] {
            assert!(bounds(text, "Europe/Berlin").unwrap_err().problem.contains("add its offset"), "{text}");
        }
    }
}
