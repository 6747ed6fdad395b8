/// A name as someone wrote it, to find the one that was meant. Case and punctuation make no difference.
///
/// ```
/// use toolyard_extension_api::Spelling;
///
/// let known = ["exec_command", "apply_patch"];
/// assert_eq!(Spelling::of("Exec-Comand").nearest(known), Some("exec_command"));
/// assert_eq!(Spelling::of("execute").nearest(known), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spelling(String);

impl Spelling {
    /// The spelling of a name.
    pub fn of(name: &str) -> Self {
        Self(name.chars().filter(|c| c.is_alphanumeric()).take(256).collect::<String>().to_lowercase())
    }

    /// How many slips of the hand lie between this and a known name, unless they are too many for its length.
    pub fn slips(&self, known: &str) -> Option<usize> {
        let (known, allowed) = (Self::of(known).0, (self.0.len() / 4).clamp(1, 4));
        let may_be_near = known.len().abs_diff(self.0.len()) <= allowed;
        may_be_near.then(|| strsim::osa_distance(&known, &self.0)).filter(|slips| *slips <= allowed)
    }

    /// The first of the closest names, if any is close.
    pub fn nearest<T: AsRef<str>>(&self, known: impl IntoIterator<Item = T>) -> Option<T> {
        let near = known.into_iter().filter_map(|name| Some((self.slips(name.as_ref())?, name)));
        near.min_by_key(|(slips, _)| *slips).map(|(_, name)| name)
    }
}
