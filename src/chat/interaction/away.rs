//! The chat command `away`, with which people name their own deputy.

use tokio::time::timeout_at;

use super::{Interaction, InteractionHandler, LOOKUPS_WITHIN, WRITER_WITHIN};
use crate::approval::{Absence, BadAbsence, Candidate, Refusal, Selector, Standing, Via};
use crate::chat::model::{Line, Untrusted};
use crate::history::end_of;
use crate::relay::{ChangeSource, RelayError};
use crate::time::Timestamp;

const NAME_ROOM: usize = 100;
const USAGE: &str = "To name a deputy, write: away until 2027-01-31 to deputy@example.com. \
                     A duration such as 14d works too. To end it early, write: away cancel.";
const NO_ANSWER: &str =
    "signoff could not look you or your deputy up, so nothing was changed. Try again in a moment.";
const NOT_LISTED: &str =
    "Nothing was changed. To name a deputy here, your account must be listed under [[people]].";

#[derive(Debug, PartialEq)]
enum AwayCommand {
    Show,
    Cancel,
    Start { until: Timestamp, deputy: Selector },
}

impl InteractionHandler {
    /// Answers what someone typed, if it begins with `away`. The platform writes each mention as the person's id.
    pub async fn away(&self, interaction: &Interaction, typed: &str) -> Option<Line> {
        // Where there are no slash commands, people still type `/signoff` from habit.
        let mut words = typed.split_whitespace().skip_while(|word| word.eq_ignore_ascii_case("/signoff"));
        words.next().filter(|first| first.eq_ignore_ascii_case("away"))?;
        let Some(command) = parse_command(words, self.now()) else {
            return Some(Line::of(format!("Nothing was changed. {USAGE}")));
        };
        let person = self.identify(interaction, &[]).await;
        let answer = match command {
            _ if person.standing == Standing::Unknown => Ok(Line::of(NO_ANSWER)),
            AwayCommand::Show => self.show_absences(interaction, &person).await,
            AwayCommand::Cancel => self.cancel_absence(interaction, person).await,
            AwayCommand::Start { until, deputy } => {
                self.start_absence(interaction, &person, &deputy, until).await
            }
        };
        Some(answer.unwrap_or_else(|error| match error {
            RelayError::Forbidden(Refusal::LookupFailed) => Line::of(NO_ANSWER),
            RelayError::BadAbsence(problem) => Line::of(format!("Nothing was changed: {problem}.")),
            RelayError::Invalid(problem) => {
                Line::of("Nothing was changed: ").theirs(Untrusted::line(&problem.to_string())).ours(".")
            }
            other => self.explain(interaction, &other),
        }))
    }

    async fn show_absences(&self, interaction: &Interaction, person: &Candidate) -> Result<Line, RelayError> {
        let absences = interaction.in_time(self.relay.absences.in_force()).await?;
        let own = absences.iter().find(|absence| person.is_ours() && absence.is_of(&person.person));
        let mut lines = vec![own.map_or_else(|| Line::of("You have named no deputy."), stands_in_for_you)];
        for absence in absences.iter().filter(|absence| absence.has_deputy(person)) {
            let line = Line::of("You stand in for ").name(absence.person.display_name(), NAME_ROOM);
            lines.push(line.ours(" until ").time(absence.until).ours("."));
        }
        lines.push(Line::of(USAGE));
        Ok(Line::join(lines, "\n"))
    }

    async fn cancel_absence(&self, interaction: &Interaction, person: Candidate) -> Result<Line, RelayError> {
        if !person.is_ours() {
            return Err(BadAbsence::UnfitAbsentee.into());
        }
        let was_away = self.relay.absences.end(person.person, source_of(interaction)).await?;
        Ok(Line::of(if was_away { "Your absence has ended." } else { "You have named no deputy." }))
    }

    async fn start_absence(
        &self,
        interaction: &Interaction,
        person: &Candidate,
        deputy: &Selector,
        until: Timestamp,
    ) -> Result<Line, RelayError> {
        // On some platforms anyone can write to the app. They must not learn who has an account, nor use up a
        // deputy's places.
        if !person.is_ours() {
            return Err(BadAbsence::UnfitAbsentee.into());
        }
        if person.has_only_an_id {
            return Ok(Line::of(NOT_LISTED));
        }
        let found =
            timeout_at(interaction.arrived + LOOKUPS_WITHIN, self.chat.people.deputy_named(deputy)).await;
        let deputy = found.unwrap_or(Err(RelayError::Forbidden(Refusal::LookupFailed)))?;
        let absence = Absence::new(person, &deputy, until)?;
        self.relay.absences.start(absence.clone(), source_of(interaction)).await?;
        Ok(stands_in_for_you(&absence))
    }
}

fn source_of(interaction: &Interaction) -> ChangeSource {
    ChangeSource { via: Some(Via::Chat), start_by: Some(interaction.arrived + WRITER_WITHIN) }
}

/// Anyone can take any name, so the deputy's address is shown too.
fn stands_in_for_you(Absence { deputy, until, .. }: &Absence) -> Line {
    let account = Untrusted::short(deputy.email.as_ref().unwrap_or(&deputy.id), NAME_ROOM);
    let line = Line::new().name(deputy.display_name(), NAME_ROOM).ours(" (").theirs(account);
    line.ours(") stands in for you until ").time(*until).ours(", under the rules that allow a deputy.")
}

/// Takes a time and a person in either order, with or without the command line's dashes.
fn parse_command<'a>(words: impl Iterator<Item = &'a str>, now: Timestamp) -> Option<AwayCommand> {
    // A phone turns two hyphens into a dash.
    let words = words.map(|word| word.trim_start_matches(['-', '–', '—']).trim_end_matches([',', '.']));
    let is_filler = |word: &&str| ["until", "to", "for", ""].iter().any(|it| word.eq_ignore_ascii_case(it));
    let words: Vec<&str> = words.filter(|word| !is_filler(word)).collect();
    let start = |until: &str, deputy: &str| {
        let deputy = deputy.parse().ok().filter(|it| matches!(it, Selector::Id(_) | Selector::Email(_)))?;
        Some(AwayCommand::Start { until: end_of(until, now).ok()?, deputy })
    };
    match words[..] {
        [] => Some(AwayCommand::Show),
        [word] if word.eq_ignore_ascii_case("cancel") => Some(AwayCommand::Cancel),
        [first, second] => start(first, second).or_else(|| start(second, first)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Span;

    #[test]
    fn the_command_is_read_as_people_type_it() {
        let read = |text: &str| parse_command(text.split_whitespace(), Timestamp(0));
        let deputy = "bo@example.com".parse().unwrap();
        let start = Some(AwayCommand::Start { until: Timestamp(0) + Span::days(2), deputy });
        for text in
            ["until 2d to bo@example.com.", "--to Bo@example.com —until 2d", "bo@example.com 1970-01-02"]
        {
            assert_eq!(read(text), start, "{text}");
        }
        assert_eq!([read(""), read("--cancel")], [Some(AwayCommand::Show), Some(AwayCommand::Cancel)]);
        for text in
            ["until 2d", "until friday to bo@example.com", "2d @finance", "ann@example.com 2d bo@example.com"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
