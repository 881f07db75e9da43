//! Writes an evidence file. Whoever calls [`Writer::sign`] has checked the history first.

use std::io::{self, Write};

use serde::Serialize;

use super::{
    AFTER_SUM, BEFORE_SUM, Claims, EVENT, HEADER, Header, REQUEST, SIGNATURE, SIGNATURE_KIND, next_sum,
};
use crate::approval::Approval;
use crate::history::{ChainPosition, Selection};
use crate::keys::Keyring;
use crate::time::Timestamp;

const WHOLE: &str = "This file holds every event from the first to the head, each chained to the one before, \
    and every request as those events left it. It says nothing of what happened after the head.";
const FILTERED: &str = "This file holds the requests that match the filter, each as its own events left it. \
    Other events are left out, so the chain cannot be followed here. That it was whole up to the head, \
    and that no other request matched, rests on the signature of the relay, which checked both.";
const PERIOD: &str = " It also holds every event of the period that belongs to no request.";
const WHOLE_PERIOD: &str = " It also holds every event of the period, even one about another request.";
const WITHOUT_CONTENT: &str = " Content, notes and answers are left out: it shows who decided what kind of \
    request, and when. A file with content shows what each fingerprint stands for.";

impl Header {
    pub fn new(
        version: u32,
        selection: &Selection,
        without_content: bool,
        (head, created_at): (ChainPosition, Timestamp),
        keys: &Keyring,
    ) -> Self {
        let filter = (!selection.is_everything()).then(|| selection.filters.clone());
        let proves = [
            if filter.is_some() { FILTERED } else { WHOLE },
            match (selection.is_whole_period(), selection.has_period()) {
                (true, _) => WHOLE_PERIOD,
                (_, true) => PERIOD,
                _ => "",
            },
            if without_content { WITHOUT_CONTENT } else { "" },
        ];
        let key = keys.id().to_owned();
        Self { version, created_at, key, head, filter, without_content, proves: proves.concat() }
    }
}

pub struct Writer<'a> {
    out: &'a mut (dyn Write + Send),
    without_content: bool,
    sum: String,
}

impl<'a> Writer<'a> {
    pub fn start(out: &'a mut (dyn Write + Send), header: &Header) -> io::Result<Self> {
        let mut writer = Self { out, without_content: header.without_content, sum: String::new() };
        writer.value(HEADER, header)?;
        Ok(writer)
    }

    pub fn event(&mut self, body: &str) -> io::Result<()> {
        self.line(EVENT, body)
    }

    pub fn request(&mut self, mut approval: Approval) -> io::Result<()> {
        if self.without_content {
            approval.strip_content();
        }
        self.value(REQUEST, &Approval { callback: None, ..approval })
    }

    pub fn sign(mut self, keys: &Keyring) -> io::Result<()> {
        self.value(SIGNATURE, &keys.sign(SIGNATURE_KIND, &Claims { sum: self.sum.clone() }))
    }

    fn value(&mut self, name: &str, value: &impl Serialize) -> io::Result<()> {
        self.line(name, &serde_json::to_string(value)?)
    }

    fn line(&mut self, name: &str, json: &str) -> io::Result<()> {
        let mut line = ["{\"", name, "\":", json].concat();
        self.sum = next_sum(&self.sum, &line);
        line.extend([BEFORE_SUM, &self.sum, AFTER_SUM, "\n"]);
        self.out.write_all(line.as_bytes())
    }
}
