//! Channels, tags and metadata: what the platform calls its events, destinations and teams by.
use super::invalid::{Invalid, check_no_nul, ensure, is_word};
use std::collections::BTreeMap;

pub type Metadata = BTreeMap<String, String>;

const MAX_LABELS: usize = 10;
pub(super) const MAX_LABEL: usize = 128;
const MAX_METADATA: usize = 50;
const MAX_METADATA_NAME: usize = 255;
const MAX_METADATA_TEXT: usize = 1024;

pub fn check_channels(channels: &[String]) -> Result<(), Invalid> {
    let is_name = |name: &String| is_word(name, b"_.:+-");
    let fix = "give channels 1 to 10 names, each 1 to 128 of A-Z, a-z, 0-9 and _.:+-";
    ensure(fits(channels) && channels.iter().all(is_name), "channels", "channels-malformed", fix)
}

pub fn check_tags(tags: &[String]) -> Result<(), Invalid> {
    ensure(fits(tags), "tags", "tags-malformed", "give tags 1 to 10 texts of 1 to 128 characters")?;
    tags.iter().try_for_each(|tag| check_no_nul("tags", tag))
}

pub fn check_tag(tag: &str) -> Result<(), Invalid> {
    ensure(fits(&[tag.into()]), "tag", "tag-malformed", "give a tag of 1 to 128 characters")?;
    check_no_nul("tag", tag)
}

fn fits(labels: &[String]) -> bool {
    (1..=MAX_LABELS).contains(&labels.len())
        && labels.iter().all(|label| (1..=MAX_LABEL).contains(&label.chars().count()))
}

pub fn check_metadata(metadata: &Metadata) -> Result<(), Invalid> {
    let fits = |(name, text): (&String, &String)| {
        (1..=MAX_METADATA_NAME).contains(&name.chars().count()) && text.chars().count() <= MAX_METADATA_TEXT
    };
    let fix = "give metadata at most 50 texts of at most 1,024 characters, under names of 1 to 255";
    let is_sound = metadata.len() <= MAX_METADATA && metadata.iter().all(fits);
    ensure(is_sound, "metadata", "metadata-malformed", fix)?;
    metadata.keys().chain(metadata.values()).try_for_each(|text| check_no_nul("metadata", text))
}
