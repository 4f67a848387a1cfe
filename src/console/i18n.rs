//! The console's languages, and its strings in each.
pub use crate::model::console::Language;

use fluent_bundle::concurrent::FluentBundle;
use fluent_bundle::{FluentArgs, FluentResource};
use std::sync::LazyLock;

/// A string with arguments: `t!(language, "id", name = value)`.
macro_rules! t {
    ($language:expr, $id:expr, $($name:ident = $value:expr),+ $(,)?) => {{
        let mut arguments = fluent_bundle::FluentArgs::new();
        $(arguments.set(stringify!($name), $value);)+
        $language.text_with($id, &arguments)
    }};
}
pub(super) use t;

macro_rules! sources {
    ($code:literal) => {
        concat!(
            include_str!(concat!("locales/", $code, "/catalogue.ftl")),
            include_str!(concat!("locales/", $code, "/console.ftl")),
            include_str!(concat!("locales/", $code, "/credentials.ftl")),
            include_str!(concat!("locales/", $code, "/errors.ftl")),
            include_str!(concat!("locales/", $code, "/filter.ftl")),
            include_str!(concat!("locales/", $code, "/guide.ftl")),
            include_str!(concat!("locales/", $code, "/incidents.ftl")),
            include_str!(concat!("locales/", $code, "/operator.ftl")),
            include_str!(concat!("locales/", $code, "/transformation.ftl")),
        )
    };
}

static BUNDLES: LazyLock<[FluentBundle<FluentResource>; 2]> = LazyLock::new(|| {
    Language::ALL.map(|language| {
        let mut bundle = FluentBundle::new_concurrent(vec![language.code().parse().expect("a language tag")]);
        // The direction marks that Fluent puts around arguments would be copied along with them.
        bundle.set_use_isolating(false);
        let resource = FluentResource::try_new(language.source().into()).expect("the Fluent files parse");
        bundle.add_resource(resource).expect("no string is defined twice");
        bundle
    })
});

impl Language {
    pub const ALL: [Self; 2] = [Self::English, Self::Korean];

    /// The one of `offered` that an `Accept-Language` header weighs highest.
    pub fn preferred(header: &str, offered: &[Self]) -> Option<Self> {
        let weighed = header.rsplit(',').filter_map(|range| {
            let (tag, weight) = range.split_once(';').unwrap_or((range, "q=1"));
            let weight: f32 = weight.trim().strip_prefix("q=")?.parse().ok()?;
            let language: Self = tag.trim().split('-').next()?.parse().ok()?;
            (weight > 0.0 && offered.contains(&language)).then_some((language, weight))
        });
        weighed.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(language, _)| language)
    }

    pub fn code(self) -> &'static str {
        self.into()
    }

    fn source(self) -> &'static str {
        match self {
            Self::English => sources!("en"),
            Self::Korean => sources!("ko"),
        }
    }

    /// The string `id`, or with `id.name` one of its attributes.
    pub fn text(self, id: &str) -> String {
        self.text_with(id, &FluentArgs::new())
    }

    pub fn text_with(self, id: &str, arguments: &FluentArgs) -> String {
        let text = self.format(id, arguments);
        debug_assert!(text.is_some(), "{id} is missing in {self:?}, or lacks an argument");
        text.unwrap_or_else(|| id.into())
    }

    /// The name of an enum's variant, from the strings `family-variant`.
    pub fn name(self, family: &str, variant: impl Into<&'static str>) -> String {
        self.text(&format!("{family}-{}", variant.into()))
    }

    pub fn optional_text(self, id: &str) -> Option<String> {
        self.format(id, &FluentArgs::new())
    }

    fn format(self, id: &str, arguments: &FluentArgs) -> Option<String> {
        let bundle = &BUNDLES[self as usize];
        let pattern = match id.split_once('.') {
            Some((id, attribute)) => bundle.get_message(id)?.get_attribute(attribute)?.value(),
            None => bundle.get_message(id)?.value()?,
        };
        let mut errors = Vec::new();
        let text = bundle.format_pattern(pattern, Some(arguments), &mut errors);
        errors.is_empty().then(|| text.into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::destination::Kind;
    use std::collections::{BTreeMap, BTreeSet};
    use std::path::Path;

    /// Each string and attribute, with the arguments that it uses.
    fn strings(language: Language) -> BTreeMap<String, BTreeSet<&'static str>> {
        let (mut strings, mut message, mut id) = (BTreeMap::<_, BTreeSet<_>>::new(), "", String::new());
        for line in language.source().lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match line.split_once(" =") {
                Some((name, _)) if !name.starts_with(' ') => (message, id) = (name, name.into()),
                Some((name, _)) if name.trim().starts_with('.') => id = format!("{message}{}", name.trim()),
                _ => {}
            }
            let arguments = line.split("{ $").skip(1).filter_map(|rest| rest.split(' ').next());
            strings.entry(id.clone()).or_default().extend(arguments);
        }
        strings
    }

    fn code_under(folder: &Path) -> String {
        let read = |path: &Path| match path.extension() {
            None => code_under(path),
            Some(extension) if extension == "rs" => std::fs::read_to_string(path).unwrap(),
            Some(_) => String::new(),
        };
        folder.read_dir().unwrap().map(|entry| read(&entry.unwrap().path())).collect()
    }

    #[test]
    fn both_languages_have_the_same_strings_with_the_same_arguments() {
        let [english, korean] = Language::ALL.map(|language| BTreeSet::from_iter(strings(language)));
        assert_eq!(english.symmetric_difference(&korean).collect::<Vec<_>>(), Vec::<&_>::new());
        for (id, names) in english {
            let arguments = FluentArgs::from_iter(names.into_iter().map(|name| (name, 2)));
            assert!(Language::ALL.iter().all(|language| language.format(&id, &arguments).is_some()), "{id}");
        }
    }

    #[test]
    fn every_string_that_the_code_names_exists() {
        let strings = strings(Language::English);
        let families: BTreeSet<_> = strings.keys().filter_map(|id| Some(id.split_once('-')?.0)).collect();
        let code = code_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/console"));
        let is_id = |text: &&str| {
            let in_family = text.split_once('-').is_some_and(|(first, _)| families.contains(first));
            in_family && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
        };
        let named: Vec<_> = code.split('"').filter(is_id).collect();
        assert!(named.len() > 100);
        assert_eq!(named.into_iter().filter(|id| !strings.contains_key(*id)).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn every_kind_has_its_strings() {
        let strings = strings(Language::English);
        for kind in <Kind as strum::VariantArray>::VARIANTS {
            let name: &str = kind.into();
            assert!(strings.contains_key(&format!("kind-{name}.hint")), "{name}");
            assert!(!kind.is_chat() || strings.contains_key(&format!("guide-{name}.steps")), "{name}");
        }
    }

    #[test]
    fn follows_the_weights_of_accept_language() {
        for header in ["ko", "KO-kr,en", "en;q=0.5, ko; q=0.9", "fr, ko;q=0.1", "en;q=NaN,ko"] {
            assert_eq!(Language::preferred(header, &Language::ALL), Some(Language::Korean), "{header}");
        }
        for header in ["", "*", "en-GB,ko", "ko;q=0", "kok", "ko;q=0.8,en"] {
            assert_ne!(Language::preferred(header, &Language::ALL), Some(Language::Korean), "{header}");
        }
    }
}
