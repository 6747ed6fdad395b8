use toolyard_dynamic::Declarations;
use toolyard_serve_threads::Wish;

/// What a client has set for a thread, and no log keeps. It passes to a fork, and to the thread under other limits.
#[derive(Clone, Default)]
pub(crate) struct Standing {
    pub(crate) base_instructions: Option<String>,
    pub(crate) developer_instructions: Option<String>,
    pub(crate) tools: Option<Declarations>,
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
}

impl Standing {
    /// Takes from `earlier` what it leaves out.
    pub(crate) fn over(self, earlier: Self) -> Self {
        Self {
            base_instructions: self.base_instructions.or(earlier.base_instructions),
            developer_instructions: self.developer_instructions.or(earlier.developer_instructions),
            tools: self.tools.or(earlier.tools),
            model: self.model.or(earlier.model),
            effort: self.effort.or(earlier.effort),
        }
    }

    pub(crate) fn wish(&self) -> Wish {
        let mut wish = Wish::default();
        (wish.model, wish.reasoning_effort) = (self.model.clone(), self.effort.clone());
        wish
    }
}
