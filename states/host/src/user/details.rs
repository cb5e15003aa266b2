//! The comment field of a user.

use saltmarsh_model::arguments;

use crate::arguments::{Validation, ensure};

arguments! {
    pub struct Details {
        /// The user's full name.
        fullname: Option<String>,
        /// Its room.
        roomnumber: Option<String>,
        /// Its telephone number at work.
        workphone: Option<String>,
        /// Its telephone number at home.
        homephone: Option<String>,
        /// Any other remark.
        other: Option<String>,
    }
}

impl Details {
    fn fields(&self) -> [(&'static str, Option<&str>); 5] {
        [
            ("fullname", self.fullname.as_deref()),
            ("roomnumber", self.roomnumber.as_deref()),
            ("workphone", self.workphone.as_deref()),
            ("homephone", self.homephone.as_deref()),
            ("other", self.other.as_deref()),
        ]
    }

    pub fn validate(&self) -> Validation {
        self.fields().into_iter().try_for_each(|(name, text)| {
            let fits = !text.unwrap_or_default().contains([':', '\n']);
            ensure(fits, name, &format!("`{name}` cannot hold a colon or a newline"))
        })
    }

    /// The comment field with these details, if `current` does not have them.
    pub fn applied_to(&self, current: &str) -> Option<String> {
        // A name such as "Doe, Jane" takes up more than its own field.
        let name_fields = self.fullname.as_ref().filter(|name| current.starts_with(*name));
        let extra = name_fields.map_or(0, |name| name.matches(',').count());
        let mut old = current.splitn(5 + extra, ',').skip(extra);
        let fields = self.fields().map(|(_, wanted)| wanted.or(old.next()).unwrap_or_default());
        let new = fields.join(",").trim_end_matches(',').to_owned();
        (new != current.trim_end_matches(',')).then_some(new)
    }
}

#[cfg(test)]
mod tests {
    use saltmarsh_model::Map;
    use saltmarsh_model::arguments::Arguments;

    use super::*;

    #[test]
    fn sets_only_what_is_given_and_then_rests() {
        for (name, before, after) in [("Ann", "Old,12,,", "Ann,12"), ("Doe, J", "", "Doe, J")] {
            let details = Details::parse(&Map::new().with("fullname", name)).unwrap();
            assert_eq!(details.applied_to(before).as_deref(), Some(after));
            assert_eq!(details.applied_to(after), None);
        }
    }
}
