//! Puts keys such as `"2"` back where their author had them.

use std::collections::{HashMap, HashSet};

use rquickjs::object::Filter;
use rquickjs::{Array, Atom, Object, Result, Value};

use super::is_index;

/// Every own key of `object`. The keys that JavaScript keeps in order stay so, since the script may have moved them.
/// An index follows the key that it followed in `noted`, and comes last if the script has added it.
pub(super) fn keys<'js>(object: &Object<'js>, noted: &Array<'js>) -> Result<Vec<Value<'js>>> {
    let (mut indices, mut names) = (Vec::new(), Vec::new());
    for key in object.own_keys::<Atom>(Filter::new().string()) {
        let key = key?;
        if is_index(&key.to_string_lossy()?) { &mut indices } else { &mut names }.push(key);
    }
    let is_name: HashSet<_> = names.iter().collect();
    let mut unplaced: HashSet<_> = indices.iter().cloned().collect();
    let (mut first_name, mut last_name) = (None, None);
    let mut followers = HashMap::<_, Vec<_>>::new();
    for key in noted.iter::<Value>() {
        let Some(key) = key?.into_string() else { break };
        let key = Atom::from_value(object.ctx().clone(), &key)?;
        if is_name.contains(&key) {
            first_name.get_or_insert_with(|| key.clone());
            last_name = Some(key);
        } else if unplaced.remove(&key) {
            followers.entry(last_name.clone()).or_default().push(key);
        }
    }

    let mut leading = followers.remove(&None).unwrap_or_default();
    let mut keys = Vec::new();
    for name in names {
        if first_name.as_ref().is_none_or(|first| *first == name) {
            keys.append(&mut leading);
        }
        keys.push(name.clone());
        keys.extend(followers.remove(&Some(name)).unwrap_or_default());
    }
    keys.append(&mut leading);
    keys.extend(indices.into_iter().filter(|index| unplaced.contains(index)));
    // A proxy of a frozen object must list these too.
    let symbols = object.own_keys::<Atom>(Filter::new().symbol()).map(|symbol| symbol?.to_value());
    keys.iter().map(|key| Ok(key.to_js_string()?.into_value())).chain(symbols).collect()
}
