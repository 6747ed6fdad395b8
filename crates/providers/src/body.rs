//! A request's body, in pieces. What a thread has sent before goes out again from the buffer that it was written to.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use serde_json::Result;
use toolyard_extension_api::{ToolList, ToolSpec};

use crate::draft::Fields;

/// A JSON object.
#[derive(Default)]
pub(crate) struct Body {
    pieces: Vec<Bytes>,
    /// What follows the pieces.
    text: Vec<u8>,
}

/// The elements of a JSON list, with their commas. A clone shares them.
#[derive(Clone, Default)]
pub(crate) struct Elements(Arc<Vec<u8>>);

impl Elements {
    pub(crate) fn of(elements: impl IntoIterator<Item = impl Serialize>) -> Result<Self> {
        let mut this = Self::default();
        this.extend(elements).map(|()| this)
    }

    /// Appends in place, since the last request has let go of its clone by the time that it is answered.
    pub(crate) fn extend(&mut self, elements: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        for element in elements {
            let text = Arc::make_mut(&mut self.0);
            let end = text.len();
            text.extend((end > 0).then_some(b','));
            serde_json::to_writer(&mut *text, &element).inspect_err(|_| text.truncate(end))?;
        }
        Ok(())
    }

    /// An API's form of a tool list, which is written once for all the threads that share the list.
    pub(crate) fn of_tools(
        tools: &ToolList,
        api: &'static str,
        write: impl FnOnce(&[ToolSpec]) -> Result<Self>,
    ) -> Result<Self> {
        (*tools.derived(&api, write)).as_ref().cloned().map_err(serde::ser::Error::custom)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl AsRef<[u8]> for Elements {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Body {
    pub(crate) fn field(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.name(name)?;
        serde_json::to_writer(&mut self.text, value)
    }

    /// A field whose value is JSON text already.
    pub(crate) fn shared_field(
        &mut self,
        name: &str,
        value: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<()> {
        self.name(name).map(|()| self.share(value))
    }

    /// A list that has the elements of all its parts.
    pub(crate) fn list(&mut self, name: &str, parts: impl IntoIterator<Item = Elements>) -> Result<()> {
        self.name(name)?;
        self.text.push(b'[');
        for (place, part) in parts.into_iter().filter(|part| !part.is_empty()).enumerate() {
            self.text.extend((place > 0).then_some(b','));
            self.share(part);
        }
        self.text.push(b']');
        Ok(())
    }

    /// Ends the object with its small fields.
    pub(crate) fn finish(mut self, fields: &Fields) -> Result<Vec<Bytes>> {
        fields.iter().try_for_each(|(name, value)| self.field(name, value))?;
        self.text.push(b'}');
        self.pieces.push(self.text.into());
        Ok(self.pieces)
    }

    fn share(&mut self, part: impl AsRef<[u8]> + Send + 'static) {
        self.pieces.extend([mem::take(&mut self.text).into(), Bytes::from_owner(part)]);
    }

    fn name(&mut self, name: &str) -> Result<()> {
        self.text.push(if self.text.is_empty() && self.pieces.is_empty() { b'{' } else { b',' });
        serde_json::to_writer(&mut self.text, name)?;
        self.text.push(b':');
        Ok(())
    }
}
