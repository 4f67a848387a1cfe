//! A form on a page that stays open, posted as a browser would post it.
use super::guest::{Guest, between};
use crate::harness::*;
use std::collections::BTreeMap;

#[derive(Clone)]
pub struct OpenForm {
    action: String,
    fields: BTreeMap<String, String>,
}

impl OpenForm {
    /// The one on `page` that has a button with these words.
    #[track_caller]
    pub fn on(page: &str, button: &str) -> Self {
        let mut forms = page.split("<form ").skip(1).map(|rest| rest.split("</form>").next().unwrap());
        let form = forms.find(|form| form.contains(&format!(">{button}</button>")));
        let form = form.unwrap_or_else(|| panic!("no {button} in {page}"));
        let mut fields = BTreeMap::new();
        for (start, _) in form.match_indices('<') {
            let (tag, rest) = form[start + 1..].split_once('>').unwrap();
            let value = match (tag.split(' ').next().unwrap(), attribute(tag, "type")) {
                ("input", Some("checkbox" | "radio")) if !tag.contains(" checked") => continue,
                ("input", Some("checkbox")) => "on",
                ("input", _) => attribute(tag, "value").unwrap(),
                ("textarea", _) => rest.split("</textarea>").next().unwrap(),
                ("select", _) => {
                    let options =
                        Vec::from_iter(rest.split("</select>").next().unwrap().split("<option").skip(1));
                    let chosen =
                        options.iter().find(|option| option.contains(" selected")).unwrap_or(&options[0]);
                    attribute(chosen, "value").unwrap()
                }
                _ => continue,
            };
            let value = value.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"");
            fields.insert(attribute(tag, "name").unwrap().into(), value.replace("&amp;", "&"));
        }
        Self { action: between(form, r#"action=""#, "\"").into(), fields }
    }

    pub fn value(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", |value| value)
    }

    pub async fn post(&self, guest: &mut Guest, typed: &[(&str, &str)]) -> Reply {
        let fields = self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        guest.post(&self.action, &Vec::from_iter(fields.chain(typed.iter().copied()))).await
    }

    pub async fn save(&self, guest: &mut Guest, typed: &[(&str, &str)]) {
        let reply = self.post(guest, typed).await;
        assert_eq!(reply.status, 303, "{reply:?}");
    }
}

fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    tag.split_once(&format!(" {name}=\""))?.1.split('"').next()
}
