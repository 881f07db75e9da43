//! The overview's period, and how it is cut into bars by the reader's clocks.

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;

use crate::time::{Span, Timestamp};

/// This is more than any period needs. It bounds the work for one that reaches back for centuries.
const MAX_BARS: usize = 120;

#[derive(Clone, Copy, PartialEq)]
pub enum Preset {
    /// From exactly this long ago until now.
    Last(Span),
    LastMonth,
    ThisQuarter,
    LastQuarter,
}

/// Each has its name in a URL, and its label.
pub const PRESETS: [(&str, &str, Preset); 8] = [
    ("24h", "24 hours", Preset::Last(Span::hours(24))),
    ("7d", "7 days", Preset::Last(Span::days(7))),
    ("30d", "30 days", Preset::Last(Span::days(30))),
    ("90d", "90 days", Preset::Last(Span::days(90))),
    ("1y", "365 days", Preset::Last(Span::days(365))),
    ("last-month", "Last month", Preset::LastMonth),
    ("this-quarter", "This quarter", Preset::ThisQuarter),
    ("last-quarter", "Last quarter", Preset::LastQuarter),
];

impl Preset {
    /// The filters `from` and `to` of an export of this period.
    pub fn filters(self, now: Timestamp, zone: &TimeZone) -> (String, Option<String>) {
        let month = zone.to_datetime(now.to_jiff()).date().first_of_month();
        let quarter = month.saturating_sub(((month.month() - 1) % 3).months());
        let months_before = |end: Date, months: i8| {
            (end.saturating_sub(months.months()).to_string(), Some(end.saturating_sub(1.days()).to_string()))
        };
        match self {
            Self::Last(span) => ((now - span).to_string(), None),
            Self::LastMonth => months_before(month, 1),
            Self::ThisQuarter => (quarter.to_string(), None),
            Self::LastQuarter => months_before(quarter, 3),
        }
    }
}

/// What one bar stands for.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl Unit {
    pub fn fitting(length: Span) -> Self {
        let limits = [
            (Span::hours(50), Self::Hour),
            (Span::days(100), Self::Day),
            (Span::days(732), Self::Week),
            (Span::days(8 * 366), Self::Month),
        ];
        limits.into_iter().find(|(longest, _)| length <= *longest).map_or(Self::Year, |(_, unit)| unit)
    }

    /// How a bar's start is written on the axis, and in full.
    pub fn formats(self) -> (&'static str, &'static str) {
        match self {
            // The zone's abbreviation tells apart the hours that a change of clocks repeats.
            Self::Hour => ("%H:%M", "%Y-%m-%d %H:%M %Z"),
            Self::Day => ("%-d %b", "%Y-%m-%d"),
            Self::Week => ("%-d %b %Y", "%Y-%m-%d"),
            Self::Month => ("%b %Y", "%Y-%m-%d"),
            Self::Year => ("%Y", "%Y-%m-%d"),
        }
    }

    /// When each bar starts. The first starts with the period, and so may be shorter than the rest.
    pub fn starts(self, from: Timestamp, to: Timestamp, zone: &TimeZone) -> Vec<Timestamp> {
        let next = |at: &Timestamp| self.next_start(*at, zone).filter(|next| next > at && *next <= to);
        std::iter::successors(Some(from), next).take(MAX_BARS).collect()
    }

    fn next_start(self, at: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let local = zone.to_datetime(at.to_jiff());
        let day = match self {
            Self::Hour => {
                let seconds = i64::from(local.minute()) * 60 + i64::from(local.second());
                return Some(at - Span(seconds * 1000 + i64::from(local.millisecond())) + Span::hours(1));
            }
            Self::Day => local.date().tomorrow(),
            Self::Week => local.date().nth_weekday(1, Weekday::Monday),
            Self::Month => local.date().last_of_month().tomorrow(),
            Self::Year => local.date().last_of_year().tomorrow(),
        };
        Some(zone.to_ambiguous_timestamp(day.ok()?.into()).compatible().ok()?.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    #[test]
    fn a_quarter_turns_at_the_readers_midnight() {
        let (now, tokyo) = (at("2026-12-31T16:00:00Z"), TimeZone::get("Asia/Tokyo").unwrap());
        let days = |from: &str, to: &str| (from.to_owned(), Some(to.to_owned()));
        assert_eq!(Preset::LastQuarter.filters(now, &tokyo), days("2026-10-01", "2026-12-31"));
        assert_eq!(Preset::LastQuarter.filters(now, &TimeZone::UTC), days("2026-07-01", "2026-09-30"));
        assert_eq!(Preset::LastMonth.filters(now, &TimeZone::UTC), days("2026-11-01", "2026-11-30"));
        assert_eq!(Preset::ThisQuarter.filters(now, &tokyo), ("2027-01-01".to_owned(), None));
    }

    #[test]
    fn the_last_24_hours_begin_24_hours_ago() {
        let filters = PRESETS[0].2.filters(at("2026-03-02T10:05:00Z"), &TimeZone::UTC);
        assert_eq!(filters, ("2026-03-01T10:05:00.000Z".to_owned(), None));
    }

    #[test]
    fn bars_follow_the_clocks() {
        let berlin = TimeZone::get("Europe/Berlin").unwrap();
        let (from, to) = (at("2026-10-24T22:00:00Z"), at("2026-10-25T22:59:59.999Z"));
        assert_eq!(Unit::Hour.starts(from, to, &berlin).len(), 25);
        assert_eq!(Unit::Day.starts(from, to + Span(1), &berlin), [from, to + Span(1)]);
        assert_eq!(Unit::Week.starts(from, to + Span::days(1), &berlin), [from, to + Span(1)]);
        let kathmandu = TimeZone::get("Asia/Kathmandu").unwrap();
        assert_eq!(Unit::Hour.starts(from, to, &kathmandu)[1], from + Span::minutes(15));
    }
}
