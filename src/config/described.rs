//! Behaviours that users describe in words, for the large model to look for.

use std::fmt::Write;

use arrayvec::ArrayString;
use serde::Deserialize;

use super::settings::Section;
use crate::error::check_limit;
use crate::perception::{Behaviour, BehaviourName};
use crate::{Error, Result};

const MAX_DESCRIBED: usize = 16;
const MAX_SENTENCE_BYTES: usize = 200;
const EXAMPLE: &str = "
# With the large model, each of these tables adds a behaviour of your own.
# [[described]]
# name = \"no_hard_hat\"
# sentence = \"a driver with a bare head\"
# otherwise = \"a driver wearing a hard hat\"
# from_score = 0.5
";

type Sentence = ArrayString<MAX_SENTENCE_BYTES>;

/// One such behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub struct Description {
    name: BehaviourName,
    sentence: Sentence,
    otherwise: Option<Sentence>,
    /// It is seen when its score is over this. It is 0.5 unless the file says otherwise.
    pub from_score: f32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    sentence: String,
    otherwise: Option<String>,
    from_score: Option<f32>,
}

fn as_sentence(text: &str) -> Result<Sentence> {
    if !text.contains(char::is_alphabetic) {
        return Err(Error::Invalid(format!("the sentence {text:?} has no words")));
    }
    let (text, mut sentence) = (text.trim(), Sentence::new());
    check_limit("the length of a sentence in bytes", text.len(), MAX_SENTENCE_BYTES)?;
    sentence.push_str(text);
    Ok(sentence)
}

impl Description {
    /// A name for the output, and a sentence such as "a driver with a dog on their lap".
    pub fn new(name: &str, sentence: &str) -> Result<Self> {
        Ok(Self { name: name.parse()?, sentence: as_sentence(sentence)?, otherwise: None, from_score: 0.5 })
    }

    /// The same, told from this sentence and not from ordinary driving. Something that is missing needs one.
    pub fn with_otherwise(self, sentence: &str) -> Result<Self> {
        Ok(Self { otherwise: Some(as_sentence(sentence)?), ..self })
    }

    /// What it is reported as.
    pub fn behaviour(&self) -> Behaviour {
        Behaviour::Described(self.name)
    }

    pub(crate) fn sentences(&self) -> impl Iterator<Item = &str> {
        [&self.sentence].into_iter().chain(&self.otherwise).map(Sentence::as_str)
    }
}

impl TryFrom<Written> for Description {
    type Error = Error;

    fn try_from(Written { name, sentence, otherwise, from_score }: Written) -> Result<Self> {
        let plain = Self::new(&name, &sentence)?;
        let otherwise = otherwise.as_deref().map(as_sentence).transpose()?;
        Ok(Self { otherwise, from_score: from_score.unwrap_or(plain.from_score), ..plain })
    }
}

/// Up to 16 of them. They are held in place, so that a configuration can be copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<Description>")]
pub struct Described([Option<Description>; MAX_DESCRIBED]);

impl Described {
    pub(crate) const DEFAULT: Self = Self([None; MAX_DESCRIBED]);

    /// Adds one, whose name must be new.
    pub fn push(&mut self, description: Description) -> Result<()> {
        if self.behaviours().any(|known| known == description.behaviour()) {
            return Err(Error::Invalid(format!("{} is described twice", description.behaviour())));
        }
        let count = self.iter().count();
        check_limit("the number of described behaviours", count + 1, MAX_DESCRIBED)?;
        self.0[count] = Some(description);
        Ok(())
    }

    /// Each in turn.
    pub fn iter(&self) -> impl Iterator<Item = &Description> {
        self.0.iter().flatten()
    }

    /// What each is reported as.
    pub fn behaviours(&self) -> impl Iterator<Item = Behaviour> {
        self.iter().map(Description::behaviour)
    }
}

impl TryFrom<Vec<Description>> for Described {
    type Error = Error;

    fn try_from(descriptions: Vec<Description>) -> Result<Self> {
        let mut all = Self::DEFAULT;
        descriptions.into_iter().try_for_each(|description| all.push(description)).map(|()| all)
    }
}

impl Section for Described {
    fn write(&self, path: &str, toml: &mut String) {
        toml.push_str(EXAMPLE);
        for description in self.iter() {
            let Description { from_score, .. } = description;
            _ = writeln!(
                toml,
                "[[{path}]]\nname = \"{}\"\nfrom_score = {from_score:?}",
                description.behaviour()
            );
            for (key, sentence) in ["sentence", "otherwise"].into_iter().zip(description.sentences()) {
                _ = writeln!(toml, "{key} = {}", toml::Value::from(sentence));
            }
        }
    }

    fn check(&self, _: &str) -> Result<()> {
        match self.iter().find(|description| !(0.01..=0.999).contains(&description.from_score)) {
            Some(wrong) => Err(super::settings::out_of_range(
                format!("the from_score of {}", wrong.behaviour()),
                wrong.from_score.to_string(),
                "0.01 to 0.999".into(),
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Config;

    #[test]
    fn a_description_is_read_as_typed_and_printed_so_that_it_reads_back() {
        let typed = "[[Described]]\nName = 'Pet on lap'\nsentence = ' a \"dog\" on the lap'\n\
                     [[described]]\nname = 'no-hat'\nsentence = 'bare'\notherwise = 'a hat'\nfrom_score = 0.9";
        let config = Config::from_toml(typed).unwrap();
        let names: Vec<_> = config.described.behaviours().map(|behaviour| behaviour.to_string()).collect();
        assert_eq!(names, ["pet_on_lap", "no_hat"]);
        assert_eq!(Config::from_toml(&config.to_toml()).unwrap(), config);
    }

    #[test]
    fn one_that_cannot_be_used_is_refused_with_its_cause() {
        let table = |name: &str, rest: &str| format!("[[described]]\nname = '{name}'\nsentence = '{rest}'\n");
        let cases = [
            (table("phone", "a phone"), "built-in"),
            (table("=cmd()", "a dog"), "letters"),
            (table(&"a".repeat(33), "a dog"), "32"),
            (table("dog", " "), "no words"),
            (table("dog", &"a ".repeat(101)), "200"),
            (table("dog", "a dog").repeat(2), "twice"),
            (table("dog", "a dog") + "from_score = nan", "from_score"),
            ((0..17).map(|index| table(&format!("dog{index}"), "a dog")).collect(), "16"),
        ];
        for (toml, cause) in cases {
            let message = Config::from_toml(&toml).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
